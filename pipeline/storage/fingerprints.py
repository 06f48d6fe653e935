"""Hashes that serve as the keys of stored results."""

import hashlib
import json
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

_PACKAGES = ("asr", "prosody", "summarize", "pipeline")


@cache
def code_version() -> str:
    """A hash of the names, sizes and times of lecsum's files, so that a change to them invalidates stored results."""
    roots = (Path(import_module(name).__path__[0]) for name in _PACKAGES)
    files = [path for root in roots for path in root.rglob("*.*") if path.parent.name != "__pycache__"]
    return fingerprint(sorted((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files))


def fingerprint(*parts: Any) -> str:
    """Hash the values' JSON to 32 hex digits. A value that JSON can't hold is hashed as its `str`."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]
