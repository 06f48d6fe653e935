"""Searching a folder of notes by words and by sounds."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from asr.documents import read_document
from asr.text import count_words, join
from asr.transcript import InputError, Seconds, Transcript, UsageError
from summarize.index import Index, sound_features, word_features
from summarize.matching import plain_units
from summarize.tables import Tables

INDEX = ".lecsum-search"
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


def _tables(found: Sequence[Passage]) -> Tables:
    records = [json.dumps(passage, ensure_ascii=False).encode() for passage in found]
    stored = {"passages": np.frombuffer(b"".join(records), np.uint8), "offsets": np.cumsum([0, *map(len, records)])}
    return stored | Index.of(" ".join(texts) for _, _, texts, _ in found).to_tables()


def build_index(found: Sequence[Passage]) -> Iterator[bytes]:
    yield save({name: np.ascontiguousarray(array) for name, array in _tables(found).items()})


def stored_transcripts(folder: Path) -> Iterator[tuple[str, Path]]:
    """The source and the path of each lecture's JSON under a folder of notes."""
    for path in sorted(folder.rglob("*.json")):
        relative = path.relative_to(folder)
        if not any(part.startswith(".") for part in relative.parts) and Path(path.stem).suffix:
            yield relative.as_posix().removesuffix(".json"), path


def _indexes(folder: Path) -> Iterator[tuple[str, Tables]]:
    """Those that `summarize` stored. A folder without any, as after `transcribe`, is indexed on the spot."""
    if stored := sorted(folder.rglob(INDEX)):
        yield from ((path.parent.relative_to(folder).as_posix() + "/", load_file(path)) for path in stored)
        return
    lectures = []
    for source, path in stored_transcripts(folder):
        try:
            lectures.append((source, read_document(path)))
        except InputError:
            continue  # some other JSON
    if not lectures:
        raise UsageError(f"{folder}: no notes there; give the folder that was --out")
    yield "", _tables(passages(lectures))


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
            source, first, texts, starts = json.loads(
                tables["passages"][slice(*tables["offsets"][i : i + 2])].tobytes()
            )
            best = int(np.argmax([sum(map(len, wanted & features(text))) for text in texts]))
            hits.append(
                Hit(
                    prefix.removeprefix("./") + source,
                    first + best,
                    starts[best],
                    join(texts),
                    round(float(scores[i]), 3),
                )
            )
    return sorted(hits, key=lambda hit: -hit.score)[:limit]
