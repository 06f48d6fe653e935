"""The model's arithmetic in floating point, for any torch device."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from asr.whisper.backends.interface import HEAD_DIM, Backend, Layer, processor_batch
from asr.whisper.checkpoint.dimensions import ModelDimensions

MAX_GPU_BATCH = 128


class FloatBackend(Backend):
    xp = torch
    out_of_memory = torch.OutOfMemoryError

    def __init__(self, device: str, half: bool = True) -> None:
        self.device = device
        self.dtype = torch.float16 if self.on_gpu and half else torch.float32
        self._threads = torch.get_num_threads()

    @contextmanager
    def lane(self) -> Iterator[None]:
        if (index := torch.device(self.device).index) is not None:
            torch.cuda.set_device(index)
        torch.set_num_threads(1)
        try:
            with torch.inference_mode():
                yield
        finally:
            torch.set_num_threads(self._threads)

    def record(self, step: Callable[[], None]) -> Callable[[], None] | None:
        if not self.on_gpu:
            return None
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            step()
        return graph.replay

    def host(self, x: Tensor) -> np.ndarray:
        return x.cpu().numpy()

    def product(self, a: Tensor, b: Tensor) -> Tensor:
        return a @ b.mT

    def softmax(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def prepare(self, weight: np.ndarray) -> Tensor:
        return self.array(weight, self.dtype)

    def batch_size(self, shape: ModelDimensions) -> int:
        if not self.on_gpu:
            return processor_batch(shape, self.dtype.itemsize)
        room = torch.cuda.mem_get_info(self.device)[0] / 2  # the other half is for the encoder
        return max(1, min(MAX_GPU_BATCH, int(room / (1.5 * shape.audio_values * self.dtype.itemsize))))

    def ops(self, shape: ModelDimensions, rows: int, frames: int) -> "FloatOps":
        return FloatOps(self, shape, rows, frames)


class FloatOps:
    def __init__(self, backend: Backend, shape: ModelDimensions, rows: int, frames: int) -> None:
        self._backend, self._heads = backend, shape.heads
        size = shape.decoder_layers, 2, rows, shape.heads
        self._audio = backend.zeros(*size, frames, HEAD_DIM, dtype=backend.dtype)
        self._past = backend.zeros(*size, shape.positions, HEAD_DIM, dtype=backend.dtype)
        self._audio_bias = backend.zeros(rows, 1, 1, frames, dtype=backend.dtype)  # each key's log weight
        self._encoder_bias: Tensor | None = None
        self._index = backend.arange(max(rows, shape.positions))

    def look_up(self, weight: Tensor, tokens: Tensor) -> Tensor:
        return weight[tokens]

    def convolve(self, x: Tensor, layer: Layer, stride: int) -> Tensor:
        width = x.shape[-1]
        runs = functional.pad(x, (0, 0, 1, 1)).flatten(1).unfold(1, 3 * width, stride * width)
        return functional.gelu(self.linear(runs.contiguous(), layer))

    def linear(self, x: Tensor, layer: Layer, gelu: bool = False, onto: Tensor | None = None) -> Tensor:
        if "norm" in layer:
            x = functional.layer_norm(x, x.shape[-1:], layer["norm"][0], layer["norm"][1])
        y = functional.linear(functional.gelu(x) if gelu else x, layer["weight"], layer["bias"])
        return y if onto is None else onto.add_(y)

    def _split(self, x: Tensor) -> Tensor:
        """[rows, time, parts * width] as [parts, rows, heads, time, 64]."""
        return x.unflatten(-1, (-1, self._heads, HEAD_DIM)).permute(2, 0, 3, 1, 4)

    @staticmethod
    def _attention(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None) -> Tensor:
        if q.shape[2] > 1:
            mixed = functional.scaled_dot_product_attention(q, k, v, bias)
        else:  # the fused kernels are built for many queries
            scores = (q * HEAD_DIM**-0.5) @ k.mT
            mixed = (scores if bias is None else scores + bias).softmax(-1) @ v
        return mixed.transpose(1, 2).flatten(2)

    def set_frame_counts(self, first: int, sizes: np.ndarray) -> None:
        weights = self._backend.array(sizes, self._backend.dtype).log()[:, None, None]
        self._encoder_bias = None if (sizes == 1).all() else weights  # the quickest fused kernel takes none
        if (frames := sizes.shape[1]) <= self._audio_bias.shape[-1]:
            self._audio_bias[first : first + len(sizes)] = -torch.inf
            self._audio_bias[first : first + len(sizes), ..., :frames] = weights

    def encoder_attention(self, qkv: Tensor) -> Tensor:
        q, k, v = self._split(qkv)
        return self._attention(q, k, v, self._encoder_bias)

    def cache_cross_kv(self, layer: int, first: int, kv: Tensor) -> None:
        self._audio[layer, :, first : first + len(kv), :, : kv.shape[1]] = self._split(kv)

    def cross_attention(self, layer: int, q: Tensor) -> Tensor:
        keys, values = self._audio[layer, :, : len(q)]
        return self._attention(self._split(q)[0], keys, values, self._audio_bias[: len(q)])

    def self_attention(self, layer: int, qkv: Tensor, positions: Tensor, span: int) -> Tensor:
        parts, rows = self._split(qkv), self._index[: len(qkv), None]
        for cache, new in zip(self._past[layer], parts[1:]):
            cache[rows, :, positions] = new.transpose(1, 2)
        keys, values = self._past[layer, :, : len(qkv), :, :span]
        seen = self._index[:span] <= positions[:, None, :, None]
        return self._attention(parts[0], keys, values, seen.to(qkv.dtype).log())

    def move(self, source: Tensor, target: Tensor) -> None:
        for cache in (*self._audio, *self._past):
            cache[:, target] = cache[:, source]
        self._audio_bias[target] = self._audio_bias[source]

    def clear(self) -> None:
        for cache in (self._audio, self._past, self._audio_bias):
            cache.zero_()
