"""A lecture's finished notes, which are the input of every export, and the JSON of lectures and courses."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from asr.documents.textfile import read_text
from asr.errors import InputError
from asr.language import alphabetical_key
from asr.transcript import JSON_FORMAT_VERSION, Json, Seconds, Transcript, Word
from summarize.notes import Chapter, CourseRanking, CourseTerm, KeyTerm, Line, Ranking

GLOSSARY_TERMS = 50


def _runs(lines: Sequence[Line], breaks: Collection[int] = ()) -> list[list[Line]]:
    runs: list[list[Line]] = []
    for line in lines:
        if not runs or runs[-1][-1].sentence != line.sentence - 1 or line.sentence in breaks:
            runs.append([])
        runs[-1].append(line)
    return runs


@dataclass(frozen=True)
class Notes:
    """One lecture's notes."""

    source: str  # its name in the course, such as "week1/intro.mp4"
    transcript: Transcript
    ranking: Ranking | None = None  # its chapters and key terms; None after `transcribe`
    summary: Sequence[Line] = ()  # in spoken order
    overview: Sequence[Line] = ()  # a few sentences that say what the lecture is about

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

    @property
    def passages(self) -> list[list[Line]]:
        """The summary as runs of consecutive sentences. A run ends where a chapter does."""
        return _runs(self.summary, {chapter.first_sentence for chapter, _ in self.chapters})

    @property
    def overview_passages(self) -> list[list[Line]]:
        """The overview as runs of consecutive sentences, which are shown with an ellipsis between them."""
        return _runs(self.overview)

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
                "key_terms": [{k: v for k, v in vars(term).items() if k != "definition"} for term in chapter.key_terms],
            }
            for chapter in self.ranking.chapters
        ]
        return data | {
            "chapters": chapters,
            "key_terms": [vars(term) | {"definition": _definition_to_json(term)} for term in self.ranking.key_terms],
            "overview": list(map(self._line_to_json, self.overview)),
            "summary": list(map(self._line_to_json, self.summary)),
        }

    @classmethod
    def read(cls, path: Path) -> "Notes":
        """Read a lecture's JSON file, and raise InputError if it isn't one.

        The file doesn't store the ranking's `passages` or `importance`, so those are empty in the result.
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
            summary, overview = (list(map(_parse_line, data.get(key, ()))) for key in ("summary", "overview"))
            key_terms = _parse_key_terms(data)
            if not all(0 <= line.sentence < len(transcript.sentences) for line in (*summary, *overview)):
                raise ValueError("its summary names a sentence that it lacks")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"not a lecture's notes: {error}") from None
        return cls(data.get("source", path.stem), transcript, Ranking(chapters, key_terms), summary, overview)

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


def _definition_to_json(term: KeyTerm | CourseTerm) -> Json | None:
    return vars(term.definition) if term.definition else None


def _parse_line(item: Json) -> Line:
    return Line(item["sentence"], item["text"], item.get("kept"), list(map(Word.from_json, item.get("words", ()))))


def _parse_key_terms(parent: Json) -> list[KeyTerm]:
    """The key terms in the JSON of a lecture or a chapter."""
    return list(map(KeyTerm.from_json, parent.get("key_terms", ())))


def glossary(ranking: CourseRanking) -> list[CourseTerm]:
    """A course's best terms, and any others that are defined, in alphabetical order."""
    terms = [term for rank, term in enumerate(ranking.key_terms) if rank < GLOSSARY_TERMS or term.definition]
    return sorted(terms, key=lambda term: alphabetical_key(term.term))


def _course_term_to_json(term: CourseTerm, lectures: Sequence[Notes]) -> Json:
    lecture, sentence = term.explained
    notes = lectures[lecture]
    return {
        "term": term.term,
        "score": term.score,
        "explained": {"lecture": notes.source, "sentence": sentence, "start": notes.start(sentence)},
        "definition": _definition_to_json(term),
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
