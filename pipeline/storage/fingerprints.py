"""Keys for stored work."""

import hashlib
import json
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

_PACKAGES = ("asr", "prosody", "summarize", "pipeline")


@cache
def code_version() -> str:
    """Changes whenever the code or its tables do, so that stored rankings and outputs are never stale."""
    roots = (Path(import_module(name).__path__[0]) for name in _PACKAGES)
    files = [path for root in roots for path in root.rglob("*.*") if path.parent.name != "__pycache__"]
    return fingerprint(sorted((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files))


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]
