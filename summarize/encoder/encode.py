"""Turning sentences into vectors and signals, on the quickest arithmetic that this machine has."""

import logging
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from asr.device import choose_device, gpu_fallback_warning
from asr.text import join_fragments
from asr.transcript import Transcript
from summarize.arrays import ranges, sentence_positions
from summarize.encoder.bert import AdaptedBert, Arithmetic, Bert
from summarize.encoder.checkpoint import EncoderFiles, encoder_for
from summarize.encoder.floats import FloatArithmetic
from summarize.encoder.passages import search_passages
from summarize.encoder.signals import EncodedLecture
from summarize.models.pretrained import ADAPTERS, MULTILINGUAL_ENCODER
from summarize.models.tables import shipped

log = logging.getLogger("lecsum")
_CPU_BATCH_TOKENS = 512  # few enough for the activations to stay in the second-level cache
_GPU_BATCH_TOKENS = 32_768


def encode_query(name: str, text: str) -> np.ndarray:
    """One text's vector. It uses only numpy, so that a search starts at once."""
    files = EncoderFiles(name, log.warning)
    return Bert(files, FloatArithmetic()).sentence_vectors([files.query_ids(text)])[0]


def choose_arithmetic(device: str, say: Callable[[str], None]) -> Arithmetic:
    from asr.whisper.backends.int8.check import working_isa

    if device == "cpu" and (isa := working_isa(say)):
        from summarize.encoder.int8 import Int8Arithmetic

        return Int8Arithmetic(isa)
    import torch

    return FloatArithmetic(torch, device)


class SentenceEncoder:
    """A loaded encoder with a shipped adapter, for many sentences. `name` is one of `ENCODERS`."""

    def __init__(self, name: str, adapter: str, device: str | None, cores: int, say: Callable[[str], None]) -> None:
        self._files = EncoderFiles(name, say)
        self._files.verify()
        device = choose_device(device, say)
        arithmetic = choose_arithmetic(device, say)
        self._bert = AdaptedBert(self._files, arithmetic, shipped(adapter))
        self._batch_tokens = _CPU_BATCH_TOKENS if device == "cpu" else _GPU_BATCH_TOKENS
        self._threads = 1 if isinstance(arithmetic, FloatArithmetic) else cores  # torch has threads of its own

    def encode(self, texts: Sequence[str]) -> EncodedLecture:
        """Encode a lecture's sentences. Repeated texts are encoded once."""
        numbers: dict[str, int] = {}
        rows = np.array([numbers.setdefault(text, len(numbers)) for text in texts], int)
        pieces = self._files.tokenize(list(numbers))
        lengths = np.array([len(sentence.ids) for sentence in pieces], int)
        starts = np.cumsum(lengths) - lengths
        distinct = EncodedLecture.blank(self._files.name, len(pieces), lengths.sum())
        by_length = np.argsort(lengths, kind="stable")
        batch_numbers = np.cumsum(lengths[by_length]) // self._batch_tokens
        batches = filter(len, np.split(by_length, np.flatnonzero(np.diff(batch_numbers)) + 1))

        def encode_batch(batch: np.ndarray) -> None:
            outputs = self._bert.outputs([pieces[row].ids for row in batch])
            piece_rows = ranges(starts[batch], lengths[batch])
            distinct.vectors[batch], distinct.sentence_signals[batch], distinct.piece_signals[piece_rows] = outputs
            distinct.piece_ends[piece_rows] = np.concat([pieces[row].ends for row in batch])

        with ThreadPoolExecutor(self._threads) as pool:
            list(pool.map(encode_batch, batches))
        piece_rows = ranges(starts[rows], lengths[rows])
        return distinct._replace(
            vectors=distinct.vectors[rows],
            sentence_signals=distinct.sentence_signals[rows],
            piece_signals=distinct.piece_signals[piece_rows],
            piece_ends=distinct.piece_ends[piece_rows] + sentence_positions(texts)[:-1].repeat(lengths[rows]),
        )


class LectureEncoder:
    """Encodes lectures in any language. Each encoder is loaded when a lecture first needs it."""

    def __init__(
        self,
        device: str | None = None,
        cores: int = 1,
        say: Callable[[str], None] = log.warning,
        adapters: Mapping[str, str] = ADAPTERS,
    ) -> None:
        self._device, self._say = device, say
        self._load = cache(lambda name, device: SentenceEncoder(name, adapters[name], device, cores, say))

    def _encode_texts(self, encoder: str, texts: Sequence[str]) -> EncodedLecture:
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

    def encode(self, transcript: Transcript, encoder: str | None = None) -> EncodedLecture:
        """By the given encoder, or else by the one for the lecture's language."""
        encoder = encoder or encoder_for(transcript)
        texts = [sentence.text for sentence in transcript.sentences]
        if not texts:
            return EncodedLecture.blank(encoder, 0, 0)
        encoded = self._encode_texts(encoder, texts)
        if encoder != MULTILINGUAL_ENCODER:
            return encoded
        # Captions, above all in Mandarin, are fragments whose vectors don't add up to their passage's meaning.
        passages = [join_fragments(texts[run]) for run in search_passages(texts)]
        return encoded._replace(passage_vectors=self._encode_texts(encoder, passages).vectors)
