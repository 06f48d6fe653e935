"""The operations that the model needs from a backend. `floats` and `int8.backend` implement them.

The model, the decoder and the alignment use only what numpy arrays and torch tensors have in common, so a process
that uses the int8 kernels never imports torch, which would take more memory than the weights of `small`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

import numpy as np

from asr.whisper.checkpoint.dimensions import ModelDimensions

Array = Any  # a numpy array or a torch tensor, according to the backend's `xp`
Layer = dict[str, Array]  # "weight" and "bias", and "norm" [gain, bias] where a layer norm comes first
HEAD_DIM = 64  # every Whisper has attention heads of this width
_MIN_CPU_BATCH, _MAX_CPU_BATCH = 2, 6  # windows; six fill a tile of the int8 kernels
_MAX_LANE_CACHE_BYTES = 250_000_000  # for the cross-attention KV caches of one core's batch


class Ops(Protocol):
    """The layer operations, with KV caches for a batch. In the decoder, row i of an input uses row i of the caches."""

    def embed(self, weight: Array, tokens: Array) -> Array:
        """Look up the tokens' rows in a matrix from `Backend.prepare`."""

    def convolve(self, x: Array, layer: Layer, stride: int) -> Array:
        """Convolve x over time with a kernel of three frames and zero padding, then apply GELU."""

    def linear(self, x: Array, layer: Layer, gelu: bool = False, add_to: Array | None = None) -> Array:
        """Apply a linear layer to x, after the layer's norm if it has one, or after GELU if `gelu`.

        With `add_to`, the result is added to that array in place. Otherwise the next call may overwrite the result.
        """

    def set_frame_counts(self, first_row: int, sizes: np.ndarray) -> None:
        """Set how many original frames each encoder frame stands for, [windows, frames], starting at `first_row`."""

    def encoder_attention(self, qkv: Array) -> Array:
        """The encoder's self-attention, with each key weighted by its frame count."""

    def cache_cross_kv(self, layer: int, first_row: int, kv: Array) -> None:
        """Cache one decoder layer's cross-attention keys and values, starting at row `first_row`."""

    def cross_attention(self, layer: int, q: Array) -> Array:
        """The decoder's attention to the keys and values from `cache_cross_kv`."""

    def self_attention(self, layer: int, qkv: Array, positions: Array, span: int) -> Array:
        """Cache these tokens' keys and values at `positions`, all below `span`, and compute causal self-attention."""

    def move_rows(self, source: Array, target: Array) -> None:
        """Move the caches of the `source` rows to the `target` rows."""

    def clear(self) -> None:
        """Reset the caches after a result that isn't finite. Attention masks hide stale values, but not NaNs."""


class Backend(ABC):
    """A device and a number format."""

    xp: Any  # numpy or torch
    dtype: Any  # of activations
    device = "cpu"
    quantized = False  # quantized weights are slow to prepare, so they are cached on disk
    out_of_memory: type[Exception] = MemoryError

    @property
    def on_gpu(self) -> bool:
        return self.device != "cpu"

    def array(self, values: Any, dtype: Any = None) -> Array:
        return self.xp.asarray(values, dtype=dtype, device=self.device)

    def zeros(self, *size: int, dtype: Any = None) -> Array:
        return self.xp.zeros(size, dtype=dtype or self.xp.float32, device=self.device)

    def arange(self, count: int) -> Array:
        return self.xp.arange(count, device=self.device)

    def lane(self) -> AbstractContextManager[Any]:
        """A context manager with the settings that an engine's worker thread needs while it runs a batch."""
        return nullcontext()

    def capture(self, step: Callable[[], None]) -> Callable[[], None] | None:
        """Capture a step that has just run, as a CUDA graph, without running it again.

        Returns a function that replays it faster, or None if the backend has no way to.
        """
        return None

    @abstractmethod
    def to_numpy(self, x: Array) -> np.ndarray:
        """x as a numpy array in main memory. It isn't copied if it is there already."""

    @abstractmethod
    def product(self, a: Array, b: Array) -> Array:
        """`a @ b.mT` in floating point. Only GPU backends need to handle a batch of several matrices in b."""

    @abstractmethod
    def softmax(self, x: Array) -> Array:
        """The softmax along the last axis."""

    @abstractmethod
    def prepare(self, weight: np.ndarray) -> Array:
        """Convert a weight matrix to the format that `Ops.linear` takes."""

    @abstractmethod
    def batch_size(self, shape: ModelDimensions) -> int:
        """How many windows one lane should decode together."""

    @abstractmethod
    def ops(self, shape: ModelDimensions, rows: int, frames: int) -> Ops:
        """Create the operations, with KV caches for `rows` windows of up to `frames` encoder frames each."""


def cpu_batch_size(shape: ModelDimensions, value_bytes: int) -> int:
    """How many windows one core decodes together, if each number in the KV cache takes `value_bytes`."""
    windows_that_fit = _MAX_LANE_CACHE_BYTES // (shape.cross_kv_size * value_bytes)
    return max(_MIN_CPU_BATCH, min(_MAX_CPU_BATCH, windows_that_fit))
