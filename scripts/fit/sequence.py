"""Training a `SequenceModel`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from summarize.models.features import join_features, stack
from summarize.models.sequence import LectureRows, RowTensors, SequenceNetwork, to_tables
from summarize.models.tables import Tables, pack_strings

LEARNING_RATE = 4e-3
LECTURES_PER_STEP = 4
WEIGHT_DECAY, CUE_DECAY = 0.1, 15.0


class Example(NamedTuple):
    """One lecture, with targets from 0 to 1 in the shapes of the network's outputs. NaN marks an unknown target."""

    rows: LectureRows
    row_targets: np.ndarray
    span_targets: np.ndarray | None = None
    weight: float = 1.0  # how often it is drawn


def _loss(logits: Tensor, targets: np.ndarray) -> Tensor:
    wanted = torch.from_numpy(targets.astype(np.float32))
    return functional.binary_cross_entropy_with_logits(logits, wanted.nan_to_num(), ~wanted.isnan(), reduction="sum")


def train_sequence_model(
    examples: Sequence[Example], steps: int, members: int = 1, without: Sequence[str] = ()
) -> Tables:
    """Fit an ensemble with fixed seeds. Features whose names hold one of `without` are left out, for ablations."""
    features = join_features([example.rows.features for example in examples[::4]])
    names = [name for name in features if not any(part in name for part in without)]
    table = stack(features, names)
    model = {"features": pack_strings(names), "mean": table.mean(0), "scale": table.std(0) + 0.05}
    inputs = [RowTensors.of(model, example.rows) for example in examples]
    weights = np.array([example.weight for example in examples])
    first = examples[0]
    span_outputs = 0 if first.span_targets is None else first.span_targets.shape[-1]
    networks = []
    for seed in range(members):
        torch.manual_seed(seed)
        network = SequenceNetwork(len(names), first.row_targets.shape[1], span_outputs)
        for name, parameter in (("cues", network.cues), ("vectors", network.projections)):
            if name in without:
                parameter.requires_grad_(False).zero_()
        layers = [parameter for parameter in network.parameters() if parameter is not network.cues]
        groups: list[dict[str, object]] = [{"params": layers}, {"params": [network.cues], "weight_decay": CUE_DECAY}]
        optimizer = torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, eps=1e-3, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=steps, pct_start=0.1)
        draws = np.random.default_rng(seed).choice(len(examples), (steps, LECTURES_PER_STEP), p=weights / weights.sum())
        for batch in draws:
            optimizer.zero_grad()
            for i in batch:
                row_logits, span_logits = network(inputs[i])
                loss = _loss(row_logits, examples[i].row_targets)
                if (span_targets := examples[i].span_targets) is not None:
                    loss = loss + _loss(span_logits, span_targets)
                loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 100)
            optimizer.step()
            schedule.step()
        networks.append(network)
    return model | to_tables(networks)
