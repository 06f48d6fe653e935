"""Keys for stored work."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any


@cache
def program() -> str:
    """Changes whenever the code or its tables do, so that stored rankings and outputs are never stale."""
    root = Path(__file__).parents[1]
    files = [
        p
        for name in ("asr", "prosody", "summarize", "pipeline")
        for p in (root / name).rglob("*.*")
        if p.parent.name != "__pycache__"
    ]
    return fingerprint(sorted((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files))


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]
