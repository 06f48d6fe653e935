"""A course's transcripts to its ranking and summaries: the fast line of the pipeline."""

import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from asr.device import gpu_unusable, require_device
from asr.errors import InputError, UsageError
from asr.text import count_words
from asr.transcript import Json, Transcript
from pipeline.inputs.models import load_model
from pipeline.options import Recognition, SummaryOptions
from pipeline.runtime.threads import thread_limit
from pipeline.storage.results import RANKINGS, ResultStore
from summarize.models.tables import unpack_strings
from summarize.notes import CourseRanking, FixedChapter, Length, Line, Method

MAX_COURSE_WORDS = 10_000_000  # about 1,000 hours


class Summarizer:
    """The options checked, and the files that they name loaded."""

    def __init__(self, options: SummaryOptions, recognition: Recognition) -> None:
        self.options, self._threads = options, recognition.threads
        self._length = Length(options.ratio, options.words, options.minutes)
        # With Ray, the device "cuda" is for the workers; this machine may have no GPU.
        device = None if recognition.ray and recognition.device != "cpu" else recognition.device
        require_device(device)
        grammars = [load_model(Path(path), "grammar") for path in options.grammars]
        self._method = Method(
            options.method,
            options.chapters,
            options.focus,
            device,
            load_model(Path(options.ranker), "ranker") if options.ranker else None,
            {unpack_strings(tables["language"])[0]: tables for tables in grammars},
        )
        trained = [hashlib.sha256(Path(p).read_bytes()).hexdigest() for p in (*options.grammars, options.ranker) if p]
        self._corpus = []
        if options.corpus:
            from pipeline.inputs.corpus import read_corpus

            self._corpus = read_corpus(Path(options.corpus))
        self._ranked_by = options.method, options.chapters, options.focus, trained
        self.identity = self._ranked_by, options.to_json(), self._corpus

    @classmethod
    def remembered(cls, stored: Json, recognition: Recognition, say: Callable[[str], None]) -> "Summarizer":
        """A course's last options, without the files among them if one can't be read any more."""
        options = SummaryOptions(**stored)
        try:
            return cls(options, recognition)
        except UsageError as error:
            summarizer = cls(replace(options, corpus=None, ranker=None, grammars=()), recognition)
            say(f"{error}; the summaries are brought up to date without it")
            return summarizer

    def rank(
        self,
        store: ResultStore,
        course: str,
        texts: str,
        transcripts: Sequence[Transcript],
        outlines: Sequence[Sequence[FixedChapter]],
        check_cancelled: Callable[[], None],
    ) -> CourseRanking:
        """The ranking is stored while the key `texts` stays, so another length needs neither torch nor analysis."""

        def make() -> CourseRanking:
            import torch

            from summarize.course import rank_course

            with thread_limit(self._threads):
                try:
                    return rank_course(transcripts, self._method, outlines, check_cancelled)
                except torch.OutOfMemoryError as error:
                    logging.getLogger("lecsum").warning(gpu_unusable(error))
                return rank_course(transcripts, replace(self._method, device="cpu"), outlines, check_cancelled)

        key = RANKINGS.key(texts, self._ranked_by)
        return store.get_or_make(RANKINGS, key, make, CourseRanking.from_json, owner=course)

    def summaries(self, transcripts: Sequence[Transcript], ranking: CourseRanking) -> Iterator[list[Line]]:
        compressor, compress = None, self.options.compress
        if compress is not None and any(lecture.chapters for lecture in ranking.lectures):
            from summarize.compress.compressor import Compressor

            compressor = Compressor(transcripts, ranking, self._corpus, self._method)
        keep = None if isinstance(compress, str) else compress
        for number, (transcript, lecture) in enumerate(zip(transcripts, ranking.lectures)):
            chosen = sorted(self._length.cut(transcript.sentences, lecture.order))
            if compressor:
                yield compressor.compress(number, chosen, keep, self.options.preset)
            else:
                yield [Line(i, transcript.sentences[i].text) for i in chosen]


def check_size(transcripts: Sequence[Transcript]) -> None:
    texts = [sentence.text for transcript in transcripts for sentence in transcript.sentences]
    if sum(map(len, texts)) > MAX_COURSE_WORDS and sum(map(count_words, texts)) > MAX_COURSE_WORDS:
        raise InputError(f"over the limit of {MAX_COURSE_WORDS:,} words a course; divide it into several courses")
