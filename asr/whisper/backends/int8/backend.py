"""The model's arithmetic on the int8 kernels. Between layers, activations are float32 numpy arrays."""

import math
import mmap
from contextlib import suppress
from typing import Any

import numpy as np

from asr.whisper.backends.int8 import attention, products
from asr.whisper.backends.int8.tile import BLOCK, PANEL, PANEL_BYTES, ZERO_POINT, Isa
from asr.whisper.backends.interface import Backend, Layer, cpu_batch_size
from asr.whisper.checkpoint.dimensions import ModelDimensions


def _mapped_zeros(*size: int, dtype: Any = np.float32) -> np.ndarray:
    """Allocate zeros by an anonymous mmap, so they are aligned to a cache line and untouched pages take no memory."""
    pages = mmap.mmap(-1, math.prod(size) * np.dtype(dtype).itemsize, access=mmap.ACCESS_COPY)
    with suppress(AttributeError, OSError):  # only Linux has transparent huge pages
        pages.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(pages, dtype).reshape(size)


def _float_product(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> np.ndarray:
    """`out = a @ b.T` in float32. BLAS is avoided: it starts threads, and its rounding depends on their number."""
    panels = np.pad(b, ((0, -len(b) % PANEL), (0, 0))).reshape(-1, PANEL, b.shape[1]).mT
    products.float_product(a.ctypes.data, a.strides[0], np.ascontiguousarray(panels), out)
    return out


class Int8Backend(Backend):
    """Runs on numpy and the int8 kernels, compiled for one x86 instruction set."""

    xp = np
    dtype = np.float32
    quantized = True

    def __init__(self, isa: Isa) -> None:
        self._isa = isa

    def zeros(self, *size: int, dtype: Any = None) -> np.ndarray:
        return _mapped_zeros(*size, dtype=dtype or np.float32)

    def to_numpy(self, x: np.ndarray) -> np.ndarray:
        return x

    def product(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(a.reshape(-1, a.shape[-1]))
        columns = b.reshape(b.shape[-2:])
        out = np.empty((len(rows), len(columns) + -len(columns) % PANEL), np.float32)
        return _float_product(rows, columns, out)[:, : len(columns)].reshape(*a.shape[:-1], -1)

    def softmax(self, x: np.ndarray) -> np.ndarray:
        probs = x - x.max(-1, keepdims=True)
        np.exp(probs, out=probs)
        probs /= probs.sum(-1, keepdims=True)
        return probs

    def prepare(self, weight: np.ndarray) -> np.ndarray:
        panels = _mapped_zeros(len(weight) // PANEL, weight.shape[1] // BLOCK, PANEL_BYTES, dtype=np.uint8)
        products.pack_weights(np.ascontiguousarray(weight, np.float32), panels)
        return panels

    def batch_size(self, shape: ModelDimensions) -> int:
        return cpu_batch_size(shape, value_bytes=1)

    def ops(self, shape: ModelDimensions, rows: int, frames: int) -> "Int8Ops":
        return Int8Ops(self._isa, shape, rows, frames)


class Int8Ops:
    """`Ops` on the int8 kernels. The encoder's operations take one window at a time.

    The cross-attention KV cache is quantized, and the self-attention one is float16. Both are indexed by *slot*.
    """

    def __init__(self, isa: Isa, shape: ModelDimensions, rows: int, frames: int) -> None:
        self._isa = isa
        padded_frames = math.ceil(shape.frames / BLOCK) * BLOCK
        self._head_scratch = _mapped_zeros(2, padded_frames // PANEL * PANEL_BYTES, dtype=np.uint8)
        head_bytes = math.ceil(frames / BLOCK) * BLOCK // PANEL * PANEL_BYTES
        self._cross_kv = _mapped_zeros(shape.decoder_layers, rows, shape.heads, 2, head_bytes, dtype=np.uint8)
        self._key_counts = np.zeros(rows, int)  # how many keys each slot has
        self._key_bias = _mapped_zeros(rows, padded_frames)  # log2 of each key's frame count
        self._self_kv = _mapped_zeros(shape.decoder_layers, rows, shape.positions, 2 * shape.width, dtype=np.uint16)
        self._slots = np.arange(rows)  # each row's slot; with this indirection, `move_rows` copies no cache
        self._encoder_slot = 0  # the slot of the window in the encoder
        self._buffers: dict[str, np.ndarray] = {}

    def _buffer(self, name: str, *size: int) -> np.ndarray:
        """The scratch array of this name. It is reused, since page faults cost more than the arithmetic."""
        count = math.prod(size)
        if name not in self._buffers or len(self._buffers[name]) < count:
            self._buffers[name] = _mapped_zeros(count)
        return self._buffers[name][:count].reshape(size)

    def embed(self, weight: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        """Dequantize the tokens' columns of the panel blocks, whose format `tile` describes."""
        panel, column = np.divmod(tokens, PANEL)
        steps = weight.reshape(*weight.shape[:2], -1, PANEL, 4)[panel, :, :, column]  # the last step is the scale
        values = (steps[..., :-1, :] - np.float32(ZERO_POINT)) * steps[..., -1:, :].view(np.float32)
        return values.reshape(*tokens.shape, -1)

    def convolve(self, x: np.ndarray, layer: Layer, stride: int) -> np.ndarray:
        _, frames, width = x.shape
        padded = np.zeros((frames + 2, width), np.float32)
        padded[1:-1] = x[0]
        patches = np.lib.stride_tricks.sliding_window_view(padded.ravel(), 3 * width)[:: stride * width]
        if layer["weight"].dtype == np.uint8:
            out = self._buffer("frames", len(patches), len(layer["bias"]))
            self._quantized_linear(patches, layer, gelu=False, out=out, accumulate=False)
        else:  # the convolution of the spectrogram isn't quantized
            out = _float_product(patches, layer["weight"], self._buffer("linear", len(patches), len(layer["bias"])))
            out += layer["bias"]
        products.gelu_in_place(out)
        return out[None]

    def _quantized_linear(self, x: np.ndarray, layer: Layer, gelu: bool, out: np.ndarray, accumulate: bool) -> None:
        assert x.dtype == np.float32 and x.strides[1] == 4
        norm = layer.get("norm", products.NO_NORM)
        products.linear(
            self._isa, x.ctypes.data, x.strides[0], norm, gelu, layer["weight"], layer["bias"], out, accumulate
        )

    def linear(self, x: np.ndarray, layer: Layer, gelu: bool = False, add_to: np.ndarray | None = None) -> np.ndarray:
        width = len(layer["bias"])
        out = self._buffer("linear", *x.shape[:-1], width) if add_to is None else add_to
        assert out.flags.c_contiguous
        self._quantized_linear(x.reshape(-1, x.shape[-1]), layer, gelu, out.reshape(-1, width), add_to is not None)
        return out

    def set_frame_counts(self, first_row: int, sizes: np.ndarray) -> None:
        slot = self._encoder_slot = self._slots[first_row]
        self._key_counts[slot] = sizes.size
        self._key_bias[slot] = attention.MASKED_SCORE
        self._key_bias[slot, : sizes.size] = np.log2(sizes[0])

    def encoder_attention(self, qkv: np.ndarray) -> np.ndarray:
        out = self._buffer("attention", 1, qkv.shape[1], qkv.shape[2] // 3)
        attention.encoder_attention(self._isa, qkv[0], self._head_scratch, self._key_bias[self._encoder_slot], out[0])
        return out

    def cache_cross_kv(self, layer: int, first_row: int, kv: np.ndarray) -> None:
        attention.pack_cross_kv(kv[0], self._cross_kv[layer, self._slots[first_row]])

    def cross_attention(self, layer: int, q: np.ndarray) -> np.ndarray:
        out = self._buffer("attention", *q.shape)
        attention.cross_attention(
            self._isa, q, self._slots, self._cross_kv[layer], self._key_counts, self._key_bias, out
        )
        return out

    def self_attention(self, layer: int, qkv: np.ndarray, positions: np.ndarray, span: int) -> np.ndarray:
        out = self._buffer("attention", *qkv.shape[:2], qkv.shape[2] // 3)
        attention.self_attention(qkv, np.array(positions, order="C"), self._slots, self._self_kv[layer], out)
        return out

    def move_rows(self, source: np.ndarray, target: np.ndarray) -> None:
        self._slots[source], self._slots[target] = self._slots[target], self._slots[source]

    def clear(self) -> None:
        """Do nothing: these kernels never read cache entries that an earlier window left."""
