"""Writing files whole or not at all."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

PARTIAL = ".lecsum-partial-"


def to_json(data: Any) -> bytes:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"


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


def cause(error: BaseException) -> str:
    """An error in one line, for the user."""
    text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return text.splitlines()[0]
