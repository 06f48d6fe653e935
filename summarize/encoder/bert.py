"""BERT's forward pass (Devlin et al. 2019) with mean pooling (Reimers and Gurevych 2019).

Sentences are packed one after another as the rows of one matrix, without padding.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from summarize.arrays import ranges
from summarize.encoder.checkpoint import EncoderFiles
from summarize.encoder.signals import PIECE_SIGNALS, SENTENCE_SIGNALS
from summarize.models.tables import Tables

Activations = Any  # a numpy array or a torch tensor, as the `Arithmetic` chooses
# The outputs of the adapter's head for each token. A sentence's signals are its first token's plus its tokens' mean.
HEAD_WIDTH = 64  # a multiple of the kernels' tile
PIECE_COLUMNS = slice(len(PIECE_SIGNALS))
OPENING_COLUMNS = slice(PIECE_COLUMNS.stop, PIECE_COLUMNS.stop + len(SENTENCE_SIGNALS))
POOLED_COLUMNS = slice(OPENING_COLUMNS.stop, OPENING_COLUMNS.stop + len(SENTENCE_SIGNALS))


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


class EncoderLayer(NamedTuple):
    qkv: Dense
    attention_output: Dense
    attention_norm: Activations
    up: Dense
    down: Dense
    output_norm: Activations


_DENSE_SOURCES = {  # by `EncoderLayer`'s field, the checkpoint's matrices that are stacked in it
    "qkv": ("attention.self.query", "attention.self.key", "attention.self.value"),
    "attention_output": ("attention.output.dense",),
    "up": ("intermediate.dense",),
    "down": ("output.dense",),
}


class BatchOutputs(NamedTuple):
    vectors: np.ndarray  # a row for each sentence
    sentence_signals: np.ndarray
    piece_signals: np.ndarray  # a row for each token


class Bert:
    """An encoder's weights, prepared for one `Arithmetic`. Each layer is read when it is first needed."""

    def __init__(self, files: EncoderFiles, arithmetic: Arithmetic) -> None:
        self._files, self._arithmetic = files, arithmetic
        self._embedding_norm = self._norm("embeddings")
        self._layers: dict[int, EncoderLayer] = {}

    def _norm(self, name: str) -> Activations:
        parts = [self._files.tensor(f"{name}.LayerNorm.{part}") for part in ("weight", "bias")]
        return self._arithmetic.array(np.stack(parts))

    def read_layer(self, number: int, adapter: Tables | None = None) -> EncoderLayer:
        """A pretrained layer, with the adapter's low-rank update added to each of its matrices if one is given."""
        layer, dense = f"encoder.layer.{number}", {}
        for field, sources in _DENSE_SOURCES.items():
            weight, bias = (
                np.concat([self._files.tensor(f"{layer}.{source}.{part}") for source in sources])
                for part in ("weight", "bias")
            )
            if adapter:
                weight += np.matmul(*(adapter[f"{number}.{field}.{factor}"] for factor in "BA"), dtype=np.float32)
            dense[field] = Dense(self._arithmetic.prepare(weight), self._arithmetic.array(bias))
        return EncoderLayer(
            attention_norm=self._norm(f"{layer}.attention.output"), output_norm=self._norm(f"{layer}.output"), **dense
        )

    def layer(self, number: int) -> EncoderLayer:
        if number not in self._layers:
            self._layers[number] = self.read_layer(number)
        return self._layers[number]

    def apply(self, layers: Iterable[EncoderLayer], x: Activations, lengths: np.ndarray) -> Activations:
        """Pass the tokens of sentences with these lengths through layers. x may be overwritten."""
        ops = self._arithmetic
        for layer in layers:
            attended = ops.attention(ops.linear(x, layer.qkv), lengths, self._files.heads)
            x = ops.layer_norm(ops.linear(attended, layer.attention_output, add_to=x), layer.attention_norm)
            x = ops.layer_norm(ops.linear(ops.linear(x, layer.up), layer.down, gelu=True, add_to=x), layer.output_norm)
        return x

    def hidden_states(self, token_ids: Sequence[Sequence[int]], layers: int) -> tuple[Activations, np.ndarray]:
        """The tokens' vectors after so many of the pretrained layers, and the sentences' lengths."""
        ops = self._arithmetic
        lengths = np.array(list(map(len, token_ids)))
        positions = ranges(np.zeros_like(lengths), lengths)
        x = ops.layer_norm(ops.array(self._files.embed(np.concat(token_ids), positions)), self._embedding_norm)
        return self.apply(map(self.layer, range(layers)), x, lengths), lengths

    def _pooled(self, x: Activations, lengths: np.ndarray) -> np.ndarray:
        sums = np.add.reduceat(self._arithmetic.to_numpy(x), np.cumsum(lengths) - lengths)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    def sentence_vectors(self, token_ids: Sequence[Sequence[int]]) -> np.ndarray:
        """For each tokenized sentence, the mean of its tokens' vectors, scaled to unit length."""
        return self._pooled(*self.hidden_states(token_ids, self._files.layers))


class AdaptedBert(Bert):
    """An encoder with an adapter, which branches off after the lower layers and gives the signals."""

    def __init__(self, files: EncoderFiles, arithmetic: Arithmetic, adapter: Tables) -> None:
        super().__init__(files, arithmetic)
        numbers = adapter["layers"].tolist()
        self._branch_layer = numbers[0]
        self._adapted = [self.read_layer(number, adapter) for number in numbers]
        self._upper = list(map(self.layer, range(files.layers)))[self._branch_layer :]
        self._head = Dense(arithmetic.prepare(adapter["head.weight"]), arithmetic.array(adapter["head.bias"]))

    def outputs(self, token_ids: Sequence[Sequence[int]]) -> BatchOutputs:
        ops = self._arithmetic
        x, lengths = self.hidden_states(token_ids, self._branch_layer)
        by_token = ops.to_numpy(ops.linear(self.apply(self._adapted, x + 0, lengths), self._head))  # "+ 0" copies
        starts = np.cumsum(lengths) - lengths
        means = np.add.reduceat(by_token, starts) / lengths[:, None]
        sentence_signals = by_token[starts, OPENING_COLUMNS] + means[:, POOLED_COLUMNS]
        # A sentence's closing token stands for any text past the encoder's limit, so it gets the sentence's mean.
        by_token[starts + lengths - 1] = means
        vectors = self._pooled(self.apply(self._upper, x, lengths), lengths)
        return BatchOutputs(vectors, sentence_signals, by_token[:, PIECE_COLUMNS])
