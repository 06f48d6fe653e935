"""Answering a query from the indexes under a folder of notes."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from asr.documents.reader import read_document
from asr.errors import InputError, UsageError, bad_option
from asr.text import join
from pipeline.library.listing import stored_transcripts
from pipeline.retrieval.hit import Hit
from pipeline.retrieval.index import index_tables, read_index, read_passage, search_passages
from pipeline.storage.names import SEARCH_INDEX
from summarize.models.tables import Tables
from summarize.retrieval.index import Index, sound_features, word_features
from summarize.retrieval.matching import plain_units


def _indexes(folder: Path) -> Iterator[tuple[str, Tables]]:
    """Those that `summarize` stored. Lectures that none holds, as after `transcribe`, are indexed on the spot."""
    covered, stored = set[str](), sorted(folder.rglob(SEARCH_INDEX))
    usable = 0
    for path in stored:
        if tables := read_index(path):
            prefix = (path.parent.relative_to(folder).as_posix() + "/").removeprefix("./")
            covered.update(prefix + source for source in json.loads(tables["lectures"].tobytes()))
            usable += 1
            yield prefix, tables
    lectures = []
    for source, path in stored_transcripts(folder, covered, (".json", ".vtt", ".srt")):
        with suppress(InputError):  # some other JSON
            lectures.append((source, read_document(path)))
    if lectures:
        yield "", index_tables(search_passages(lectures))
    elif not usable:
        remedy = (
            "its search index is damaged; run summarize again"
            if stored
            else "no notes there; give the folder that summarize wrote"
        )
        raise UsageError(f"{folder}: {remedy}")


def search_notes(folder: Path, query: str, limit: int) -> list[Hit]:
    def features(text: str) -> set[str]:
        return {*word_features(said := plain_units(text)), *sound_features(said)}

    if not (wanted := features(query)):
        raise UsageError("the query has no words")
    if limit < 1:
        raise bad_option("limit", limit, "give 1 or more")
    hits = []
    for prefix, tables in _indexes(folder):
        scores = Index.from_tables(tables).search(query)
        for i in np.argsort(-scores, kind="stable")[: min(limit, np.count_nonzero(scores))]:
            source, first, texts, starts = read_passage(tables, int(i))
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
