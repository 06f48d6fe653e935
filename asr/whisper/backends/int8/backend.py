"""The model's arithmetic on the int8 kernels. Between layers, activations are float32 numpy arrays."""

import math
import mmap
from contextlib import suppress
from typing import Any

import numpy as np

from asr.whisper.backends.int8 import attention, products
from asr.whisper.backends.int8.tile import BLOCK, OFFSET, PANEL, PANEL_BYTES, Isa
from asr.whisper.backends.interface import Backend, Layer, processor_batch
from asr.whisper.checkpoint.dimensions import ModelDimensions

_NO_NORM = np.zeros((0, 0), np.float32)


def _pages(*size: int, dtype: Any = np.float32) -> np.ndarray:
    """Zeros that start on a cache line, and take memory only where they are used."""
    pages = mmap.mmap(-1, math.prod(size) * np.dtype(dtype).itemsize, access=mmap.ACCESS_COPY)
    with suppress(AttributeError, OSError):  # only Linux has them
        pages.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(pages, dtype).reshape(size)


def _float_product(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> np.ndarray:
    """`a @ b.T`. BLAS would start threads of its own, and its sums would depend on how many."""
    panels = np.pad(b, ((0, -len(b) % PANEL), (0, 0))).reshape(-1, PANEL, b.shape[1]).mT
    products.float_product(a.ctypes.data, a.strides[0], np.ascontiguousarray(panels), out)
    return out


class Int8Backend(Backend):
    xp = np
    dtype = np.float32
    quantized = True

    def __init__(self, isa: Isa) -> None:
        self._isa = isa

    def zeros(self, *size: int, dtype: Any = None) -> np.ndarray:
        return _pages(*size, dtype=dtype or np.float32)

    def host(self, x: np.ndarray) -> np.ndarray:
        return x

    def product(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(a.reshape(-1, a.shape[-1]))
        columns = b.reshape(b.shape[-2:])
        out = np.empty((len(rows), len(columns) + -len(columns) % PANEL), np.float32)
        return _float_product(rows, columns, out)[:, : len(columns)].reshape(*a.shape[:-1], -1)

    def softmax(self, x: np.ndarray) -> np.ndarray:
        powers = x - x.max(-1, keepdims=True)
        np.exp(powers, out=powers)
        powers /= powers.sum(-1, keepdims=True)
        return powers

    def prepare(self, weight: np.ndarray) -> np.ndarray:
        panels = _pages(len(weight) // PANEL, weight.shape[1] // BLOCK, PANEL_BYTES, dtype=np.uint8)
        products.pack_weights(np.ascontiguousarray(weight, np.float32), panels)
        return panels

    def batch_size(self, shape: ModelDimensions) -> int:
        return processor_batch(shape, 1)

    def ops(self, shape: ModelDimensions, rows: int, frames: int) -> "Int8Ops":
        return Int8Ops(self._isa, shape, rows, frames)


class Int8Ops:
    """The encoder's operations take one window at a time."""

    def __init__(self, isa: Isa, shape: ModelDimensions, rows: int, frames: int) -> None:
        self._isa = isa
        padded = math.ceil(shape.frames / BLOCK) * BLOCK
        self._head = _pages(2, padded // PANEL * PANEL_BYTES, dtype=np.uint8)
        kept = math.ceil(frames / BLOCK) * BLOCK // PANEL * PANEL_BYTES
        self._audio = _pages(shape.decoder_layers, rows, shape.heads, 2, kept, dtype=np.uint8)
        self._frames = np.zeros(rows, int)
        self._bias = _pages(rows, padded)
        self._past = _pages(shape.decoder_layers, rows, shape.positions, 2 * shape.width, dtype=np.uint16)
        self._slots = np.arange(rows)  # each row's place in the caches, so that moving a window copies nothing
        self._encoding = 0  # the slot of the window in the encoder
        self._buffers: dict[str, np.ndarray] = {}

    def _buffer(self, name: str, *size: int) -> np.ndarray:
        """Reused memory: fresh pages cost more than the arithmetic that fills them."""
        count = math.prod(size)
        if name not in self._buffers or len(self._buffers[name]) < count:
            self._buffers[name] = _pages(count)
        return self._buffers[name][:count].reshape(size)

    def look_up(self, weight: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        panel, column = np.divmod(tokens, PANEL)
        steps = weight.reshape(*weight.shape[:2], -1, PANEL, 4)[panel, :, :, column]  # the last step is the scale
        values = (steps[..., :-1, :] - np.float32(OFFSET)) * steps[..., -1:, :].view(np.float32)
        return values.reshape(*tokens.shape, -1)

    def convolve(self, x: np.ndarray, layer: Layer, stride: int) -> np.ndarray:
        _, frames, width = x.shape
        padded = np.zeros((frames + 2, width), np.float32)
        padded[1:-1] = x[0]
        runs = np.lib.stride_tricks.sliding_window_view(padded.ravel(), 3 * width)[:: stride * width]
        if layer["weight"].dtype == np.uint8:
            out = self._apply(runs, layer, False, self._buffer("frames", len(runs), len(layer["bias"])), False)
        else:
            out = _float_product(runs, layer["weight"], self._buffer("linear", len(runs), len(layer["bias"])))
            out += layer["bias"]
        products.gelu_in_place(out)
        return out[None]

    def _apply(self, x: np.ndarray, layer: Layer, gelu: bool, out: np.ndarray, onto: bool) -> np.ndarray:
        assert x.dtype == np.float32 and x.strides[1] == 4
        norm = layer.get("norm", _NO_NORM)
        products.linear(self._isa, x.ctypes.data, x.strides[0], norm, gelu, layer["weight"], layer["bias"], out, onto)
        return out

    def linear(self, x: np.ndarray, layer: Layer, gelu: bool = False, onto: np.ndarray | None = None) -> np.ndarray:
        width = len(layer["bias"])
        out = self._buffer("linear", *x.shape[:-1], width) if onto is None else onto
        assert out.flags.c_contiguous
        self._apply(x.reshape(-1, x.shape[-1]), layer, gelu, out.reshape(-1, width), onto is not None)
        return out

    def set_frame_counts(self, first: int, sizes: np.ndarray) -> None:
        slot = self._encoding = self._slots[first]
        self._frames[slot] = sizes.size
        self._bias[slot] = attention.MASKED
        self._bias[slot, : sizes.size] = np.log2(sizes[0])

    def encoder_attention(self, qkv: np.ndarray) -> np.ndarray:
        out = self._buffer("attention", 1, qkv.shape[1], qkv.shape[2] // 3)
        attention.encoder_attention(self._isa, qkv[0], self._head, self._bias[self._encoding], out[0])
        return out

    def cache_cross_kv(self, layer: int, first: int, kv: np.ndarray) -> None:
        attention.pack_memory(kv[0], self._audio[layer, self._slots[first]])

    def cross_attention(self, layer: int, q: np.ndarray) -> np.ndarray:
        out = self._buffer("attention", *q.shape)
        attention.cross_attention(self._isa, q, self._slots, self._audio[layer], self._frames, self._bias, out)
        return out

    def self_attention(self, layer: int, qkv: np.ndarray, positions: np.ndarray, span: int) -> np.ndarray:
        out = self._buffer("attention", *qkv.shape[:2], qkv.shape[2] // 3)
        attention.causal_attention(qkv, np.array(positions, order="C"), self._slots, self._past[layer], out)
        return out

    def move(self, source: np.ndarray, target: np.ndarray) -> None:
        self._slots[source], self._slots[target] = self._slots[target], self._slots[source]

    def clear(self) -> None:
        """These kernels read only what the window itself wrote."""
