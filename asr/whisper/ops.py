"""The arithmetic under the model, and its floating-point form for any torch device."""

from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

from asr.whisper.checkpoint import Shape

Layer = dict[str, Tensor]  # "weight" and "bias", and "norm" [gain, shift] where a layer norm comes first


class Ops(Protocol):
    """Holds the key and value caches of up to `rows` windows. Row i of each input belongs to the i-th live window."""

    dtype: torch.dtype
    encoder_batch: int

    def __init__(self, shape: Shape, rows: int, device: torch.device, dtype: torch.dtype) -> None: ...

    @staticmethod
    def prepare(weight: Tensor, dtype: torch.dtype) -> Tensor:
        """A weight matrix in the form that `linear` takes."""

    def linear(self, x: Tensor, layer: Layer, gelu: bool = False, onto: Tensor | None = None) -> Tensor:
        """Apply the layer to x, or to its GELU. The result is added to `onto`, or else lasts until the next call."""

    def weigh(self, first: int, sizes: Tensor) -> None:
        """Say how many of the audio's frames each of the encoder's stands for, in the windows from row `first`."""

    def attend(self, qkv: Tensor) -> Tensor:
        """The encoder's attention."""

    def remember(self, layer: int, first: int, kv: Tensor) -> None:
        """Cache the audio's keys and values for the windows from row `first`."""

    def attend_audio(self, layer: int, q: Tensor) -> Tensor: ...

    def attend_past(self, layer: int, qkv: Tensor, positions: Tensor, span: int) -> Tensor:
        """Cache these tokens, and attend to all up to each one's position. No position reaches `span`."""

    def move(self, source: Tensor, target: Tensor) -> None:
        """Put the windows in the `source` rows in place of those in the `target` rows."""


class FloatOps:
    def __init__(self, shape: Shape, rows: int, device: torch.device, dtype: torch.dtype) -> None:
        self.dtype, self._heads = dtype, shape.heads
        self.encoder_batch = 16 if device.type == "cuda" else 1
        size = shape.decoder_layers, 2, rows, shape.heads
        self._audio = torch.zeros(*size, shape.frames, 64, device=device, dtype=dtype)
        self._past = torch.zeros(*size, shape.positions, 64, device=device, dtype=dtype)
        self._index = torch.arange(max(rows, shape.positions), device=device)

    @staticmethod
    def prepare(weight: Tensor, dtype: torch.dtype) -> Tensor:
        return weight.to(dtype)

    def linear(self, x: Tensor, layer: Layer, gelu: bool = False, onto: Tensor | None = None) -> Tensor:
        if "norm" in layer:
            x = functional.layer_norm(x, x.shape[-1:], layer["norm"][0], layer["norm"][1])
        y = functional.linear(functional.gelu(x) if gelu else x, layer["weight"], layer["bias"])
        return y if onto is None else onto.add_(y)

    def _split(self, x: Tensor) -> Tensor:
        """[rows, time, parts * width] as [parts, rows, heads, time, 64]."""
        return x.unflatten(-1, (-1, self._heads, 64)).permute(2, 0, 3, 1, 4)

    @staticmethod
    def _attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> Tensor:
        if q.shape[2] > 1:
            mixed = functional.scaled_dot_product_attention(q, k, v, mask)
        else:  # the fused kernels are built for many queries
            scores = (q * 0.125) @ k.mT
            mixed = (scores if mask is None else scores.masked_fill(~mask, -torch.inf)).softmax(-1) @ v
        return mixed.transpose(1, 2).flatten(2)

    def weigh(self, first: int, sizes: Tensor) -> None:
        assert sizes.shape[1] == self._audio.shape[-2], "floating-point arithmetic keeps every frame"

    def attend(self, qkv: Tensor) -> Tensor:
        return self._attention(*self._split(qkv))

    def remember(self, layer: int, first: int, kv: Tensor) -> None:
        self._audio[layer, :, first : first + len(kv)] = self._split(kv)

    def attend_audio(self, layer: int, q: Tensor) -> Tensor:
        return self._attention(self._split(q)[0], *self._audio[layer, :, : len(q)])

    def attend_past(self, layer: int, qkv: Tensor, positions: Tensor, span: int) -> Tensor:
        parts, rows = self._split(qkv), self._index[: len(qkv), None]
        for cache, new in zip(self._past[layer], parts[1:]):
            cache[rows, :, positions] = new.transpose(1, 2)
        keys, values = self._past[layer, :, : len(qkv), :, :span]
        return self._attention(parts[0], keys, values, self._index[:span] <= positions[:, None, :, None])

    def move(self, source: Tensor, target: Tensor) -> None:
        for cache in (*self._audio, *self._past):
            cache[:, target] = cache[:, source]
