"""What the model asks of the arithmetic under it. `floats` and `int8.backend` are the two answers.

The model, the decoder and the alignment use only what numpy arrays and torch tensors have in common, so a processor
with the int8 kernels never imports torch, which would take more memory than the weights of `small`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

import numpy as np

from asr.whisper.checkpoint.dimensions import ModelDimensions

Array = Any  # of the backend's `xp`
Layer = dict[str, Array]  # "weight" and "bias", and "norm" [gain, shift] where a layer norm comes first
HEAD_DIM = 64  # every Whisper has attention heads of this width


class Ops(Protocol):
    """Holds the key and value caches of up to `rows` windows. Row i of each input belongs to the i-th live window."""

    def look_up(self, weight: Array, tokens: Array) -> Array:
        """Rows of a prepared matrix."""

    def convolve(self, x: Array, layer: Layer, stride: int) -> Array:
        """The GELU of the layer applied to every `stride`-th run of three frames of x, padded with zeros."""

    def linear(self, x: Array, layer: Layer, gelu: bool = False, onto: Array | None = None) -> Array:
        """Apply the layer to x, or to its GELU. The result is added to `onto`, or else lasts until the next call."""

    def set_frame_counts(self, first: int, sizes: np.ndarray) -> None:
        """Say how many of the audio's frames each of the encoder's stands for, in the windows from row `first`."""

    def encoder_attention(self, qkv: Array) -> Array:
        """The encoder's attention."""

    def cache_cross_kv(self, layer: int, first: int, kv: Array) -> None:
        """Cache the audio's keys and values for the windows from row `first`."""

    def cross_attention(self, layer: int, q: Array) -> Array:
        """The decoder's attention to what was remembered."""

    def self_attention(self, layer: int, qkv: Array, positions: Array, span: int) -> Array:
        """Cache these tokens, and attend to all up to each one's position. No position reaches `span`."""

    def move(self, source: Array, target: Array) -> None:
        """Put the windows in the `source` rows in place of those in the `target` rows."""

    def clear(self) -> None:
        """Empty the caches. Masking hides a stale value, but not a NaN."""


class Backend(ABC):
    """A device and a number format."""

    xp: Any  # numpy or torch
    dtype: Any  # of activations
    device = "cpu"
    quantized = False  # such weights are slow to prepare, and so are kept on disk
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
        """The settings under which a thread runs a batch."""
        return nullcontext()

    def record(self, step: Callable[[], None]) -> Callable[[], None] | None:
        """A quicker way to repeat a step that has just run, if there is one. Recording runs nothing."""
        return None

    @abstractmethod
    def host(self, x: Array) -> np.ndarray:
        """An array in main memory, where it may be already."""

    @abstractmethod
    def product(self, a: Array, b: Array) -> Array:
        """`a @ b.mT` in floats. Only a GPU is given more than one matrix in b."""

    @abstractmethod
    def softmax(self, x: Array) -> Array:
        """Along the last axis."""

    @abstractmethod
    def prepare(self, weight: np.ndarray) -> Array:
        """A weight matrix in the form that `Ops.linear` takes."""

    @abstractmethod
    def batch_size(self, shape: ModelDimensions) -> int:
        """How many windows one lane should decode together."""

    @abstractmethod
    def ops(self, shape: ModelDimensions, rows: int, frames: int) -> Ops:
        """With caches for so many windows, of up to so many encoded frames."""


def processor_batch(shape: ModelDimensions, value_bytes: int) -> int:
    """Six windows, which fill a tile of the int8 kernels, or fewer if their caches would pass 250 MB a core."""
    return max(2, min(6, 250_000_000 // (shape.audio_values * value_bytes)))
