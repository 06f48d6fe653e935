"""The share of the model-labelled questions that `search` answers in its top three hits, over several lectures."""

import random
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from asr.transcript import Json
from pipeline.retrieval.hit import Hit
from pipeline.retrieval.index import IndexedLecture, index_content, index_tables
from pipeline.retrieval.query import search_indexes
from scripts.data import labelled, lectures

LECTURES_SEARCHED = {"en": 24, "zh": 8}
TOP_HITS = 3
MIN_ANSWER_CHARACTERS = 6  # a shorter line of an answer may be in any passage


def _answers(hit: Hit, document: Json, first: int, last: int) -> bool:
    """Whether the hit's sentence is in the labelled run, or its passage shows a line of that."""
    lines = [text for text in lectures.texts_of(document)[first : last + 1] if len(text) >= MIN_ANSWER_CHARACTERS]
    return hit.lecture == document["id"] and (first <= hit.sentence <= last or any(x in hit.text for x in lines))


def answered(documents: Sequence[Json], cache: lectures.VectorCache) -> Iterator[bool]:
    """For each question on these lectures, whether it is answered when all of them are searched."""
    indexes = []
    for _, course in groupby(sorted(documents, key=lambda d: d["course"]), key=lambda d: d["course"]):
        indexed = [IndexedLecture(d["id"], labelled.transcripts([d])[0], cache.of(d)) for d in course]
        indexes.append(("", index_tables(index_content(indexed))))
    for document in documents:
        for question, run in document["labels"]["questions"].items():
            yield any(_answers(hit, document, *run) for hit in search_indexes(indexes, question, TOP_HITS))


def run(folder: Path) -> None:
    cache = lectures.VectorCache(folder)
    for language, names in (("en", ["yale-train"]), ("zh", lectures.MANDARIN_SETS)):
        documents = [d for name in names for d in lectures.read_lectures(folder, name)]
        documents = [d for d in documents if "questions" in d.get("labels", ())]
        random.Random(0).shuffle(documents)
        size = LECTURES_SEARCHED[language]
        results = [x for i in range(0, len(documents), size) for x in answered(documents[i : i + size], cache)]
        print(f"{language}: {100 * np.mean(results):.1f}% of {len(results)} questions")
