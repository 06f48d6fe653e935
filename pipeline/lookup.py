"""Searching a folder of notes by words and by sounds."""

import json
import logging
import zlib
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from asr.documents import read_document
from asr.text import count_words, join
from asr.transcript import InputError, Seconds, Transcript, UsageError
from pipeline.discover import WORK, absolute
from pipeline.exports.names import INDEX, stem_of, suffix_of
from summarize.index import Index, sound_features, word_features
from summarize.matching import plain_units
from summarize.tables import Tables

log = logging.getLogger("lecsum")
PASSAGE_WORDS = 45
Passage = tuple[str, int, list[str], list[Seconds | None]]  # the lecture, the first sentence, texts and starts


@dataclass(frozen=True)
class Hit:
    lecture: str  # its source, under its course's folder if there are several
    sentence: int  # the one that matches best,
    start: Seconds | None  # and when it is said
    text: str  # the passage around it
    score: float


def passages(lectures: Iterable[tuple[str, Transcript]]) -> list[Passage]:
    found: list[Passage] = []
    for source, transcript in lectures:
        size = PASSAGE_WORDS
        for number, sentence in enumerate(transcript.sentences):
            if size >= PASSAGE_WORDS:
                found.append((source, number, [], []))
                size = 0
            found[-1][2].append(sentence.text)
            found[-1][3].append(sentence.start)
            size += count_words(sentence.text)
    return found


def _lectures(found: Sequence[Passage]) -> Tables:
    return {"lectures": np.frombuffer(json.dumps(sorted({source for source, *_ in found})).encode(), np.uint8)}


def _passage(tables: Tables, number: int) -> Passage:
    return json.loads(tables["passages"][slice(*tables["offsets"][number : number + 2])].tobytes())


def _tables(found: Sequence[Passage]) -> Tables:
    records = [json.dumps(passage, ensure_ascii=False).encode() for passage in found]
    stored = {"passages": np.frombuffer(b"".join(records), np.uint8), "offsets": np.cumsum([0, *map(len, records)])}
    return stored | _lectures(found) | Index.of(" ".join(texts) for _, _, texts, _ in found).to_tables()


def _checksum(tables: Tables) -> np.ndarray:
    return np.array([zlib.crc32(tables[name].data, zlib.crc32(name.encode())) for name in sorted(tables)], np.uint32)


def build_index(found: Sequence[Passage]) -> Iterator[bytes]:
    tables = {name: np.ascontiguousarray(array) for name, array in _tables(found).items()}
    yield save(tables | {"checksum": _checksum(tables)})


def _read_index(path: Path) -> Tables | None:
    """None if it is damaged."""
    with suppress(SafetensorError, OSError, ValueError, KeyError):
        tables = load_file(path)
        if not {"checksum", "lectures"} & set(tables):  # version 0.1 stored neither
            Index.from_tables(tables)
            return tables | _lectures([_passage(tables, i) for i in range(len(tables["offsets"]) - 1)])
        if np.array_equal(tables.pop("checksum"), _checksum(tables)):
            return tables
    log.warning("%s is damaged, so this search indexes the notes anew; `summarize` rebuilds it", path)
    return None


def stored_transcripts(
    folder: Path, leaving_out: Container[str] = (), suffixes: Sequence[str] = (".json",)
) -> Iterator[tuple[str, Path]]:
    """The source and the path of each lecture's JSON under a folder of notes, or of its first other suffix."""

    @cache
    def listed(notes: Path) -> set[Path] | None:
        """The current files of the library around this folder. An edited one may be stale, or outlast its lecture."""
        if not (notes / WORK).is_dir():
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


def _indexes(folder: Path) -> Iterator[tuple[str, Tables]]:
    """Those that `summarize` stored. Lectures that none holds, as after `transcribe`, are indexed on the spot."""
    covered, stored = set[str](), sorted(folder.rglob(INDEX))
    usable = 0
    for path in stored:
        if tables := _read_index(path):
            prefix = (path.parent.relative_to(folder).as_posix() + "/").removeprefix("./")
            covered.update(prefix + source for source in json.loads(tables["lectures"].tobytes()))
            usable += 1
            yield prefix, tables
    lectures = []
    for source, path in stored_transcripts(folder, covered, (".json", ".vtt", ".srt")):
        with suppress(InputError):  # some other JSON
            lectures.append((source, read_document(path)))
    if lectures:
        yield "", _tables(passages(lectures))
    elif not usable:
        remedy = (
            "its search index is damaged; run summarize again"
            if stored
            else "no notes there; give the folder that was --out"
        )
        raise UsageError(f"{folder}: {remedy}")


def search(folder: Path, query: str, limit: int) -> list[Hit]:
    def features(text: str) -> set[str]:
        return {*word_features(said := plain_units(text)), *sound_features(said)}

    if not (wanted := features(query)):
        raise UsageError("the query has no words")
    if limit < 1:
        raise UsageError(f"--limit {limit}: give 1 or more")
    hits = []
    for prefix, tables in _indexes(folder):
        scores = Index.from_tables(tables).search(query)
        for i in np.argsort(-scores, kind="stable")[: min(limit, np.count_nonzero(scores))]:
            source, first, texts, starts = _passage(tables, int(i))
            best = int(np.argmax([sum(map(len, wanted & features(text))) for text in texts]))
            hits.append(
                Hit(
                    prefix + source,
                    first + best,
                    starts[best],
                    join(texts),
                    round(float(scores[i]), 3),
                )
            )
    return sorted(hits, key=lambda hit: -hit.score)[:limit]
