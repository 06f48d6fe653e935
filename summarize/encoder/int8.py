"""The encoder's arithmetic on the Whisper engine's int8 kernels, with attention in float32."""

import numpy as np

from asr.whisper.backends.int8 import products
from asr.whisper.backends.int8 import vector as v
from asr.whisper.backends.int8.backend import Int8Backend
from asr.whisper.backends.int8.products import address_of, f32, kernel
from asr.whisper.backends.int8.tile import Isa
from summarize.encoder.bert import Dense
from summarize.encoder.checkpoint import MAX_SENTENCE_TOKENS

_BERT_HEAD_DIM = 2 * v.LANES  # both encoders' heads are two vectors wide
_LOG2_SCORE_SCALE = f32(np.log2(np.e) / np.sqrt(_BERT_HEAD_DIM))


@kernel
def _normalize_rows(x: np.ndarray, norm: np.ndarray) -> None:
    for row in range(len(x)):
        products.layer_norm(address_of(x[row]), norm, address_of(x[row]))


@kernel
def _attend_within_sentences(qkv: np.ndarray, lengths: np.ndarray, out: np.ndarray) -> None:
    width = out.shape[1]
    keys = np.zeros((_BERT_HEAD_DIM, MAX_SENTENCE_TOKENS), f32)  # transposed, so that one vector scores 16 keys
    scores = np.empty(MAX_SENTENCE_TOKENS, f32)
    first = 0
    for length in lengths:
        padded = -(-length // v.LANES) * v.LANES
        for head in range(0, width, _BERT_HEAD_DIM):
            for token in range(length):
                for d in range(_BERT_HEAD_DIM):
                    keys[d, token] = qkv[first + token, width + head + d] * _LOG2_SCORE_SCALE
            for row in range(first, first + length):
                for token in range(0, padded, v.LANES):
                    even = odd = v.splat(f32(0))  # two sums, so that neither waits for the other
                    for d in range(0, _BERT_HEAD_DIM, 2):
                        column = address_of(keys) + 4 * (d * MAX_SENTENCE_TOKENS + token)
                        even = even + v.splat(qkv[row, head + d]) * v.load(column)
                        odd = odd + v.splat(qkv[row, head + d + 1]) * v.load(column + 4 * MAX_SENTENCE_TOKENS)
                    v.store(address_of(scores) + 4 * token, even + odd)
                highest = scores[0]
                for token in range(1, length):
                    highest = max(highest, scores[token])
                for token in range(length, padded):
                    scores[token] = highest  # unused, but it must not overflow
                for address in range(address_of(scores), address_of(scores) + 4 * padded, 4 * v.LANES):
                    v.store(address, v.exp2(v.load(address) - v.splat(highest)))
                total = low = high = v.splat(f32(0))
                for token in range(length):
                    weight = v.splat(scores[token])
                    value = address_of(qkv) + 4 * ((first + token) * 3 * width + 2 * width + head)
                    total = total + weight
                    low = low + weight * v.load(value)
                    high = high + weight * v.load(value + 4 * v.LANES)
                result = address_of(out) + 4 * (row * width + head)
                v.store(result, low / total)
                v.store(result + 4 * v.LANES, high / total)
        first += length
    v.keep_alive(keys)
    v.keep_alive(scores)


class Int8Arithmetic:
    """Each row is quantized alone, so a sentence's vector doesn't depend on the others in its batch."""

    def __init__(self, isa: Isa) -> None:
        self._isa = isa

    def array(self, values: np.ndarray) -> np.ndarray:
        return values

    def to_numpy(self, x: np.ndarray) -> np.ndarray:
        return x

    def prepare(self, weight: np.ndarray) -> np.ndarray:
        return Int8Backend(self._isa).prepare(weight)

    def linear(self, x: np.ndarray, layer: Dense, gelu: bool = False, add_to: np.ndarray | None = None) -> np.ndarray:
        out = np.empty((len(x), len(layer.bias)), f32) if add_to is None else add_to
        products.linear(self._isa, x.ctypes.data, x.strides[0], products.NO_NORM, gelu, *layer, out, add_to is not None)
        return out

    def layer_norm(self, x: np.ndarray, norm: np.ndarray) -> np.ndarray:
        _normalize_rows(x, norm)
        return x

    def attention(self, qkv: np.ndarray, lengths: np.ndarray, heads: int) -> np.ndarray:
        out = np.empty((len(qkv), qkv.shape[1] // 3), f32)
        assert out.shape[1] == heads * _BERT_HEAD_DIM and lengths.max() <= MAX_SENTENCE_TOKENS
        _attend_within_sentences(qkv, lengths, out)
        return out
