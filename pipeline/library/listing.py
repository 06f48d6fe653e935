"""Finding the up-to-date transcript file of each lecture under a folder of notes."""

from collections.abc import Container, Iterator, Sequence
from functools import cache
from pathlib import Path

from pipeline.inputs.discover import absolute
from pipeline.storage.names import WORK_FOLDER, stem_of, suffix_of


def stored_transcripts(
    folder: Path, leaving_out: Container[str] = (), suffixes: Sequence[str] = (".json",)
) -> Iterator[tuple[str, Path]]:
    """Yield the name and the transcript file of each lecture under a folder of notes, sorted by name.

    Of a lecture's files, the one whose suffix comes first in `suffixes` is chosen.
    """

    @cache
    def catalogued_outputs(notes: Path) -> set[Path] | None:
        """The up-to-date outputs in the catalog of this folder or of one above it; None if there is no catalog.

        Other files can't be trusted: one that the user has edited may be out of date, or belong to a pruned lecture.
        """
        if not (notes / WORK_FOLDER).is_dir():
            return None if notes == notes.parent else catalogued_outputs(notes.parent)
        from pipeline.library.catalog import Catalog

        catalog = Catalog(notes)
        if not catalog.exists:
            return None
        return {catalog.output(lecture, suffix) for lecture in catalog.lectures.values() for suffix in suffixes}

    files = {}
    paths = (path for path in folder.rglob("*") if suffix_of(path.name) in suffixes)
    # A later path replaces an earlier one of the same lecture, so the preferred suffix sorts last. So does the longer
    # name: without a catalog, talk.lecsum.json is taken to be newer than talk.json.
    for path in sorted(paths, key=lambda path: (-suffixes.index(path.suffix), len(path.name), path)):
        relative = path.relative_to(folder)
        source = stem_of(relative.as_posix())
        if source not in leaving_out and not any(part.startswith(".") for part in relative.parts):
            outputs = catalogued_outputs(absolute(path).parent)
            named_like_lecture_json = path.suffix == ".json" and bool(Path(source).suffix)  # such as talk.mp4.json
            if named_like_lecture_json if outputs is None else absolute(path) in outputs:
                files[source] = path
    yield from sorted(files.items())
