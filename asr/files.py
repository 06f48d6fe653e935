"""Atomic file writes: a file is written completely or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_PARTIAL_PREFIX = ".lecsum-partial-"


@contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[BinaryIO]:
    """Open a temporary file for writing, which replaces `path` if the block ends without an error.

    `durable` also syncs it to disk. Use that for data that would be slow to recompute after a power cut.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(_PARTIAL_PREFIX + uuid.uuid4().hex)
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
    """Delete the temporary files that `replacing` left in a folder when its process was killed."""
    for partial in folder.glob(_PARTIAL_PREFIX + "*"):
        partial.unlink()
