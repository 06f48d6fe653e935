"""Sets from a course's captions: whole lectures, or excerpts joined so that each join is a known change of topic."""

import random
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import pysubs2

from asr.documents.cues import srt_or_vtt_cues
from asr.documents.reader import read_document
from asr.documents.textfile import read_text
from asr.errors import InputError
from asr.text import count_words
from asr.transcript import Json
from scripts.data.sources import matching_files, parsing

SPLICED_DOCUMENTS = 12
MIN_EXCERPTS, MAX_EXCERPTS = 3, 5
EXCERPT_START_SHARES = (0.05, 0.65)  # of a lecture's sentences, so that greetings and farewells don't mark the joins
CUES_PER_SENTENCE = 3  # in the Mandarin captions, which have hardly any punctuation


class CaptionedCourse(NamedTuple):
    name: str  # of its folder; also the random seed, and the start of the ids, by which lecture_terms.json refers to it
    language: str
    excerpt_words: tuple[int, int]  # the shortest and longest; a Han character counts as a word


SICP = CaptionedCourse("sicp", "en", (700, 1600))
NTU_ML = CaptionedCourse("ntu-ml", "zh", (1150, 2550))


def prepare_spliced(corpora: Path, course: CaptionedCourse) -> Iterator[Json]:
    paths = matching_files(corpora / course.name, "*.srt")
    if len(paths) < MAX_EXCERPTS:
        raise InputError(f"{corpora / course.name}: {MAX_EXCERPTS} .srt files are needed, and it has {len(paths)}")
    lectures = [_caption_texts(path, course.language) for path in paths]
    rng = random.Random(course.name)
    for number in range(SPLICED_DOCUMENTS):
        excerpts = []
        for lecture in rng.sample(lectures, rng.randint(MIN_EXCERPTS, MAX_EXCERPTS)):
            rest = lecture[int(rng.uniform(*EXCERPT_START_SHARES) * len(lecture)) :]
            last = bisect_left(list(accumulate(map(count_words, rest))), rng.randint(*course.excerpt_words))
            excerpts.append(rest[: last + 1])
        yield {
            "id": f"{course.name}-{number}",
            "lang": course.language,
            "sentences": [{"text": text} for excerpt in excerpts for text in excerpt],
            "boundaries": list(accumulate(map(len, excerpts)))[:-1],
        }


def prepare_cues(corpora: Path, course: CaptionedCourse) -> Iterator[Json]:
    """Each whole lecture, with a sentence for each cue."""
    for number, path in enumerate(matching_files(corpora / course.name, "*.srt")):
        with parsing(path):
            sentences = [
                {"text": " ".join(cue.plaintext.split()), "start": cue.start / 1000, "end": cue.end / 1000}
                for cue in pysubs2.SSAFile.from_string(read_text(path))
            ]
        yield {"id": f"{course.name}-{number}", "course": course.name, "sentences": sentences}


def _caption_texts(path: Path, language: str) -> list[str]:
    """The text of each sentence of a lecture."""
    with parsing(path):
        if language == "zh":
            cues = [" ".join(cue.lines) for cue in srt_or_vtt_cues(read_text(path)) if cue.lines]
            texts = ["，".join(cues[i : i + CUES_PER_SENTENCE]) + "。" for i in range(0, len(cues), CUES_PER_SENTENCE)]
        else:
            texts = [sentence.text for sentence in read_document(path, language).sentences]
        if not texts:
            raise InputError("no captions found")
    return texts
