"""The model's arithmetic on the int8 kernels. Activations stay float32 torch tensors between layers."""

import math

import numpy as np
import torch
from torch import Tensor

from asr.whisper.checkpoint import Shape
from asr.whisper.int8 import kernels
from asr.whisper.int8.tile import BLOCK, PANEL, PANEL_BYTES, best_isa
from asr.whisper.ops import Layer

_NO_NORM = np.zeros((0, 0), np.float32)


def _bytes(*size: int) -> np.ndarray:
    return torch.empty(size, dtype=torch.uint8).numpy()  # torch aligns to cache lines, and numpy doesn't


class Int8Ops:
    encoder_batch = 1

    def __init__(self, shape: Shape, rows: int, device: torch.device, dtype: torch.dtype) -> None:
        isa = best_isa()
        assert isa, "int8 needs AVX2"
        self.dtype, self._isa = dtype, isa
        padded = math.ceil(shape.frames / BLOCK) * BLOCK
        self._head = _bytes(2, padded // PANEL * PANEL_BYTES)
        self._audio = _bytes(shape.decoder_layers, rows, shape.heads, *self._head.shape)  # only used pages take memory
        self._frames, self._bias = np.zeros(rows, int), np.zeros((rows, padded), np.float32)
        self._encoding = 0  # the slot of the window in the encoder
        self._past = torch.empty(shape.decoder_layers, rows, shape.positions, 2 * shape.width).numpy()
        self._slots = np.arange(rows)  # each row's place in the caches, so that moving a window copies nothing
        self._buffers: dict[str, Tensor] = {}
        self._views: dict[tuple[str, tuple[int, ...]], Tensor] = {}

    @staticmethod
    def prepare(weight: Tensor, dtype: torch.dtype) -> Tensor:
        panels = _bytes(len(weight) // PANEL, weight.shape[1] // BLOCK, PANEL_BYTES)
        kernels.pack_weights(weight.float().contiguous().numpy(), panels)
        return torch.from_numpy(panels)

    def _buffer(self, name: str, *size: int) -> Tensor:
        """Reused memory: fresh pages cost more than the arithmetic that fills them."""
        if (name, size) not in self._views:
            if name not in self._buffers or len(self._buffers[name]) < math.prod(size):
                self._buffers[name] = torch.empty(math.prod(size))
                self._views.clear()
            self._views[name, size] = self._buffers[name][: math.prod(size)].view(size)
        return self._views[name, size]

    def linear(self, x: Tensor, layer: Layer, gelu: bool = False, onto: Tensor | None = None) -> Tensor:
        panels, bias = layer["weight"].numpy(), layer["bias"].numpy()
        out = self._buffer("linear", *x.shape[:-1], len(bias)) if onto is None else onto
        norm = layer["norm"].numpy() if "norm" in layer else _NO_NORM
        flat = x.view(-1, x.shape[-1])
        target = out.numpy().reshape(-1, len(bias))
        kernels.linear(
            self._isa, flat.data_ptr(), 4 * flat.stride(0), norm, gelu, panels, bias, target, onto is not None
        )
        return out

    def weigh(self, first: int, sizes: Tensor) -> None:
        slot = self._encoding = self._slots[first]
        self._frames[slot] = sizes.shape[1]
        self._bias[slot] = kernels.MASKED
        self._bias[slot, : sizes.shape[1]] = sizes[0].log2().numpy()

    def attend(self, qkv: Tensor) -> Tensor:
        out = self._buffer("attention", 1, qkv.shape[1], qkv.shape[2] // 3)
        kernels.encoder_attention(self._isa, qkv[0].numpy(), self._head, self._bias[self._encoding], out[0].numpy())
        return out

    def remember(self, layer: int, first: int, kv: Tensor) -> None:
        kernels.pack_memory(kv[0].numpy(), self._audio[layer, self._slots[first]])

    def attend_audio(self, layer: int, q: Tensor) -> Tensor:
        out = self._buffer("attention", *q.shape)
        cache = self._audio[layer], self._frames, self._bias
        kernels.cross_attention(self._isa, q.numpy(), self._slots, *cache, out.numpy())
        return out

    def attend_past(self, layer: int, qkv: Tensor, positions: Tensor, span: int) -> Tensor:
        out = self._buffer("attention", *qkv.shape[:2], qkv.shape[2] // 3)
        kernels.causal_attention(
            qkv.numpy(), positions.contiguous().numpy(), self._slots, self._past[layer], out.numpy()
        )
        return out

    def move(self, source: Tensor, target: Tensor) -> None:
        a, b = source.numpy(), target.numpy()
        self._slots[a], self._slots[b] = self._slots[b], self._slots[a]
