"""A lecture's finished notes, which are the input of every export, and the JSON of lectures and courses."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from asr.documents.textfile import read_text
from asr.errors import InputError
from asr.transcript import JSON_FORMAT_VERSION, Json, Seconds, Transcript, Word
from summarize.notes import Chapter, CourseRanking, CourseTerm, KeyTerm, Line, Ranking


@dataclass(frozen=True)
class Notes:
    """One lecture's notes."""

    source: str  # its name in the course, such as "week1/intro.mp4"
    transcript: Transcript
    ranking: Ranking | None = None  # its chapters and key terms; None after `transcribe`
    summary: Sequence[Line] = ()  # in spoken order

    @property
    def title(self) -> str:
        """The lecture's file name, without its folder or extension."""
        return PurePosixPath(self.source).stem

    @property
    def duration(self) -> Seconds | None:
        """The recording's length in seconds, or else the latest end of a sentence. None for text without times."""
        ends = (sentence.end for sentence in self.transcript.sentences if sentence.end is not None)
        return self.transcript.duration or max(ends, default=None)

    @property
    def chapters(self) -> list[tuple[Chapter, range]]:
        """Each chapter with the indices of its sentences. Empty after `transcribe`."""
        return self.ranking.spans(len(self.transcript.sentences)) if self.ranking else []

    def start(self, sentence: int) -> Seconds | None:
        """When the sentence with this index starts, in seconds. None for text without times."""
        return self.transcript.sentences[sentence].start

    def chapter_start(self, chapter: Chapter) -> Seconds | None:
        """When a chapter starts, in seconds: at the time that the user gave it, or else with its first sentence."""
        return self.start(chapter.first_sentence) if chapter.start is None else chapter.start

    def to_json(self) -> Json:
        """The content of the lecture's JSON file, which docs/output.md describes."""
        data = {"format": JSON_FORMAT_VERSION, "source": self.source} | self.transcript.to_json()
        if self.ranking is None:
            return data
        chapters = [
            {
                "first_sentence": chapter.first_sentence,
                "title": chapter.title,
                "start": self.chapter_start(chapter),
                "key_terms": _terms_to_json(chapter.key_terms),
            }
            for chapter in self.ranking.chapters
        ]
        return data | {
            "chapters": chapters,
            "key_terms": _terms_to_json(self.ranking.key_terms),
            "summary": list(map(self._line_to_json, self.summary)),
        }

    @classmethod
    def read(cls, path: Path) -> "Notes":
        """Read a lecture's JSON file, and raise InputError if it isn't one.

        The file doesn't store the ranking's `order` or `importance`, so those are empty in the result.
        """
        try:
            data = json.loads(read_text(path))
            transcript = Transcript.from_json(data)
            if "summary" not in data:
                return cls(data.get("source", path.stem), transcript)
            chapters = [
                Chapter(item["first_sentence"], item.get("title", ""), _parse_key_terms(item), item.get("start"))
                for item in data.get("chapters", ())
            ]
            lines = [
                Line(item["sentence"], item["text"], item.get("kept"), list(map(Word.from_json, item.get("words", ()))))
                for item in data["summary"]
            ]
            if not all(0 <= line.sentence < len(transcript.sentences) for line in lines):
                raise ValueError("its summary names a sentence that it lacks")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"not a lecture's notes: {error}") from None
        return cls(data.get("source", path.stem), transcript, Ranking(chapters, _parse_key_terms(data)), lines)

    def _line_to_json(self, line: Line) -> Json:
        sentence = self.transcript.sentences[line.sentence]
        data: Json = {"sentence": line.sentence, "text": line.text, "start": sentence.start, "end": sentence.end}
        if line.kept is None:
            return data
        return data | {"original": sentence.text, "kept": line.kept, "words": [word.to_json() for word in line.words]}


class PublishedNotes(NamedTuple):
    """A lecture's notes with the files that they were written to."""

    notes: Notes
    files: Mapping[str, str]  # each file's name under the output folder, by its suffix, such as ".html"


def _terms_to_json(terms: Sequence[KeyTerm]) -> list[Json]:
    return [vars(term) for term in terms]


def _parse_key_terms(parent: Json) -> list[KeyTerm]:
    """The key terms in the JSON of a lecture or a chapter."""
    return [
        KeyTerm(item["term"], item.get("score", 0), item.get("sentences", ()), item.get("times", ()))
        for item in parent.get("key_terms", ())
    ]


def _course_term_to_json(term: CourseTerm, lectures: Sequence[Notes]) -> Json:
    lecture, sentence = term.explained
    notes = lectures[lecture]
    return {
        "term": term.term,
        "score": term.score,
        "explained": {"lecture": notes.source, "sentence": sentence, "start": notes.start(sentence)},
        "uses": [
            {"lecture": lectures[i].source, "sentences": use.sentences, "times": use.times} for i, use in term.uses
        ],
    }


def course_json(title: str, lectures: Sequence[Notes], ranking: CourseRanking) -> Json:
    """The content of course.json, which docs/output.md describes."""
    return {
        "format": JSON_FORMAT_VERSION,
        "title": title,
        "lectures": [
            {
                "source": notes.source,
                "duration": notes.duration,
                "chapters": [chapter.title for chapter, _ in notes.chapters],
            }
            for notes in lectures
        ],
        "key_terms": [_course_term_to_json(term, lectures) for term in ranking.key_terms],
        "topics": [vars(topic) for topic in ranking.topics],
    }
