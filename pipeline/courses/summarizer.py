"""Ranking a course's sentences, and cutting each lecture's summary from that ranking."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from asr.device import gpu_fallback_warning, require_device
from asr.errors import InputError, UsageError
from asr.text import count_words
from asr.transcript import Json, Transcript
from pipeline.inputs.models import load_model
from pipeline.options import Recognition, SummaryOptions
from pipeline.runtime.threads import cores, thread_limit
from pipeline.storage.results import RANKINGS, ResultStore
from summarize.encoder.signals import EncodedLecture
from summarize.models.tables import unpack_strings
from summarize.notes import CourseRanking, FixedChapter, Line
from summarize.options import Length, RankingOptions

MAX_COURSE_WORDS = 10_000_000  # about 1,000 hours


class LectureLines(NamedTuple):
    """The lines of one lecture's notes, each list in spoken order."""

    summary: Sequence[Line]
    overview: Sequence[Line]


class Summarizer:
    """Ranks and summarizes courses. Creating one checks the options, and loads the files that they name."""

    def __init__(self, options: SummaryOptions, recognition: Recognition) -> None:
        self.options = options
        self._threads = recognition.threads
        self._length = Length(options.ratio, options.words, options.minutes)
        device = recognition.local_device
        require_device(device)
        grammars = [load_model(Path(path), "grammar") for path in options.grammars]
        self._ranking_options = RankingOptions(
            options.method,
            options.chapters,
            options.focus,
            device,
            load_model(Path(options.ranker), "ranker") if options.ranker else None,
            {unpack_strings(tables["language"])[0]: tables for tables in grammars},
        )
        model_paths = filter(None, (*options.grammars, options.ranker))
        model_digests = [hashlib.sha256(Path(path).read_bytes()).hexdigest() for path in model_paths]
        self._corpus = []
        if options.corpus:
            from pipeline.inputs.corpus import read_corpus

            self._corpus = read_corpus(Path(options.corpus))
        self._ranking_settings = options.method, options.chapters, options.focus, model_digests
        self.settings_key = (
            self._ranking_settings,
            options.to_json(),
            self._corpus,
        )  # every setting that affects the summaries

    @classmethod
    def from_stored(cls, stored: Json, recognition: Recognition, say: Callable[[str], None]) -> "Summarizer":
        """Create one from a course's stored options. If a file that they name can't be read, no file is used."""
        options = SummaryOptions(**stored)
        try:
            return cls(options, recognition)
        except UsageError as error:
            summarizer = cls(replace(options, corpus=None, ranker=None, grammars=()), recognition)
            say(f"the course's {error}; the summaries are brought up to date without it")
            return summarizer

    def rank(
        self,
        store: ResultStore,
        course_id: str,
        texts_key: str,
        transcripts: Sequence[Transcript],
        outlines: Sequence[Sequence[FixedChapter]],
        encoded: Sequence[EncodedLecture],
        check_cancelled: Callable[[], None],
    ) -> CourseRanking:
        """Rank the course, or read its stored ranking, so that another summary length needs neither torch nor analysis.

        `texts_key` must change whenever `transcripts` or `outlines` do.
        """

        def make() -> CourseRanking:
            import torch

            from summarize.course import rank_course

            with thread_limit(self._threads):
                try:
                    return rank_course(transcripts, self._ranking_options, outlines, encoded, check_cancelled)
                except torch.OutOfMemoryError as error:
                    logging.getLogger("lecsum").warning(gpu_fallback_warning(error))
                return rank_course(
                    transcripts, replace(self._ranking_options, device="cpu"), outlines, encoded, check_cancelled
                )

        key = RANKINGS.key(texts_key, self._ranking_settings)
        return store.get_or_make(RANKINGS, key, make, CourseRanking.from_json, owner=course_id)

    def lines(self, transcripts: Sequence[Transcript], ranking: CourseRanking) -> Iterator[LectureLines]:
        """Yield each lecture's summary and overview. The default method tidies lines that it doesn't compress."""
        from summarize.compress.tidy import tidy_lines

        chosen = [sorted(self._length.cut(t.sentences, r.passages)) for t, r in zip(transcripts, ranking.lectures)]
        overviews = tidy_lines(transcripts, [lecture.overview for lecture in ranking.lectures])
        compress = self.options.compress
        summaries: Iterable[Sequence[Line]]
        if compress is not None and any(lecture.chapters for lecture in ranking.lectures):
            from summarize.compress.compressor import Compressor

            compressor = Compressor(transcripts, ranking, self._corpus, self._ranking_options, cores(self._threads))
            keep = None if isinstance(compress, str) else compress  # None for "auto"

            def compressed(lecture: int) -> list[Line]:
                with thread_limit(self._threads):
                    return compressor.compress(lecture, chosen[lecture], keep, self.options.preset)

            summaries = map(compressed, range(len(chosen)))
        elif self.options.method == "default":
            summaries = tidy_lines(transcripts, chosen)
        else:
            summaries = ([Line(i, t.sentences[i].text) for i in indexes] for t, indexes in zip(transcripts, chosen))
        return map(LectureLines, summaries, overviews)


def check_course_size(transcripts: Sequence[Transcript]) -> None:
    """Raise `InputError` if the course has too many words. Characters are counted first, since that is quicker."""
    texts = [sentence.text for transcript in transcripts for sentence in transcript.sentences]
    if sum(map(len, texts)) > MAX_COURSE_WORDS and sum(map(count_words, texts)) > MAX_COURSE_WORDS:
        raise InputError(f"over the limit of {MAX_COURSE_WORDS:,} words a course; divide it into several courses")
