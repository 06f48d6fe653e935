"""Writing a file whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_PARTIAL = ".lecsum-partial-"


@contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[BinaryIO]:
    """`durable` also waits for the disk, for what would be slow to make again after a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(_PARTIAL + uuid.uuid4().hex)
    try:
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes, durable: bool = False) -> None:
    with replacing(path, durable) as file:
        file.write(content)


def remove_partials(folder: Path) -> None:
    """What a killed run left half written."""
    for partial in folder.glob(_PARTIAL + "*"):
        partial.unlink()
