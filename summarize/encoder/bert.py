"""BERT's forward pass (Devlin et al. 2019) with mean pooling (Reimers and Gurevych 2019).

Sentences are packed one after another as the rows of one matrix, without padding.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from summarize.encoder.checkpoint import EncoderFiles

Activations = Any  # a numpy array or a torch tensor, as the `Arithmetic` chooses


class Dense(NamedTuple):
    weight: Any  # as `Arithmetic.prepare` gives it
    bias: Activations


class Arithmetic(Protocol):
    """The operations that BERT needs. `floats` and `int8` implement them."""

    def array(self, values: np.ndarray) -> Activations: ...

    def to_numpy(self, x: Activations) -> np.ndarray: ...

    def prepare(self, weight: np.ndarray) -> Any:
        """Convert a weight matrix, [outputs, inputs], for `linear`."""

    def linear(self, x: Activations, layer: Dense, gelu: bool = False, add_to: Activations = None) -> Activations:
        """Apply the layer to x, or to its GELU, and add the result to `add_to` if that is given."""

    def layer_norm(self, x: Activations, norm: Activations) -> Activations:
        """`norm` is [gain, bias]. x may be overwritten."""

    def attention(self, qkv: Activations, lengths: np.ndarray, heads: int) -> Activations:
        """Self-attention within each of the sentences, which have these lengths."""


class _EncoderLayer(NamedTuple):
    qkv: Dense
    attention_output: Dense
    attention_norm: Activations
    up: Dense
    down: Dense
    output_norm: Activations


class Bert:
    """An encoder's weights, prepared for one `Arithmetic`."""

    def __init__(self, files: EncoderFiles, arithmetic: Arithmetic) -> None:
        self._files, self._arithmetic = files, arithmetic

        def dense(*names: str) -> Dense:
            weight, bias = (np.concat([files.tensor(f"{n}.{part}") for n in names]) for part in ("weight", "bias"))
            return Dense(arithmetic.prepare(weight), arithmetic.array(bias))

        def norm(name: str) -> Activations:
            return arithmetic.array(np.stack([files.tensor(f"{name}.LayerNorm.{part}") for part in ("weight", "bias")]))

        self._embedding_norm = norm("embeddings")
        self._layers = [
            _EncoderLayer(
                qkv=dense(*(f"{layer}.attention.self.{name}" for name in ("query", "key", "value"))),
                attention_output=dense(f"{layer}.attention.output.dense"),
                attention_norm=norm(f"{layer}.attention.output"),
                up=dense(f"{layer}.intermediate.dense"),
                down=dense(f"{layer}.output.dense"),
                output_norm=norm(f"{layer}.output"),
            )
            for layer in (f"encoder.layer.{i}" for i in range(files.layers))
        ]

    def sentence_vectors(self, token_ids: Sequence[Sequence[int]]) -> np.ndarray:
        """For each tokenized sentence, the mean of its tokens' vectors, scaled to unit length."""
        ops = self._arithmetic
        lengths = np.array(list(map(len, token_ids)))
        starts = np.cumsum(lengths) - lengths
        positions = np.arange(lengths.sum()) - np.repeat(starts, lengths)
        x = ops.layer_norm(ops.array(self._files.embed(np.concat(token_ids), positions)), self._embedding_norm)
        for layer in self._layers:
            attended = ops.attention(ops.linear(x, layer.qkv), lengths, self._files.heads)
            x = ops.layer_norm(ops.linear(attended, layer.attention_output, add_to=x), layer.attention_norm)
            x = ops.layer_norm(ops.linear(ops.linear(x, layer.up), layer.down, gelu=True, add_to=x), layer.output_norm)
        sums = np.add.reduceat(ops.to_numpy(x), starts)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)
