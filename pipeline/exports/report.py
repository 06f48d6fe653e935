"""report.csv, the outcome of each input. It holds no absolute paths, so that the notes can be shared."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from pipeline.inputs.discover import absolute, name_under
from pipeline.progress import Outcome, Report
from pipeline.storage.serialize import to_csv

REPORT_COLUMNS = ("input", "status", "note", "result")
# The directory part of an absolute path, quoted or not, such as a third-party library puts in an error message.
_ABSOLUTE_DIRECTORY = re.compile(r"""(?<=['"])(?:/|[A-Z]:\\)[^'"]*[/\\]|(?<![^\s(:=])(?:/|[A-Z]:\\)\S*[/\\]""")


def report_csv(report: Report, inputs: Sequence[Path]) -> bytes:
    """Render report.csv.

    An input's path starts at the input folder that holds it. For files that were given singly, it starts at their
    common folder.
    """
    input_folders = {absolute(path) for path in inputs if path.is_dir()}
    if file_parents := [absolute(path).parent for path in inputs if not path.is_dir()]:
        input_folders.add(Path(os.path.commonpath(file_parents)))

    def row(outcome: Outcome) -> dict[str, str | None]:
        path = outcome.input
        folder = next((parent for parent in (path, *path.parents) if parent in input_folders), path.parent)
        # Include the folder's own name, unless it is the root of the disk or directly under it.
        relative_input = name_under(folder.parent if len(folder.parts) > 2 else folder, path) or path.name
        note = _ABSOLUTE_DIRECTORY.sub("", outcome.note)
        result = outcome.result.relative_to(report.out).as_posix() if outcome.result else None
        return dict(zip(REPORT_COLUMNS, (relative_input, outcome.status, note, result)))

    return to_csv(list(map(row, (*report.outcomes, *report.gone, *report.passed_over))), REPORT_COLUMNS)
