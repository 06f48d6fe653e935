"""Each lecture's sentence vectors and signals: read from the store, or made and stored."""

import zlib
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from asr.transcript import Transcript
from pipeline.progress import RunMonitor
from pipeline.runtime.threads import cores, thread_limit
from pipeline.storage.fingerprints import fingerprint
from pipeline.storage.results import SENTENCE_VECTORS, ResultStore
from summarize.encoder.checkpoint import encoder_for
from summarize.encoder.encode import LectureEncoder
from summarize.encoder.passages import SEARCH_PASSAGE_WORDS
from summarize.encoder.signals import EncodedLecture
from summarize.models.pretrained import ADAPTERS
from summarize.models.tables import shipped_path


@cache
def _adapter_checksum(encoder: str) -> int:
    return zlib.crc32(shipped_path(ADAPTERS[encoder]).read_bytes())


def encoding_key(encoder: str, texts: Sequence[str]) -> str:
    """The key of a lecture's vectors and signals. It changes when the adapter is fitted again."""
    return SENTENCE_VECTORS.key(fingerprint(texts), encoder, _adapter_checksum(encoder), SEARCH_PASSAGE_WORDS)


class VectorLoader:
    """Keeps the encoders loaded from one course to the next. A run whose vectors are all stored loads none."""

    def __init__(self, store: ResultStore, device: str | None, threads: int | None, monitor: RunMonitor) -> None:
        self._store, self._threads, self._monitor = store, threads, monitor
        self._encoder = LectureEncoder(device, cores(threads), monitor.say)

    def _encoded(self, lecture_id: str, transcript: Transcript) -> EncodedLecture:
        def make() -> dict[str, np.ndarray]:
            with thread_limit(self._threads):
                return self._encoder.encode(transcript).arrays()

        encoder = encoder_for(transcript)
        key = encoding_key(encoder, [sentence.text for sentence in transcript.sentences])
        return self._store.get_or_make(
            SENTENCE_VECTORS, key, make, lambda arrays: EncodedLecture(encoder, **arrays), lecture_id
        )

    def load(self, transcripts: Mapping[str, Transcript]) -> list[EncodedLecture]:
        """Encode these transcripts, which are given by their lectures' ids."""
        encoded = []
        for lecture_id, transcript in transcripts.items():
            encoded.append(self._encoded(lecture_id, transcript))
            self._monitor.advance(len(encoded) / len(transcripts))
        return encoded
