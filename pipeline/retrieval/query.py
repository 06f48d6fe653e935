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
    """Yield the tables of each index under the folder, with the prefix that its lectures' names need.

    Lectures that no stored index covers, as after `transcribe`, are indexed in memory.
    """
    index_paths = sorted(folder.rglob(SEARCH_INDEX))
    covered: set[str] = set()
    has_usable_index = False
    for path in index_paths:
        if tables := read_index(path):
            prefix = (path.parent.relative_to(folder).as_posix() + "/").removeprefix("./")
            covered.update(prefix + source for source in json.loads(tables["lectures"].tobytes()))
            has_usable_index = True
            yield prefix, tables
    lectures = []
    for source, path in stored_transcripts(folder, covered, (".json", ".vtt", ".srt")):
        with suppress(InputError):  # such as JSON that isn't a lecture's
            lectures.append((source, read_document(path)))
    if lectures:
        yield "", index_tables(search_passages(lectures))
    elif not has_usable_index:
        remedy = (
            "its search index is damaged; run summarize again"
            if index_paths
            else "no notes there; give the folder that summarize wrote"
        )
        raise UsageError(f"{folder}: {remedy}")


def _search_features(text: str) -> set[str]:
    units = plain_units(text)
    return {*word_features(units), *sound_features(units)}


def search_notes(folder: Path, query: str, limit: int) -> list[Hit]:
    """The passages that match the query best, best first. Each hit points at its passage's best matching sentence."""
    if not (query_features := _search_features(query)):
        raise UsageError("the query has no words")
    if limit < 1:
        raise bad_option("limit", limit, "give 1 or more")
    hits = []
    for prefix, tables in _indexes(folder):
        scores = Index.from_tables(tables).search(query)
        for i in np.argsort(-scores, kind="stable")[: min(limit, np.count_nonzero(scores))]:
            passage = read_passage(tables, int(i))
            overlaps = [sum(map(len, query_features & _search_features(text))) for text in passage.texts]
            best = int(np.argmax(overlaps))
            hits.append(
                Hit(
                    lecture=prefix + passage.lecture,
                    sentence=passage.first_sentence + best,
                    start=passage.starts[best],
                    text=join(passage.texts),
                    score=round(float(scores[i]), 3),
                )
            )
    return sorted(hits, key=lambda hit: -hit.score)[:limit]
