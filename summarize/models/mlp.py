"""The small fitted models: named features in, a score out."""

import numpy as np

from summarize.arrays import ranges
from summarize.models.features import BUCKETS, CueWords, Features, stack, standardized
from summarize.models.tables import Tables, pack_strings


def predict(model: Tables, features: Features, cues: CueWords | None = None) -> np.ndarray:
    """Log odds, [rows, outputs], from one hidden layer over the standardized features and the cues' vectors."""
    x = standardized(model, features)
    if cues is not None and "cues" in model:
        x = np.hstack([x, cues.matrix(len(x)) @ model["cues"].astype(np.float32)])
    parts = np.array_split(x, len(x) // 4096 + 1)
    return (
        np.concatenate([np.maximum(part @ model["hidden"] + model["bias"], 0) @ model["out"] for part in parts])
        + model["offset"]
    )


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
    """Fit `predict`'s model to targets in 0 to 1, [rows, outputs], drawing rows by their weights. It is seeded."""
    import torch
    from torch.nn import functional

    table = stack(features, features)
    mean = table[weights > 0].mean(0)
    scale = table[weights > 0].std(0) + 1e-3
    x = torch.from_numpy(np.clip((table - mean) / scale, -4, 4))
    y = torch.from_numpy(targets.astype(np.float32))
    draws = np.random.default_rng(0).choice(len(x), (steps, 512), p=weights / weights.sum())
    width = cue_width if cues else 0
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(0)
        first = torch.nn.Linear(x.shape[1] + width, hidden)
        second = torch.nn.Linear(hidden, y.shape[1])
        vectors = torch.zeros(BUCKETS, width, requires_grad=True)
        groups: list[dict[str, object]] = [
            {"params": [*first.parameters(), *second.parameters()]},
            {"params": [vectors], "weight_decay": cue_decay},
        ]
        optimizer = torch.optim.AdamW(groups, weight_decay=decay, eps=1e-5, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 8e-3, total_steps=steps, pct_start=0.1)
        starts = cues.row.searchsorted(np.arange(len(x) + 1)) if cues else np.zeros(0, int)
        for rows in draws:
            inputs = x[rows]
            if cues:
                sizes = starts[rows + 1] - starts[rows]
                share = functional.dropout(
                    torch.from_numpy(np.repeat(np.maximum(sizes, 1) ** -0.5, sizes)).float(), 0.3
                )
                items = torch.from_numpy(cues.bucket[ranges(starts[rows], sizes)])
                offsets = np.cumsum(sizes) - sizes
                bags = functional.embedding_bag(
                    items, vectors, torch.from_numpy(offsets), mode="sum", per_sample_weights=share
                )
                inputs = torch.cat([inputs, bags], 1)
            loss = functional.binary_cross_entropy_with_logits(
                second(functional.dropout(first(inputs).relu(), 0.2)), y[rows]
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    fitted = {"hidden": first.weight.T, "bias": first.bias, "out": second.weight.T, "offset": second.bias}
    fitted |= {"cues": ((vectors * 256).round() / 256).half()} if cues else {}
    model = {name: tensor.detach().numpy().copy() for name, tensor in fitted.items()}
    return model | {"features": pack_strings(features), "mean": mean, "scale": scale}
