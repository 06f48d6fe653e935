"""JSON and CSV as lecsum writes them."""

import csv
import io
import json
from collections.abc import Sequence
from typing import Any


def to_json(data: Any) -> bytes:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"), default=vars).encode() + b"\n"


def to_csv(rows: Sequence[dict[str, Any]], columns: Sequence[str] = ()) -> bytes:
    """UTF-8 with the mark that Excel needs. Text that a spreadsheet would run as a formula gets an apostrophe."""
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, columns or list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    for row in rows:
        writer.writerow(
            {k: f"'{v}" if isinstance(v, str) and v.startswith((*"=+-@\t\r",)) else v for k, v in row.items()}
        )
    return buffer.getvalue().encode("utf-8-sig", "backslashreplace")
