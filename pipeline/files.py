"""Writing files whole or not at all."""

import csv
import io
import json
import os
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

PARTIAL = ".lecsum-partial-"


def to_json(data: Any) -> bytes:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"), default=vars).encode() + b"\n"


def write_atomically(path: Path, content: bytes, durable: bool = False) -> None:
    """`durable` also waits for the disk, for what would be slow to make again after a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(PARTIAL + uuid.uuid4().hex)
    try:
        with partial.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def to_csv(rows: Sequence[dict[str, Any]]) -> bytes:
    """UTF-8 with the mark that Excel needs. Text that a spreadsheet would run as a formula gets an apostrophe."""
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    for row in rows:
        writer.writerow(
            {k: f"'{v}" if isinstance(v, str) and v.startswith((*"=+-@\t\r",)) else v for k, v in row.items()}
        )
    return buffer.getvalue().encode("utf-8-sig", "backslashreplace")
