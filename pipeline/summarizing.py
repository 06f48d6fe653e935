"""A course's transcripts to its ranking and summaries: the fast line of the pipeline."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from asr.text import count_words
from asr.transcript import Transcript, UsageError
from pipeline.discover import Course
from pipeline.fingerprints import fingerprint, program
from pipeline.ledger import Ledger
from pipeline.library import Entry
from summarize.notes import CourseRanking, Length, Line, Method

MAX_COURSE_WORDS = 10_000_000  # about 1,000 hours


@dataclass(frozen=True)
class Summarizing:
    method: Method
    length: Length
    compress: float | str | None = None
    preset: str = "default"
    corpus: Sequence[Any] = ()  # of `Article`
    reel: bool = False
    trained: list[str] = field(default_factory=list)  # digests of the user's models in `method`

    @property
    def _ranked_by(self) -> tuple[object, ...]:
        return program(), self.method.name, self.method.chapters, self.method.focus, self.trained

    @property
    def identity(self) -> tuple[object, ...]:
        return self._ranked_by, asdict(self.length), self.compress, self.preset, self.corpus, self.reel

    def rank(self, ledger: Ledger, course: Course, lectures: Sequence[tuple[Entry, Transcript]]) -> CourseRanking:
        """The ranking is stored, so another length needs neither torch nor any analysis."""

        def make() -> CourseRanking:
            from summarize.course import rank_course

            return rank_course([transcript for _, transcript in lectures], self.method)

        key = fingerprint([entry.identity for entry, _ in lectures], self._ranked_by)
        return CourseRanking.from_json(ledger.remembered(f"rankings/{fingerprint(course.folder)}", key, make))

    def summaries(self, transcripts: Sequence[Transcript], ranking: CourseRanking) -> Iterator[list[Line]]:
        compressor = None
        if self.compress is not None and any(lecture.chapters for lecture in ranking.lectures):
            from summarize.compress.compressor import Compressor

            compressor = Compressor(transcripts, ranking, self.corpus, self.method)
        keep = None if isinstance(self.compress, str) else self.compress
        for number, (transcript, lecture) in enumerate(zip(transcripts, ranking.lectures)):
            chosen = sorted(self.length.cut(transcript.sentences, lecture.order))
            if compressor:
                yield compressor.compress(number, chosen, keep, self.preset)
            else:
                yield [Line(i, transcript.sentences[i].text) for i in chosen]


def check_size(course: Course, transcripts: Sequence[Transcript]) -> None:
    texts = [sentence.text for transcript in transcripts for sentence in transcript.sentences]
    if sum(map(len, texts)) > MAX_COURSE_WORDS and sum(map(count_words, texts)) > MAX_COURSE_WORDS:
        limit = f"over the limit of {MAX_COURSE_WORDS:,} words a course"
        raise UsageError(f"{course.title}: {limit}; divide it, with --courses")
