"""A user's list of terms."""

import re
from pathlib import Path

from asr.documents.textfile import read_text
from asr.errors import InputError, UsageError, cause


def read_terms(path: Path) -> tuple[str, ...]:
    """One a line, or parted by commas, semicolons or tabs. A line starting "# " is a comment."""
    try:
        text = re.sub(r"(?m)^[^\S\n]*#([^\S\n].*)?$", "", "\n".join(read_text(path).splitlines()))
    except (OSError, InputError) as error:
        raise UsageError(f"{path}: {cause(error)}") from None
    terms = (re.sub(r"^[-*•]\s", "", " ".join(term.split())).strip('"') for term in re.split("[\n\t,;，；、]", text))
    return tuple(dict.fromkeys(filter(None, terms)))
