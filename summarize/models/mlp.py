"""A multilayer perceptron with one hidden layer, over named features and cue words. Only training needs torch."""

import numpy as np

from summarize.arrays import ranges
from summarize.models.features import CUE_BUCKETS, MAX_Z_SCORE, CueWords, Features, stack, standardized
from summarize.models.tables import Tables, pack_strings

_PREDICTION_BATCH_ROWS = 4096
_TRAINING_BATCH_ROWS = 512
_PEAK_LEARNING_RATE = 8e-3
_CUE_DROPOUT, _HIDDEN_DROPOUT = 0.3, 0.2


def predict(model: Tables, features: Features, cues: CueWords | None = None) -> np.ndarray:
    """Log odds, [rows, outputs], from the standardized features and the summed embeddings of the cue words."""
    x = standardized(model, features)
    if cues is not None and "cues" in model:
        x = np.hstack([x, cues.matrix(len(x)) @ model["cues"].astype(np.float32)])
    batches = np.array_split(x, len(x) // _PREDICTION_BATCH_ROWS + 1)
    outputs = [np.maximum(batch @ model["hidden"] + model["bias"], 0) @ model["out"] for batch in batches]
    return np.concatenate(outputs) + model["offset"]


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(x / 2)


def train(
    features: Features,
    targets: np.ndarray,
    weights: np.ndarray,
    cues: CueWords | None = None,
    *,
    hidden: int = 64,
    cue_width: int = 8,
    steps: int = 2000,
    decay: float = 0.05,
    cue_decay: float = 1.0,
) -> Tables:
    """Fit `predict`'s model to `targets`, [rows, outputs] from 0 to 1 or NaN if unknown. The seeds are fixed.

    Rows are sampled in proportion to `weights`. `hidden` and `cue_width` are the sizes of the hidden layer and of the
    cue embeddings, and `decay` and `cue_decay` the weight decays of the layers and of the embeddings.
    """
    import torch
    from torch.nn import functional

    table = stack(features, features)
    mean = table[weights > 0].mean(0)
    scale = table[weights > 0].std(0) + 1e-3
    x = torch.from_numpy(np.clip((table - mean) / scale, -MAX_Z_SCORE, MAX_Z_SCORE))
    y = torch.from_numpy(targets.astype(np.float32))
    batches = np.random.default_rng(0).choice(len(x), (steps, _TRAINING_BATCH_ROWS), p=weights / weights.sum())
    embedding_width = cue_width if cues else 0
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(0)
        hidden_layer = torch.nn.Linear(x.shape[1] + embedding_width, hidden)
        output_layer = torch.nn.Linear(hidden, y.shape[1])
        embeddings = torch.zeros(CUE_BUCKETS, embedding_width, requires_grad=True)
        groups: list[dict[str, object]] = [
            {"params": [*hidden_layer.parameters(), *output_layer.parameters()]},
            {"params": [embeddings], "weight_decay": cue_decay},
        ]
        optimizer = torch.optim.AdamW(groups, weight_decay=decay, eps=1e-5, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _PEAK_LEARNING_RATE, total_steps=steps, pct_start=0.1)
        bag_starts = cues.row.searchsorted(np.arange(len(x) + 1)) if cues else np.zeros(0, int)
        for rows in batches:
            inputs = x[rows]
            if cues:
                sizes = bag_starts[rows + 1] - bag_starts[rows]
                cue_scales = np.repeat(np.maximum(sizes, 1) ** -0.5, sizes)  # as in `CueWords.matrix`
                cue_weights = functional.dropout(torch.from_numpy(cue_scales).float(), _CUE_DROPOUT)
                buckets = torch.from_numpy(cues.bucket[ranges(bag_starts[rows], sizes)])
                offsets = np.cumsum(sizes) - sizes
                bags = functional.embedding_bag(
                    buckets, embeddings, torch.from_numpy(offsets), mode="sum", per_sample_weights=cue_weights
                )
                inputs = torch.cat([inputs, bags], 1)
            logits = output_layer(functional.dropout(hidden_layer(inputs).relu(), _HIDDEN_DROPOUT))
            loss = functional.binary_cross_entropy_with_logits(logits, y[rows].nan_to_num(), ~y[rows].isnan())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    fitted = {
        "hidden": hidden_layer.weight.T,
        "bias": hidden_layer.bias,
        "out": output_layer.weight.T,
        "offset": output_layer.bias,
    }
    fitted |= {"cues": ((embeddings * 256).round() / 256).half()} if cues else {}  # rounded, so the file is smaller
    model = {name: tensor.detach().numpy().copy() for name, tensor in fitted.items()}
    return model | {"features": pack_strings(features), "mean": mean, "scale": scale}
