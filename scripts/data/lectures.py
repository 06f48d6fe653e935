"""Lectures with the model-labelled points, terms and headings of scripts/data/labels/, and their sentence vectors.

The labels hold only sentence numbers and short phrases; docs/data.md gives their fields. They were made by a language
model that read each lecture.
"""

import json
import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from asr.files import write_atomically
from asr.language.unicode import HAN
from asr.transcript import Json
from pipeline.courses.vectors import encoding_key
from pipeline.runtime.threads import cores
from pipeline.storage.results import SENTENCE_VECTORS
from scripts.data.labelled import folds, read_set, transcripts
from summarize.analysis import Analysis
from summarize.encoder.checkpoint import encoder_for
from summarize.encoder.encode import LectureEncoder
from summarize.encoder.signals import EncodedLecture

LABELS_FOLDER = Path(__file__).with_name("labels")
MANDARIN_SETS = ("zh-psych", "zh-courses", "ntu-ml")
LECTURE_SETS = ("yale-train", *MANDARIN_SETS)
# These are in points-zh, which is only for scoring.
SCORING_ONLY = frozenset(["thu-dsa-01XC", "thu-dsa-04C5", "lhy21-05", "lhy21-07"])
_SPEAKER_NAME = re.compile(r"^(Students?|Prof(essor)?)( [\w.-]+){0,3}: (?=\S)", re.IGNORECASE)


def texts_of(document: Json) -> list[str]:
    return [sentence["text"] for sentence in document["sentences"]]


def titles_of(document: Json) -> list[str]:
    """Each chapter's title: its editor's, or else the best model-labelled heading."""
    headings = document["labels"]["headings"]
    # One Mandarin course has English titles, which hold none of its words.
    return [
        title if title and (HAN.search(title) or document.get("lang") == "en") else heading["phrases"][0]
        for title, heading in zip(document.get("titles") or [""] * len(headings), headings)
    ]


def definitions_of(document: Json) -> list[tuple[str, int, int]]:
    """Each labelled definition's term, and its first and last sentence."""
    labels = document["labels"]
    judged = [(term, first, last) for term, first, last, is_real in labels.get("flashcards", ()) if is_real]
    return [(term, first, last) for term, (first, last) in labels["definitions"].items()] + judged


def text_checksum(texts: Sequence[str]) -> int:
    return zlib.crc32("\n".join(texts).encode())


def _group(document: Json, count: int) -> int:
    """Which of `count` equal groups the document is in, by a hash of its id."""
    return zlib.crc32(document["id"].encode()) % count


def trains_multilingual_adapter(document: Json) -> bool:
    """Whether this English lecture is among the third from which the multilingual adapter learns too."""
    return _group(document, 3) == 0


def has_multilingual_copy(document: Json) -> bool:
    """Whether it is among another third, which the later models also see through the multilingual encoder."""
    return document.get("lang") == "en" and "labels" in document and _group(document, 3) == 1


def read_lectures(folder: Path, name: str) -> list[Json]:
    """The lectures of a set that may be fitted to. Those that are labelled have the labels under "labels"."""
    documents = {document["id"]: document for document in read_set(folder, name)}
    for labels in map(json.loads, (LABELS_FOLDER / f"{name}.jsonl").read_text("utf-8").splitlines()):
        document = documents.get(labels["id"])
        if not document or text_checksum(texts_of(document)) != labels["checksum"]:
            raise SystemExit(f"{name}: {labels['id']} is missing, or its sentences aren't those that were labelled")
        document["labels"] = labels
        if not _group(document, 2):  # most transcripts don't say who speaks, so the models must learn to do without
            for sentence in document["sentences"]:
                sentence["text"] = _SPEAKER_NAME.sub("", sentence["text"])
    return [document for document in documents.values() if document["id"] not in SCORING_ONLY]


def read_any_set(folder: Path, name: str) -> list[Json]:
    return read_lectures(folder, name) if name in LECTURE_SETS else read_set(folder, name)


class VectorCache:
    """Documents' sentence vectors, kept in vectors/ beside the sets, since encoding them all takes ten minutes."""

    def __init__(self, sets_folder: Path) -> None:
        self._folder = sets_folder / "vectors"
        self._folder.mkdir(exist_ok=True)
        self._encoder = LectureEncoder(cores=cores())

    def of(self, document: Json, encoder: str | None = None) -> EncodedLecture:
        """By the given encoder, or else by the one for the document's language."""
        [transcript] = transcripts([document])
        encoder = encoder or encoder_for(transcript)
        if not (path := self._folder / f"{encoding_key(encoder, texts_of(document))}.npz").exists():
            write_atomically(path, SENTENCE_VECTORS.dump(self._encoder.encode(transcript, encoder).arrays()))
        return EncodedLecture(encoder, **SENTENCE_VECTORS.load(path.read_bytes()))


class LabelledCourse(NamedTuple):
    """Labelled lectures that are analysed together."""

    set_name: str
    documents: list[Json]
    folds: list[int]  # each document's
    analysis: Analysis


def labelled_courses(folder: Path, vectors: VectorCache) -> Iterator[LabelledCourse]:
    """All labelled lectures. Half of each course are analysed together and the rest singly, as users give both."""
    for name in LECTURE_SETS:
        documents = read_lectures(folder, name)
        with_labels = [(d, int(fold)) for d, fold in zip(documents, folds(documents)) if "labels" in d]
        with_labels.sort(key=lambda pair: pair[0]["course"])
        for _, pairs in groupby(with_labels, key=lambda pair: pair[0]["course"]):
            course = list(pairs)
            for group in (course[::2], *([pair] for pair in course[1::2])):
                members = [document for document, _ in group]
                analysis = Analysis(transcripts(members), encoded=list(map(vectors.of, members)))
                yield LabelledCourse(name, members, [fold for _, fold in group], analysis)
