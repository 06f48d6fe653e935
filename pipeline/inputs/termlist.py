"""Reading a user's list of terms."""

import re
from pathlib import Path

from asr.documents.textfile import read_text
from asr.errors import InputError, UsageError, cause

_COMMENT_LINE = re.compile(r"(?m)^[^\S\n]*#([^\S\n].*)?$")
_TERM_SEPARATOR = re.compile("[\n\t,;，；、]")
_LIST_BULLET = re.compile(r"^[-*•]\s")


def read_terms(path: Path) -> tuple[str, ...]:
    """Read the distinct terms, separated by newlines, commas, semicolons or tabs. A line starting "# " is a comment."""
    try:
        text = _COMMENT_LINE.sub("", "\n".join(read_text(path).splitlines()))
    except (OSError, InputError) as error:
        raise UsageError(f"{path}: {cause(error)}") from None
    terms = (_LIST_BULLET.sub("", " ".join(term.split())).strip('"') for term in _TERM_SEPARATOR.split(text))
    return tuple(dict.fromkeys(filter(None, terms)))
