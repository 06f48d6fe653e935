"""report.csv, which names no place on this machine, so that the notes can be shared."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from pipeline.inputs.discover import absolute, name_under
from pipeline.progress import Outcome, Report
from pipeline.storage.serialize import to_csv

REPORT_COLUMNS = ("input", "status", "note", "result")
# The folders of an absolute path in a library's message, quoted or not.
_FOLDERS = re.compile(r"""(?<=['"])(?:/|[A-Z]:\\)[^'"]*[/\\]|(?<![^\s(:=])(?:/|[A-Z]:\\)\S*[/\\]""")


def report_csv(report: Report, inputs: Sequence[Path]) -> bytes:
    """Each input is given from the folder that was named, or for single files from the one that holds them all."""
    folders = {absolute(path) for path in inputs if path.is_dir()}
    if files := [absolute(path).parent for path in inputs if not path.is_dir()]:
        folders.add(Path(os.path.commonpath(files)))

    def row(outcome: Outcome) -> dict[str, str | None]:
        path = outcome.input
        base = next((parent for parent in (path, *path.parents) if parent in folders), path.parent)
        shown = name_under(base.parent if len(base.parts) > 2 else base, path) or path.name
        result = outcome.result.relative_to(report.out).as_posix() if outcome.result else None
        return dict(zip(REPORT_COLUMNS, (shown, outcome.status, _FOLDERS.sub("", outcome.note), result)))

    return to_csv(list(map(row, (*report.outcomes, *report.gone, *report.passed_over))), REPORT_COLUMNS)
