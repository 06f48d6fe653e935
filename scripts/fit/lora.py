"""Training an encoder's adapter: low-rank updates to some of its layers (Hu et al. 2022), and a linear head."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from summarize.encoder.bert import HEAD_WIDTH, OPENING_COLUMNS, PIECE_COLUMNS, POOLED_COLUMNS, Bert, Dense, EncoderLayer
from summarize.encoder.checkpoint import EncoderFiles
from summarize.encoder.encode import choose_arithmetic
from summarize.encoder.floats import FloatArithmetic
from summarize.models.pretrained import VECTOR_WIDTH
from summarize.models.tables import Tables

RANK = 32
LEARNING_RATE, WEIGHT_DECAY = 2e-3, 0.01
GROUP_TOKENS, GROUPS_PER_STEP = 256, 6  # a group's sentences have one length, so that attention needs no padding


class EncodedExample(NamedTuple):
    """A tokenized sentence, with a target and a weight for each signal. An unknown target has the weight 0."""

    token_ids: np.ndarray
    sentence_targets: np.ndarray  # [2, SENTENCE_SIGNALS]: the targets, then the weights
    piece_targets: np.ndarray  # [2, pieces, PIECE_SIGNALS]


class _LowRankWeight(nn.Module):
    """A frozen matrix W, plus a trained product BA."""

    def __init__(self, weight: np.ndarray) -> None:
        super().__init__()
        self.frozen = torch.from_numpy(weight).bfloat16()
        self.A = nn.Parameter(torch.randn(RANK, weight.shape[1]) * weight.shape[1] ** -0.5 / 2)
        self.B = nn.Parameter(torch.zeros(len(weight), RANK))


class _TrainingArithmetic(FloatArithmetic):
    """In bfloat16, with gradients."""

    def array(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).bfloat16()

    def prepare(self, weight: np.ndarray) -> _LowRankWeight:
        return _LowRankWeight(weight)

    def linear(self, x: Tensor, layer: Dense, gelu: bool = False, add_to: Tensor | None = None) -> Tensor:
        x = functional.gelu(x) if gelu else x
        result = functional.linear(x, layer.weight.frozen, layer.bias)
        result = result.addmm_(x @ layer.weight.A.bfloat16().T, layer.weight.B.bfloat16().T)
        return result if add_to is None else result.add_(add_to)

    def layer_norm(self, x: Tensor, norm: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[1:], norm[0], norm[1], eps=1e-12)

    def attention(self, qkv: Tensor, lengths: np.ndarray, heads: int) -> Tensor:
        groups = [(len(list(run)), length) for length, run in groupby(lengths.tolist())]
        attended = []
        for shape, part in zip(groups, qkv.split([count * length for count, length in groups])):
            q, k, v = part.view(*shape, 3, heads, -1).permute(2, 0, 3, 1, 4).float()
            weights = (q @ k.mT * q.shape[-1] ** -0.5).softmax(-1)
            attended.append((weights @ v).transpose(1, 2).reshape(len(part), -1))
        return torch.cat(attended).bfloat16()


def _batches(examples: Sequence[EncodedExample], rng: np.random.Generator) -> Iterator[list[EncodedExample]]:
    """Each example once, in a random order."""
    shuffled = sorted((examples[i] for i in rng.permutation(len(examples))), key=lambda x: len(x.token_ids))
    groups = []
    for length, run in groupby(shuffled, key=lambda x: len(x.token_ids)):
        members, size = list(run), max(1, GROUP_TOKENS // length)
        groups += [members[start : start + size] for start in range(0, len(members), size)]
    for step in np.array_split(rng.permutation(len(groups)), -(-len(groups) // GROUPS_PER_STEP)):
        yield [example for group in step for example in groups[group]]


def _loss(logits: Tensor, targets_and_weights: np.ndarray) -> Tensor:
    targets, weights = torch.from_numpy(targets_and_weights).float()
    return functional.binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum")


def _mean_log_odds(targets_and_weights: np.ndarray) -> Tensor:
    targets, weights = torch.from_numpy(targets_and_weights).float()
    return (((targets * weights).sum(0) + 1) / (weights.sum(0) + 2)).logit()


def train_adapter(files: EncoderFiles, layers: range, examples: Sequence[EncodedExample]) -> Tables:
    """Fit an adapter of these layers in one pass over the examples, with fixed seeds."""
    torch.manual_seed(0)
    frozen, trained = Bert(files, choose_arithmetic("cpu", print)), Bert(files, _TrainingArithmetic())
    adapted: list[EncoderLayer] = list(map(trained.read_layer, layers))
    head = nn.Linear(VECTOR_WIDTH, HEAD_WIDTH)
    with torch.no_grad():  # the head starts by predicting each signal's rate
        head.weight.zero_()
        head.bias.zero_()
        head.bias[PIECE_COLUMNS] = _mean_log_odds(np.concat([x.piece_targets for x in examples[::10]], 1))
        head.bias[POOLED_COLUMNS] = _mean_log_odds(np.stack([x.sentence_targets for x in examples], 1))
    updates = {
        f"{number}.{field}.{factor}": parameter
        for number, layer in zip(layers, adapted)
        for field, part in layer._asdict().items()
        if isinstance(part, Dense)
        for factor, parameter in part.weight.named_parameters()
    }
    parameters = [*updates.values(), *head.parameters()]
    batches = list(_batches(examples, np.random.default_rng(0)))
    optimizer = torch.optim.AdamW(parameters, LEARNING_RATE, (0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 50, 1 - step / len(batches)))
    for batch in batches:
        x, lengths = frozen.hidden_states([example.token_ids.tolist() for example in batch], layers.start)
        # The kernels of bfloat16 products are compiled for each shape, so one-token sentences pad to a round size.
        padding = -len(x) % GROUP_TOKENS
        padded = functional.pad(torch.as_tensor(x).bfloat16(), (0, 0, 0, padding))
        by_token = head(trained.apply(adapted, padded, np.append(lengths, np.ones(padding, int)))[: len(x)].float())
        means = torch.segment_reduce(by_token[:, POOLED_COLUMNS], "mean", lengths=torch.from_numpy(lengths))
        by_sentence = by_token[np.cumsum(lengths) - lengths, OPENING_COLUMNS] + means
        loss = _loss(by_sentence, np.stack([example.sentence_targets for example in batch], 1))
        loss += _loss(by_token[:, PIECE_COLUMNS], np.concat([example.piece_targets for example in batch], 1))
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 200)
        optimizer.step()
        schedule.step()
    # Rounded, so that the file is smaller.
    tables = {name: ((parameter.detach() * 256).round() / 256).half().numpy() for name, parameter in updates.items()}
    tables |= {f"head.{name}": parameter.detach().numpy() for name, parameter in head.named_parameters()}
    return tables | {"layers": np.array(layers)}
