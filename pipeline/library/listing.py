"""Listing the lectures under a folder of notes by their current files."""

from collections.abc import Container, Iterator, Sequence
from functools import cache
from pathlib import Path

from pipeline.inputs.discover import absolute
from pipeline.storage.names import WORK_FOLDER, stem_of, suffix_of


def stored_transcripts(
    folder: Path, leaving_out: Container[str] = (), suffixes: Sequence[str] = (".json",)
) -> Iterator[tuple[str, Path]]:
    """The source and the path of each lecture's JSON under a folder of notes, or of its first other suffix."""

    @cache
    def listed(notes: Path) -> set[Path] | None:
        """The current files of the library around this folder. An edited one may be stale, or outlast its lecture."""
        if not (notes / WORK_FOLDER).is_dir():
            return None if notes == notes.parent else listed(notes.parent)
        from pipeline.library.catalog import Catalog

        catalog = Catalog(notes)
        return {catalog.output(x, s) for x in catalog.lectures.values() for s in suffixes} if catalog.exists else None

    files = {}
    paths = (path for path in folder.rglob("*") if suffix_of(path.name) in suffixes)
    # Later ones win. Without a catalog, talk.lecsum.json is taken to be newer than talk.json.
    for path in sorted(paths, key=lambda path: (-suffixes.index(path.suffix), len(path.name), path)):
        relative = path.relative_to(folder)
        source = stem_of(relative.as_posix())
        if source not in leaving_out and not any(part.startswith(".") for part in relative.parts):
            known = listed(absolute(path).parent)
            if (path.suffix == ".json" and Path(source).suffix) if known is None else absolute(path) in known:
                files[source] = path
    yield from sorted(files.items())
