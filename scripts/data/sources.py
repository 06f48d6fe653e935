"""Finding and reading a corpus's files, with errors that name the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import ParseError

from asr.errors import InputError, cause


def matching_files(folder: Path, pattern: str) -> list[Path]:
    """The files that match a glob pattern, in the order of their paths. It is an error if there is none."""
    paths = sorted(path for path in folder.glob(pattern) if path.is_file() and not path.name.startswith("."))
    if not paths:
        raise InputError(f"{folder / pattern}: no such file")
    return paths


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Report a failure to read or interpret a file as an InputError that names it. Don't nest these."""
    try:
        yield
    except (OSError, InputError) as error:
        raise InputError(f"{path}: {cause(error)}") from None
    except KeyError as error:
        raise InputError(f"{path}: unexpected content: {error} is missing") from None
    except (ParseError, ValueError, TypeError, IndexError, AttributeError) as error:
        raise InputError(f"{path}: unexpected content: {cause(error)}") from None
