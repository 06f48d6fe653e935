"""Each lecture's sentence vectors: read from the store, or made and stored."""

from collections.abc import Mapping

from asr.transcript import Transcript
from pipeline.progress import RunMonitor
from pipeline.runtime.threads import cores, thread_limit
from pipeline.storage.fingerprints import fingerprint
from pipeline.storage.results import SENTENCE_VECTORS, ResultStore
from summarize.encoder.checkpoint import LectureVectors, encoder_for
from summarize.encoder.encode import LectureEncoder


class VectorLoader:
    """Keeps the encoders loaded from one course to the next. A run whose vectors are all stored loads none."""

    def __init__(self, store: ResultStore, device: str | None, threads: int | None, monitor: RunMonitor) -> None:
        self._store, self._threads, self._monitor = store, threads, monitor
        self._encoder = LectureEncoder(device, cores(threads), monitor.say)

    def _lecture_vectors(self, lecture_id: str, transcript: Transcript) -> LectureVectors:
        def make() -> dict[str, object]:
            with thread_limit(self._threads):
                return {"vectors": self._encoder.encode(transcript).vectors}

        encoder = encoder_for(transcript)
        key = SENTENCE_VECTORS.key(fingerprint([sentence.text for sentence in transcript.sentences]), encoder)
        vectors = self._store.get_or_make(SENTENCE_VECTORS, key, make, lambda arrays: arrays["vectors"], lecture_id)
        return LectureVectors(encoder, vectors)

    def load(self, transcripts: Mapping[str, Transcript]) -> list[LectureVectors]:
        """The vectors of these transcripts, which are given by their lectures' ids."""
        vectors = []
        for lecture_id, transcript in transcripts.items():
            vectors.append(self._lecture_vectors(lecture_id, transcript))
            self._monitor.advance(len(vectors) / len(transcripts))
        return vectors
