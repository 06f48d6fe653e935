"""JSON and CSV as lecsum writes them."""

import csv
import io
import json
from collections.abc import Sequence
from typing import Any


def to_json(data: Any) -> bytes:
    """One line of compact JSON in UTF-8. An object, such as a dataclass, is written as its attributes."""
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"), default=vars).encode() + b"\n"


def _escape_formula(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value


def to_csv(rows: Sequence[dict[str, Any]], columns: Sequence[str] = ()) -> bytes:
    """CSV in UTF-8, with the byte order mark that Excel needs. By default the columns are all the rows' keys."""
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, columns or list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    for row in rows:
        writer.writerow({column: _escape_formula(value) for column, value in row.items()})
    return buffer.getvalue().encode("utf-8-sig", "backslashreplace")
