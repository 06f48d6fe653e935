"""A course's search index: making it, and reading it back."""

import json
import logging
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from asr.text import count_words
from asr.transcript import Seconds, Transcript
from summarize.models.tables import Tables
from summarize.retrieval.index import Index
from summarize.retrieval.matching import STEMMER_VERSION

log = logging.getLogger("lecsum")
PASSAGE_WORDS = 45
_STEMMER_STAMP = np.frombuffer(STEMMER_VERSION.encode(), np.uint8)


class SearchPassage(NamedTuple):
    """Consecutive sentences, which are indexed as one document."""

    lecture: str
    first_sentence: int
    texts: list[str]
    starts: list[Seconds | None]


def search_passages(lectures: Iterable[tuple[str, Transcript]]) -> list[SearchPassage]:
    """Cut lectures, given with their names, into passages of about `PASSAGE_WORDS`."""
    passages: list[SearchPassage] = []
    for source, transcript in lectures:
        size = PASSAGE_WORDS
        for number, sentence in enumerate(transcript.sentences):
            if size >= PASSAGE_WORDS:
                passages.append(SearchPassage(source, number, [], []))
                size = 0
            passages[-1].texts.append(sentence.text)
            passages[-1].starts.append(sentence.start)
            size += count_words(sentence.text)
    return passages


def index_tables(passages: Sequence[SearchPassage]) -> Tables:
    """The arrays of an `Index`, with the passages themselves and the lectures' names as JSON."""
    records = [json.dumps(passage, ensure_ascii=False).encode() for passage in passages]
    lectures = json.dumps(sorted({passage.lecture for passage in passages})).encode()
    return {
        "passages": np.frombuffer(b"".join(records), np.uint8),
        "offsets": np.cumsum([0, *map(len, records)]),
        "lectures": np.frombuffer(lectures, np.uint8),
        "stemmer": _STEMMER_STAMP,
        **Index.of(" ".join(passage.texts) for passage in passages).to_tables(),
    }


def read_passage(tables: Tables, number: int) -> SearchPassage:
    return SearchPassage(*json.loads(tables["passages"][slice(*tables["offsets"][number : number + 2])].tobytes()))


def _checksum(tables: Tables) -> np.ndarray:
    return np.array([zlib.crc32(tables[name].data, zlib.crc32(name.encode())) for name in sorted(tables)], np.uint32)


def build_index(passages: Sequence[SearchPassage]) -> Iterator[bytes]:
    """Yield the index file's content. It is a generator so that a `ProcessPool` can run it."""
    tables = {name: np.ascontiguousarray(array) for name, array in index_tables(passages).items()}
    yield save(tables | {"checksum": _checksum(tables)})


def read_index(path: Path) -> Tables | None:
    """Read an index file; None if it is damaged. One that another stemmer made is indexed anew from its passages."""
    with suppress(SafetensorError, OSError, ValueError, KeyError, TypeError):
        tables = load_file(path)
        from_version_0_1 = not {"checksum", "lectures"} & set(tables)
        if from_version_0_1 or np.array_equal(tables.pop("checksum"), _checksum(tables)):
            if np.array_equal(tables.get("stemmer", ()), _STEMMER_STAMP):
                return tables
            return index_tables([read_passage(tables, i) for i in range(len(tables["offsets"]) - 1)])
    log.warning("%s is damaged, so this search indexes the notes anew; `summarize` rebuilds it", path)
    return None
