"""A lecture's finished notes, as every export takes them, and their JSON."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from asr.documents.textfile import read_text
from asr.errors import InputError
from asr.transcript import FORMAT, Json, Seconds, Transcript, Word
from summarize.notes import Chapter, CourseRanking, KeyTerm, Line, Ranking


@dataclass(frozen=True)
class Notes:
    """One lecture's notes."""

    source: str  # its name in the course, such as "week1/intro.mp4"
    transcript: Transcript
    ranking: Ranking | None = None  # its chapters and key terms; None after `transcribe`
    summary: Sequence[Line] = ()  # in spoken order

    @property
    def title(self) -> str:
        return PurePosixPath(self.source).stem

    @property
    def duration(self) -> Seconds | None:
        return self.transcript.duration or max(
            (s.end for s in self.transcript.sentences if s.end is not None), default=None
        )

    @property
    def chapters(self) -> list[tuple[Chapter, range]]:
        """Each chapter with its sentences."""
        return self.ranking.spans(len(self.transcript.sentences)) if self.ranking else []

    def start(self, sentence: int) -> Seconds | None:
        return self.transcript.sentences[sentence].start

    def chapter_start(self, chapter: Chapter) -> Seconds | None:
        return self.start(chapter.first_sentence) if chapter.start is None else chapter.start

    def to_json(self) -> Json:
        data = {"format": FORMAT, "source": self.source} | self.transcript.to_json()
        if self.ranking is None:
            return data
        chapters = [
            {
                "first_sentence": c.first_sentence,
                "title": c.title,
                "start": self.chapter_start(c),
                "key_terms": _terms(c.key_terms),
            }
            for c in self.ranking.chapters
        ]
        return data | {
            "chapters": chapters,
            "key_terms": _terms(self.ranking.key_terms),
            "summary": list(map(self._line, self.summary)),
        }

    @classmethod
    def read(cls, path: Path) -> "Notes":
        """From a lecture's JSON, which doesn't hold the ranking's order or importance."""
        try:
            data = json.loads(read_text(path))
            transcript = Transcript.from_json(data)
            if "summary" not in data:
                return cls(data.get("source", path.stem), transcript)

            def terms(owner: Json) -> list[KeyTerm]:
                return [
                    KeyTerm(t["term"], t.get("score", 0), t.get("sentences", ()), t.get("times", ()))
                    for t in owner.get("key_terms", ())
                ]

            chapters = [
                Chapter(c["first_sentence"], c.get("title", ""), terms(c), c.get("start"))
                for c in data.get("chapters", ())
            ]
            lines = [
                Line(x["sentence"], x["text"], x.get("kept"), [Word.from_json(w) for w in x.get("words", ())])
                for x in data["summary"]
            ]
            if not all(0 <= line.sentence < len(transcript.sentences) for line in lines):
                raise ValueError("its summary names a sentence that it lacks")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"not a lecture's notes: {error}") from None
        return cls(data.get("source", path.stem), transcript, Ranking(chapters, terms(data)), lines)

    def _line(self, line: Line) -> Json:
        sentence = self.transcript.sentences[line.sentence]
        data: Json = {"sentence": line.sentence, "text": line.text, "start": sentence.start, "end": sentence.end}
        if line.kept is None:
            return data
        return data | {"original": sentence.text, "kept": line.kept, "words": [word.to_json() for word in line.words]}


class PublishedNotes(NamedTuple):
    """A lecture's notes with the files that they were written to."""

    notes: Notes
    files: Mapping[str, str]  # by suffix, their names under the output folder


def _terms(terms: Sequence[KeyTerm]) -> list[Json]:
    return [vars(term) for term in terms]


def course_json(title: str, lectures: Sequence[Notes], ranking: CourseRanking) -> Json:
    terms = [
        {
            "term": term.term,
            "score": term.score,
            "explained": {"lecture": lectures[at].source, "sentence": sentence, "start": lectures[at].start(sentence)},
            "uses": [
                {"lecture": lectures[n].source, "sentences": use.sentences, "times": use.times} for n, use in term.uses
            ],
        }
        for term in ranking.key_terms
        for at, sentence in [term.explained]
    ]
    listed = [
        {"source": n.source, "duration": n.duration, "chapters": [c.title for c, _ in n.chapters]} for n in lectures
    ]
    return {
        "format": FORMAT,
        "title": title,
        "lectures": listed,
        "key_terms": terms,
        "topics": [vars(t) for t in ranking.topics],
    }
