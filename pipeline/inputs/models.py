"""Loading a ranker or a grammar that `train` made."""

import zipfile
from pathlib import Path

from asr.errors import bad_option, cause
from summarize.models.tables import Tables, from_bytes

_REQUIRED_TABLE = {"ranker": "weights", "grammar": "attachments"}  # by kind, a table that tells it from the other


def load_model(path: Path, kind: str) -> Tables:
    """Read a model's tables. `kind` is "ranker" or "grammar", which is also the option that an error names."""
    try:
        tables = from_bytes(path.read_bytes())
    except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile) as error:
        reason = cause(error) if isinstance(error, OSError) else "not made by lecsum train"
        raise bad_option(kind, path, reason) from None
    if _REQUIRED_TABLE[kind] not in tables:
        raise bad_option(kind, path, f"not a {kind} made by lecsum train")
    return tables
