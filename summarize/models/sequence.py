"""A small convolutional network that reads a lecture's rows, such as its sentences, in order.

A row has named features, cue words and a sentence vector. The network scores each row and, if asked, each span of rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from summarize.models.features import CUE_BUCKETS, CueWords, Features, standardized
from summarize.models.pretrained import ENCODERS, VECTOR_WIDTH
from summarize.models.tables import Tables

MAX_SPAN_ROWS = 10
_HIDDEN_WIDTH, _SPAN_WIDTH, _CUE_WIDTH, _PROJECTED_WIDTH = 64, 32, 8, 24
_DILATIONS = (1, 2, 4, 8)  # so a row sees 15 on each side
_INPUT_DROPOUT, _LAYER_DROPOUT = 0.7, 0.15


class LectureRows(NamedTuple):
    """The network's input for one lecture."""

    features: Features
    cues: CueWords
    vectors: np.ndarray  # [rows, VECTOR_WIDTH]
    encoder: str  # that made the vectors
    words: np.ndarray  # in each row


class RowTensors(NamedTuple):
    """`LectureRows`, standardized for one model."""

    features: Tensor
    cue_buckets: Tensor
    cue_offsets: Tensor
    cue_weights: Tensor
    vectors: Tensor
    encoder: int
    span_words: Tensor  # [rows, MAX_SPAN_ROWS]

    @classmethod
    def of(cls, model: Tables, rows: LectureRows) -> "RowTensors":
        cues = rows.cues
        arrays = (
            standardized(model, rows.features).astype(np.float32),
            cues.bucket,
            cues.row.searchsorted(np.arange(len(rows.words))),
            (np.bincount(cues.row)[cues.row] ** -0.5).astype(np.float32),
            rows.vectors.astype(np.float16),
        )
        span_words = torch.from_numpy(span_sums(rows.words).astype(np.float32))
        return cls._make((*map(torch.from_numpy, arrays), ENCODERS.index(rows.encoder), span_words))


def span_sums(values: np.ndarray) -> np.ndarray:
    """[i, k]: the sum of the values of rows i to i + k, or to the last row."""
    return np.lib.stride_tricks.sliding_window_view(np.pad(values, (0, MAX_SPAN_ROWS - 1)), MAX_SPAN_ROWS).cumsum(1)


class SequenceNetwork(nn.Module):
    def __init__(self, features: int, row_outputs: int, span_outputs: int) -> None:
        super().__init__()
        self.cues = nn.Parameter(torch.zeros(CUE_BUCKETS, _CUE_WIDTH))
        self.projections = nn.Parameter(torch.randn(len(ENCODERS), VECTOR_WIDTH, _PROJECTED_WIDTH) * 0.2)
        self.input = nn.Linear(features + _CUE_WIDTH + _PROJECTED_WIDTH, _HIDDEN_WIDTH)
        self.convolutions = nn.ModuleList(nn.Linear(3 * _HIDDEN_WIDTH, _HIDDEN_WIDTH) for _ in _DILATIONS)
        self.rows = nn.Linear(_HIDDEN_WIDTH, row_outputs)
        if span_outputs:
            self.span_parts = nn.Linear(_HIDDEN_WIDTH, 3 * _SPAN_WIDTH)  # as a span's first, last and inner row
            self.span_sizes = nn.Linear(3, _SPAN_WIDTH)
            self.spans = nn.Linear(_SPAN_WIDTH, span_outputs)

    def forward(self, lecture: RowTensors) -> tuple[Tensor, Tensor | None]:
        """Log odds for the rows, [rows, outputs], and for the spans from row i to i + k, [i, k, outputs]."""

        def dropout(x: Tensor, rate: float) -> Tensor:
            return functional.dropout(x, rate, self.training)

        cue_weights = dropout(lecture.cue_weights, _INPUT_DROPOUT)
        cues = functional.embedding_bag(
            lecture.cue_buckets, self.cues, lecture.cue_offsets, mode="sum", per_sample_weights=cue_weights
        )
        vectors = lecture.vectors.float()
        projected = (vectors - vectors.mean(0)) @ self.projections[lecture.encoder]  # less the lecture's subject
        x = self.input(torch.cat([lecture.features, cues, dropout(projected, _INPUT_DROPOUT)], 1))
        count = len(x)
        for dilation, convolution in zip(_DILATIONS, self.convolutions):
            padded = functional.pad(dropout(x.relu(), _LAYER_DROPOUT), (0, 0, dilation, dilation))
            x = x + convolution(torch.cat([padded[i * dilation :][:count] for i in range(3)], 1))
        x = dropout(x.relu(), _LAYER_DROPOUT)
        return self.rows(x), self._span_logits(x, lecture.span_words) if hasattr(self, "spans") else None

    def _span_logits(self, x: Tensor, span_words: Tensor) -> Tensor:
        first, last, inner = functional.pad(self.span_parts(x), (0, 0, 0, MAX_SPAN_ROWS - 1)).chunk(3, 1)
        last, inner = (part.unfold(0, MAX_SPAN_ROWS, 1).mT for part in (last, inner))
        lengths = torch.arange(1.0, MAX_SPAN_ROWS + 1).expand_as(span_words)
        log_words = (span_words + 1).log() - 3.5
        sizes = self.span_sizes(torch.stack([lengths.log(), log_words, log_words**2], 2))
        return self.spans((first[: len(x), None] + last + inner.cumsum(1) / lengths[..., None] + sizes).relu())


def to_tables(networks: Sequence[SequenceNetwork]) -> Tables:
    """The weights of an ensemble, with one array for each parameter of all its members."""
    states = [network.state_dict() for network in networks]
    tables = {name: torch.stack([state[name] for state in states]) for name in states[0]}
    tables["cues"] = (tables["cues"] * 64).round() / 64  # rounded, so that the file is smaller
    return {f"network.{name}": tensor.half().numpy() for name, tensor in tables.items()}


class SequenceModel:
    """A fitted ensemble of `SequenceNetwork`s."""

    def __init__(self, model: Tables) -> None:
        self._model = model
        weights = {name.removeprefix("network."): model[name] for name in model if name.startswith("network.")}
        span_outputs = weights["spans.bias"].shape[1] if "spans.bias" in weights else 0
        self._networks = []
        for member in range(len(weights["cues"])):
            with torch.random.fork_rng(devices=[]):  # the layers draw weights, which are replaced
                network = SequenceNetwork(len(model["mean"]), weights["rows.bias"].shape[1], span_outputs)
            network.load_state_dict({name: torch.tensor(array[member]) for name, array in weights.items()})
            self._networks.append(network.eval())

    @torch.inference_mode()
    def predict(self, rows: LectureRows) -> tuple[np.ndarray, np.ndarray]:
        """The members' mean probabilities for the rows and for the spans. The latter is empty without span outputs."""
        lecture = RowTensors.of(self._model, rows)
        row_logits, span_logits = zip(*(network(lecture) for network in self._networks))
        row_probs = torch.stack(row_logits).sigmoid().mean(0).numpy()
        return row_probs, np.zeros(0) if span_logits[0] is None else torch.stack(span_logits).sigmoid().mean(0).numpy()
