"""Searching a folder of notes by words and by sounds."""

import json
import logging
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from asr.text import count_words
from asr.transcript import Seconds, Transcript
from summarize.models.tables import Tables
from summarize.retrieval.index import Index

log = logging.getLogger("lecsum")
PASSAGE_WORDS = 45
SearchPassage = tuple[str, int, list[str], list[Seconds | None]]  # the lecture, the first sentence, texts and starts


def passages(lectures: Iterable[tuple[str, Transcript]]) -> list[SearchPassage]:
    found: list[SearchPassage] = []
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


def _lectures(found: Sequence[SearchPassage]) -> Tables:
    return {"lectures": np.frombuffer(json.dumps(sorted({source for source, *_ in found})).encode(), np.uint8)}


def read_passage(tables: Tables, number: int) -> SearchPassage:
    return json.loads(tables["passages"][slice(*tables["offsets"][number : number + 2])].tobytes())


def index_tables(found: Sequence[SearchPassage]) -> Tables:
    records = [json.dumps(passage, ensure_ascii=False).encode() for passage in found]
    stored = {"passages": np.frombuffer(b"".join(records), np.uint8), "offsets": np.cumsum([0, *map(len, records)])}
    return stored | _lectures(found) | Index.of(" ".join(texts) for _, _, texts, _ in found).to_tables()


def _checksum(tables: Tables) -> np.ndarray:
    return np.array([zlib.crc32(tables[name].data, zlib.crc32(name.encode())) for name in sorted(tables)], np.uint32)


def build_index(found: Sequence[SearchPassage]) -> Iterator[bytes]:
    tables = {name: np.ascontiguousarray(array) for name, array in index_tables(found).items()}
    yield save(tables | {"checksum": _checksum(tables)})


def read_index(path: Path) -> Tables | None:
    """None if it is damaged."""
    with suppress(SafetensorError, OSError, ValueError, KeyError):
        tables = load_file(path)
        if not {"checksum", "lectures"} & set(tables):  # version 0.1 stored neither
            Index.from_tables(tables)
            return tables | _lectures([read_passage(tables, i) for i in range(len(tables["offsets"]) - 1)])
        if np.array_equal(tables.pop("checksum"), _checksum(tables)):
            return tables
    log.warning("%s is damaged, so this search indexes the notes anew; `summarize` rebuilds it", path)
    return None
