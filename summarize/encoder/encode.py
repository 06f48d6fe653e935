"""Turning sentences into vectors, on the quickest arithmetic that this machine has."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from asr.device import choose_device, gpu_fallback_warning
from asr.transcript import Transcript
from summarize.encoder.bert import Arithmetic, Bert
from summarize.encoder.checkpoint import VECTOR_WIDTH, EncoderFiles, LectureVectors, encoder_for
from summarize.encoder.floats import FloatArithmetic

log = logging.getLogger("lecsum")
_CPU_BATCH_TOKENS = 512  # few enough for the activations to stay in the second-level cache
_GPU_BATCH_TOKENS = 32_768


def encode_query(name: str, text: str) -> np.ndarray:
    """One text's vector. It uses only numpy, so that a search starts at once."""
    files = EncoderFiles(name, log.warning)
    return Bert(files, FloatArithmetic()).sentence_vectors(files.token_ids([text]))[0]


def _choose_arithmetic(device: str, say: Callable[[str], None]) -> Arithmetic:
    from asr.whisper.backends.int8.check import working_isa

    if device == "cpu" and (isa := working_isa(say)):
        from summarize.encoder.int8 import Int8Arithmetic

        return Int8Arithmetic(isa)
    import torch

    return FloatArithmetic(torch, device)


class SentenceEncoder:
    """A loaded encoder, for many sentences. `name` is one of `ENCODERS`."""

    def __init__(self, name: str, device: str | None, cores: int, say: Callable[[str], None]) -> None:
        self._files = EncoderFiles(name, say)
        self._files.verify()
        device = choose_device(device, say)
        arithmetic = _choose_arithmetic(device, say)
        self._bert = Bert(self._files, arithmetic)
        self._batch_tokens = _CPU_BATCH_TOKENS if device == "cpu" else _GPU_BATCH_TOKENS
        self._threads = 1 if isinstance(arithmetic, FloatArithmetic) else cores  # torch has threads of its own

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Unit vectors, [texts, `VECTOR_WIDTH`], in float16. Repeated texts are encoded once."""
        vectors = np.zeros((len(texts), VECTOR_WIDTH), np.float16)
        first_use: dict[str, int] = {}
        rows = [first_use.setdefault(text, row) for row, text in enumerate(texts)]
        token_ids = dict(zip(first_use.values(), self._files.token_ids(list(first_use))))
        by_length = np.array(sorted(token_ids, key=lambda row: len(token_ids[row])), int)
        batch_numbers = np.cumsum([len(token_ids[row]) for row in by_length]) // self._batch_tokens
        batches = filter(len, np.split(by_length, np.flatnonzero(np.diff(batch_numbers)) + 1))

        def encode_batch(batch: np.ndarray) -> None:
            vectors[batch] = self._bert.sentence_vectors([token_ids[row] for row in batch])

        with ThreadPoolExecutor(self._threads) as pool:
            list(pool.map(encode_batch, batches))
        return vectors[rows]


class LectureEncoder:
    """Encodes lectures in any language. Each encoder is loaded when a lecture first needs it."""

    def __init__(self, device: str | None = None, cores: int = 1, say: Callable[[str], None] = log.warning) -> None:
        self._device, self._say = device, say
        self._load = cache(lambda name, device: SentenceEncoder(name, device, cores, say))

    def _encode_texts(self, encoder: str, texts: Sequence[str]) -> np.ndarray:
        """If the GPU runs out of memory, the CPU does this and all later work."""
        try:
            return self._load(encoder, self._device).encode(texts)
        except RuntimeError as error:
            import torch

            if not isinstance(error, torch.OutOfMemoryError):
                raise
            self._say(gpu_fallback_warning(error))
        self._device = "cpu"
        self._load.cache_clear()
        return self._load(encoder, "cpu").encode(texts)

    def encode(self, transcript: Transcript, encoder: str | None = None) -> LectureVectors:
        """By the given encoder, or else by the one for the lecture's language."""
        encoder = encoder or encoder_for(transcript)
        texts = [sentence.text for sentence in transcript.sentences]
        vectors = self._encode_texts(encoder, texts) if texts else np.zeros((0, VECTOR_WIDTH), np.float16)
        return LectureVectors(encoder, vectors)
