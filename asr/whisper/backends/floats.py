"""The model's arithmetic in floating point, for any torch device."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from asr.threads import limit_torch_threads
from asr.whisper.backends.interface import HEAD_DIM, Backend, Layer, cpu_batch_size
from asr.whisper.checkpoint.dimensions import ModelDimensions

MAX_GPU_BATCH = 128


class FloatBackend(Backend):
    """Runs on torch: in float16 on a GPU unless `half` is false, and in float32 on a CPU."""

    xp = torch
    out_of_memory = torch.OutOfMemoryError

    def __init__(self, device: str, half: bool = True) -> None:
        self.device = device
        self.dtype = torch.float16 if self.on_gpu and half else torch.float32

    @contextmanager
    def lane(self) -> Iterator[None]:
        if (index := torch.device(self.device).index) is not None:
            torch.cuda.set_device(index)
        with limit_torch_threads(1), torch.inference_mode():
            yield

    def capture(self, step: Callable[[], None]) -> Callable[[], None] | None:
        if not self.on_gpu:
            return None
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            step()
        return graph.replay

    def to_numpy(self, x: Tensor) -> np.ndarray:
        return x.cpu().numpy()

    def product(self, a: Tensor, b: Tensor) -> Tensor:
        return a @ b.mT

    def softmax(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def prepare(self, weight: np.ndarray) -> Tensor:
        return self.array(weight, self.dtype)

    def batch_size(self, shape: ModelDimensions) -> int:
        if not self.on_gpu:
            return cpu_batch_size(shape, self.dtype.itemsize)
        budget_bytes = torch.cuda.mem_get_info(self.device)[0] / 2  # the other half is for the encoder
        window_bytes = 1.5 * shape.cross_kv_size * self.dtype.itemsize  # with a margin for the decoder's other arrays
        return max(1, min(MAX_GPU_BATCH, int(budget_bytes / window_bytes)))

    def ops(self, shape: ModelDimensions, rows: int, frames: int) -> "FloatOps":
        return FloatOps(self, shape, rows, frames)


class FloatOps:
    """`Ops` on torch tensors. The KV caches are [layers, 2 (keys and values), rows, heads, time, 64]."""

    def __init__(self, backend: Backend, shape: ModelDimensions, rows: int, frames: int) -> None:
        self._backend = backend
        self._heads = shape.heads
        size = shape.decoder_layers, 2, rows, shape.heads
        self._cross_kv = backend.zeros(*size, frames, HEAD_DIM, dtype=backend.dtype)
        self._self_kv = backend.zeros(*size, shape.positions, HEAD_DIM, dtype=backend.dtype)
        self._cross_bias = backend.zeros(rows, 1, 1, frames, dtype=backend.dtype)  # the log of each key's frame count
        self._encoder_bias: Tensor | None = None
        self._index = backend.arange(max(rows, shape.positions))

    def embed(self, weight: Tensor, tokens: Tensor) -> Tensor:
        return weight[tokens]

    def convolve(self, x: Tensor, layer: Layer, stride: int) -> Tensor:
        width = x.shape[-1]
        patches = functional.pad(x, (0, 0, 1, 1)).flatten(1).unfold(1, 3 * width, stride * width)
        return functional.gelu(self.linear(patches.contiguous(), layer))

    def linear(self, x: Tensor, layer: Layer, gelu: bool = False, add_to: Tensor | None = None) -> Tensor:
        if "norm" in layer:
            x = functional.layer_norm(x, x.shape[-1:], layer["norm"][0], layer["norm"][1])
        y = functional.linear(functional.gelu(x) if gelu else x, layer["weight"], layer["bias"])
        return y if add_to is None else add_to.add_(y)

    def _split_heads(self, x: Tensor) -> Tensor:
        """View [rows, time, parts * width] as [parts, rows, heads, time, 64]. The parts are q, k or v."""
        return x.unflatten(-1, (-1, self._heads, HEAD_DIM)).permute(2, 0, 3, 1, 4)

    @staticmethod
    def _attention(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None) -> Tensor:
        """Scaled dot-product attention with `bias` added to the scores. Returns [rows, time, width]."""
        if q.shape[2] > 1:
            attended = functional.scaled_dot_product_attention(q, k, v, bias)
        else:  # the fused kernels are optimized for many queries, not for one
            scores = (q * HEAD_DIM**-0.5) @ k.mT
            attended = (scores if bias is None else scores + bias).softmax(-1) @ v
        return attended.transpose(1, 2).flatten(2)

    def set_frame_counts(self, first_row: int, sizes: np.ndarray) -> None:
        log_sizes = self._backend.array(sizes, self._backend.dtype).log()[:, None, None]
        self._encoder_bias = None if (sizes == 1).all() else log_sizes  # the fastest fused kernel takes no bias
        if (frames := sizes.shape[1]) <= self._cross_bias.shape[-1]:  # false for frames that are yet to be merged
            self._cross_bias[first_row : first_row + len(sizes)] = -torch.inf
            self._cross_bias[first_row : first_row + len(sizes), ..., :frames] = log_sizes

    def encoder_attention(self, qkv: Tensor) -> Tensor:
        q, k, v = self._split_heads(qkv)
        return self._attention(q, k, v, self._encoder_bias)

    def cache_cross_kv(self, layer: int, first_row: int, kv: Tensor) -> None:
        self._cross_kv[layer, :, first_row : first_row + len(kv), :, : kv.shape[1]] = self._split_heads(kv)

    def cross_attention(self, layer: int, q: Tensor) -> Tensor:
        keys, values = self._cross_kv[layer, :, : len(q)]
        return self._attention(self._split_heads(q)[0], keys, values, self._cross_bias[: len(q)])

    def self_attention(self, layer: int, qkv: Tensor, positions: Tensor, span: int) -> Tensor:
        parts = self._split_heads(qkv)
        rows = self._index[: len(qkv), None]
        for cache, new in zip(self._self_kv[layer], parts[1:]):
            cache[rows, :, positions] = new.transpose(1, 2)
        keys, values = self._self_kv[layer, :, : len(qkv), :, :span]
        causal_mask = self._index[:span] <= positions[:, None, :, None]
        return self._attention(parts[0], keys, values, causal_mask.to(qkv.dtype).log())

    def move_rows(self, source: Tensor, target: Tensor) -> None:
        for cache in (*self._cross_kv, *self._self_kv):
            cache[:, target] = cache[:, source]
        self._cross_bias[target] = self._cross_bias[source]

    def clear(self) -> None:
        for cache in (self._cross_kv, self._self_kv, self._cross_bias):
            cache.zero_()
