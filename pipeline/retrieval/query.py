"""Answering a query from the indexes under a folder of notes."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from asr.documents.reader import read_document
from asr.errors import InputError, UsageError, bad_option
from asr.text import join_fragments
from pipeline.library.listing import stored_transcripts
from pipeline.retrieval.hit import Hit
from pipeline.retrieval.index import IndexedLecture, index_content, index_tables, read_index, read_passage
from pipeline.storage.names import SEARCH_INDEX
from summarize.encoder.encode import encode_query
from summarize.language import english_words
from summarize.models.tables import Tables
from summarize.retrieval.index import Index, sound_features, word_features
from summarize.retrieval.matching import content_stems, content_units, plain_units
from summarize.retrieval.semantic import MeaningIndex

# The words' share of a score falls with the query's length, from the first to the second: a word or two are likelier to
# be the lecturer's own than a question's are.
KEYWORD_SHARE, QUESTION_WORD_SHARE = 0.6, 0.3
NEIGHBOUR_WORD_SHARE = 0.7  # of a query's word that is only in the passage before or after
NEIGHBOUR_HIT_FACTOR = 0.9  # on the score of a passage beside a better hit
DEFINITION_BONUS = 0.3  # for the passage that defines the term that the query names
MIN_MEANING_SCORE = 0.25  # below this, a passage is a hit only by its words or sounds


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
            lectures.append(IndexedLecture(source, read_document(path)))
    if lectures:
        yield "", index_tables(index_content(lectures))
    elif not has_usable_index:
        remedy = (
            "its search index is damaged; run summarize again"
            if index_paths
            else "no notes there; give the folder that summarize wrote"
        )
        raise UsageError(f"{folder}: {remedy}")


def _search_features(units: Sequence[str]) -> set[str]:
    return {*word_features(units), *sound_features(units)}


class _Query:
    def __init__(self, text: str) -> None:
        self._text = text
        self.units = content_units(text) or plain_units(text)  # so "What is nil?" finds what "nil" does
        self.stems = content_stems(text)
        self._vectors: dict[str, np.ndarray] = {}

    @property
    def word_share(self) -> float:
        words = english_words(self._text) if len(self.units) > 2 else len(self.units)
        return QUESTION_WORD_SHARE + (KEYWORD_SHARE - QUESTION_WORD_SHARE) / max(1, words - 1) ** 2

    def meaning_scores(self, index: MeaningIndex) -> tuple[np.ndarray, np.ndarray]:
        for name in set(index.encoders) - set(self._vectors):
            self._vectors[name] = encode_query(name, self._text)
        return index.scores(self._vectors)


def _best_apart(scores: np.ndarray, is_hit: np.ndarray) -> Iterator[tuple[int, float]]:
    """Yield the hits and their scores, best first. One that adjoins a better hit is marked down, as a near repeat."""
    scores = np.where(is_hit, scores, -np.inf)
    while len(scores) and (score := float(scores[best := int(scores.argmax())])) > -np.inf:
        yield best, score
        scores[best] = -np.inf
        scores[max(0, best - 1) : best + 2] *= NEIGHBOUR_HIT_FACTOR


def _index_hits(prefix: str, tables: Tables, query: _Query, limit: int, wanted: np.ndarray) -> Iterator[Hit]:
    """The best hits among the `wanted` passages of one index."""
    index = Index.from_tables(tables)
    scores, is_hit = index.matches(query.units, NEIGHBOUR_WORD_SHARE), index.matches(query.units) > 0
    if meaning := MeaningIndex.from_tables(tables):
        by_passage, by_sentence = query.meaning_scores(meaning)
        scores = query.word_share * scores + (1 - query.word_share) * by_passage
        is_hit |= by_passage > MIN_MEANING_SCORE
    definitions = json.loads(tables["definitions"].tobytes())
    defining = {passage: sentence for term, passage, sentence in definitions if content_stems(term) == query.stems}
    scores[list(defining)] += DEFINITION_BONUS
    features = _search_features(query.units)
    for i, score in islice(_best_apart(scores, is_hit & wanted), limit):
        passage = read_passage(tables, i)
        overlaps = np.array([sum(map(len, features & _search_features(plain_units(text)))) for text in passage.texts])
        merits = query.word_share * overlaps / sum(map(len, features))
        if meaning:
            merits += (1 - query.word_share) * by_sentence[meaning.first_sentence[i] :][: len(merits)]
        best = defining.get(i, int(merits.argmax()))
        yield Hit(
            lecture=prefix + passage.lecture,
            sentence=passage.first_sentence + best,
            start=passage.starts[best],
            text=join_fragments(passage.texts),
            score=round(score / (1 + DEFINITION_BONUS), 3),
            speaker=passage.speakers[best] if passage.speakers else None,
        )


def search_indexes(
    indexes: Iterable[tuple[str, Tables]], text: str, limit: int, lecture: str | None = None
) -> list[Hit]:
    """The passages that match a query best, best first, in the lectures whose names hold `lecture`."""
    if not (query := _Query(text)).units:
        raise UsageError("the query has no words")
    if limit < 1:
        raise bad_option("limit", limit, "give 1 or more")
    hits: list[Hit] = []
    has_lecture = False
    for prefix, tables in indexes:
        names = json.loads(tables["lectures"].tobytes())
        if any(is_wanted := [(lecture or "").casefold() in (prefix + name).casefold() for name in names]):
            has_lecture = True
            hits += _index_hits(prefix, tables, query, limit, np.repeat(is_wanted, tables["lecture_passages"]))
    if lecture and not has_lecture:
        raise bad_option("lecture", lecture, "no lecture's name holds that")
    return sorted(hits, key=lambda hit: -hit.score)[:limit]


def search_notes(folder: Path, text: str, limit: int, lecture: str | None = None) -> list[Hit]:
    """`search_indexes` over those under a folder of notes."""
    return search_indexes(_indexes(folder), text, limit, lecture)
