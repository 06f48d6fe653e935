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


def _panels(*leading: int, columns: int, depth: int) -> np.ndarray:
    return torch.empty(*leading, columns // PANEL, depth // BLOCK, PANEL_BYTES, dtype=torch.uint8).numpy()


class Int8Ops:
    encoder_batch = 1

    def __init__(self, shape: Shape, rows: int, device: torch.device, dtype: torch.dtype) -> None:
        self.dtype, self._isa, self._frames = dtype, best_isa(), shape.frames
        padded, size = math.ceil(shape.frames / BLOCK) * BLOCK, (shape.decoder_layers, rows, shape.heads)
        self._keys, self._values = _panels(*size, columns=padded, depth=64), _panels(*size, columns=64, depth=padded)
        self._head = _panels(columns=padded, depth=64), _panels(columns=64, depth=padded)
        self._past = torch.empty(shape.decoder_layers, rows, shape.positions, 2 * shape.width).numpy()
        self._slots = np.arange(rows)  # each row's place in the caches, so that moving a window copies nothing
        self._buffers: dict[str, Tensor] = {}
        self._views: dict[tuple[str, tuple[int, ...]], Tensor] = {}

    @staticmethod
    def prepare(weight: Tensor, dtype: torch.dtype) -> Tensor:
        panels = _panels(columns=len(weight), depth=weight.shape[1])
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
        kernels.linear(self._isa, flat.data_ptr(), 4 * flat.stride(0), norm, gelu, panels, bias, target, onto is not None)
        return out

    def attend(self, qkv: Tensor) -> Tensor:
        out = self._buffer("attention", 1, qkv.shape[1], qkv.shape[2] // 3)
        kernels.encoder_attention(self._isa, qkv[0].numpy(), *self._head, out[0].numpy())
        return out

    def remember(self, layer: int, first: int, kv: Tensor) -> None:
        slot = self._slots[first]
        kernels.pack_memory(kv[0].numpy(), self._keys[layer, slot], self._values[layer, slot])

    def attend_audio(self, layer: int, q: Tensor) -> Tensor:
        out = self._buffer("attention", *q.shape)
        cache = self._keys[layer], self._values[layer]
        kernels.cross_attention(self._isa, q.numpy(), self._slots, *cache, self._frames, out.numpy())
        return out

    def attend_past(self, layer: int, qkv: Tensor, positions: Tensor, span: int) -> Tensor:
        out = self._buffer("attention", *qkv.shape[:2], qkv.shape[2] // 3)
        kernels.causal_attention(qkv.numpy(), positions.contiguous().numpy(), self._slots, self._past[layer], out.numpy())
        return out

    def move(self, source: Tensor, target: Tensor) -> None:
        a, b = source.numpy(), target.numpy()
        self._slots[a], self._slots[b] = self._slots[b], self._slots[a]
