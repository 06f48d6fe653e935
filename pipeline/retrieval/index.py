"""A course's search index: making it, and reading it back."""

import json
import logging
import zlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from asr.text import count_words
from asr.transcript import Seconds, Transcript
from summarize.encoder.passages import search_passages
from summarize.encoder.signals import EncodedLecture
from summarize.models.tables import Tables
from summarize.notes import KeyTerm
from summarize.retrieval.index import Index
from summarize.retrieval.matching import STEMMER_VERSION
from summarize.retrieval.semantic import MeaningIndex

log = logging.getLogger("lecsum")
_STEMMER_STAMP = np.frombuffer(STEMMER_VERSION.encode(), np.uint8)


class IndexedLecture(NamedTuple):
    """What a lecture gives to the index. Without `encoded`, it is found only by its words and sounds."""

    name: str
    transcript: Transcript
    encoded: EncodedLecture | None = None
    key_terms: Sequence[KeyTerm] = ()

    def definitions(self) -> list[tuple[str, int]]:
        """Each defined term, with the first sentence of its definition."""
        return [(term.term, term.definition.sentence) for term in self.key_terms if term.definition]


class SearchPassage(NamedTuple):
    """Consecutive sentences, which are indexed as one document. Older indexes lack the speakers."""

    lecture: str
    first_sentence: int
    texts: list[str]
    starts: list[Seconds | None]
    speakers: Sequence[str | None] = ()


class IndexContent(NamedTuple):
    """The input of `index_tables`, which is quick to make and to send to another process."""

    passages: list[SearchPassage]
    definitions: list[tuple[str, int, int]]  # a term, the passage that starts to define it, and the sentence in that
    meaning: MeaningIndex | None


def index_content(lectures: Sequence[IndexedLecture]) -> IndexContent:
    """Cut lectures into passages. Either all of them have vectors, or none."""
    passages: list[SearchPassage] = []
    definitions, meanings = [], []
    for lecture in lectures:
        sentences = lecture.transcript.sentences
        word_counts = [count_words(sentence.text) for sentence in sentences]
        runs = search_passages([sentence.text for sentence in sentences])
        starts = [run.start for run in runs]
        for term, first in lecture.definitions():
            number = bisect_right(starts, first) - 1
            definitions.append((term, len(passages) + number, first - starts[number]))
        for run in runs:
            columns = zip(*((s.text, s.start, s.speaker) for s in sentences[run]))
            passages.append(SearchPassage(lecture.name, run.start, *map(list, columns)))
        if lecture.encoded:
            meanings.append(MeaningIndex.of(lecture.encoded, word_counts, starts))
    return IndexContent(passages, definitions, MeaningIndex.joined(meanings) if meanings else None)


def _json_table(value: object) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def index_tables(content: IndexContent) -> Tables:
    """The arrays of an `Index` and a `MeaningIndex`, with the passages, the lectures' names and definitions as JSON."""
    passages = content.passages
    records = [json.dumps(passage, ensure_ascii=False).encode() for passage in passages]
    by_lecture = [(name, len(list(run))) for name, run in groupby(passage.lecture for passage in passages)]
    return {
        "passages": np.frombuffer(b"".join(records), np.uint8),
        "offsets": np.cumsum([0, *map(len, records)]),
        "lectures": _json_table([name for name, _ in by_lecture]),
        "lecture_passages": np.array([count for _, count in by_lecture], int),
        "definitions": _json_table(content.definitions),
        "stemmer": _STEMMER_STAMP,
        **Index.of((" ".join(passage.texts) for passage in passages), dimensions=0).to_tables(),
        **(content.meaning.to_tables() if content.meaning else {}),
    }


def read_passage(tables: Tables, number: int) -> SearchPassage:
    return SearchPassage(*json.loads(tables["passages"][slice(*tables["offsets"][number : number + 2])].tobytes()))


def _checksum(tables: Tables) -> np.ndarray:
    return np.array([zlib.crc32(tables[name].data, zlib.crc32(name.encode())) for name in sorted(tables)], np.uint32)


def build_index(content: IndexContent) -> Iterator[bytes]:
    """Yield the index file's content. It is a generator so that a `ProcessPool` can run it."""
    tables = {name: np.ascontiguousarray(array) for name, array in index_tables(content).items()}
    yield save(tables | {"checksum": _checksum(tables)})


def read_index(path: Path) -> Tables | None:
    """Read an index file; None if it is damaged. An older one, or of other stems, is indexed anew in memory."""
    with suppress(SafetensorError, OSError, ValueError, KeyError, TypeError):
        tables = load_file(path)
        from_version_0_1 = not {"checksum", "lectures"} & set(tables)
        if from_version_0_1 or np.array_equal(tables.pop("checksum"), _checksum(tables)):
            if np.array_equal(tables.get("stemmer", ()), _STEMMER_STAMP) and "definitions" in tables:
                return tables
            passages = [read_passage(tables, i) for i in range(len(tables["offsets"]) - 1)]
            definitions = json.loads(tables.get("definitions", _json_table([])).tobytes())
            return index_tables(IndexContent(passages, definitions, MeaningIndex.from_tables(tables)))
    log.warning("%s is damaged, so this search indexes the notes anew; `summarize` rebuilds it", path)
    return None
