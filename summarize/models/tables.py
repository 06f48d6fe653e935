"""Fitted tables: named arrays in one .npz file, without pickled objects."""

import io
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np

import summarize

Tables = dict[str, np.ndarray]
SHIPPED_FOLDER = Path(summarize.__file__).parent / "data"  # the folder of the tables that come with the package


def to_bytes(tables: Tables) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **tables)
    return buffer.getvalue()


def from_bytes(content: bytes) -> Tables:
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        return dict(archive)


def shipped_path(name: str) -> Path:
    return SHIPPED_FOLDER / f"{name}.npz"


@cache
def shipped(name: str) -> Tables:
    """Load tables that come with the package. The result is cached and shared, so it must not be changed."""
    return from_bytes(shipped_path(name).read_bytes())


def pack_strings(strings: Iterable[str]) -> np.ndarray:
    """Encode strings without newlines as one array of UTF-8 bytes, which can be stored without pickling."""
    return np.frombuffer("".join(string + "\n" for string in strings).encode(), np.uint8)


def unpack_strings(packed: np.ndarray) -> list[str]:
    return packed.tobytes().decode().split("\n")[:-1]
