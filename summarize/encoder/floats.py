"""The encoder's arithmetic in float32, written in what numpy and torch have in common."""

from types import ModuleType

import numpy as np

from summarize.encoder.bert import Activations, Dense


class FloatArithmetic:
    """`xp` is torch, or numpy, which is slower but loads at once."""

    def __init__(self, xp: ModuleType = np, device: str = "cpu") -> None:
        self._xp, self._device = xp, device

    def array(self, values: np.ndarray) -> Activations:
        return self._xp.asarray(values, device=self._device)

    def to_numpy(self, x: Activations) -> np.ndarray:
        return np.asarray(self._xp.asarray(x, device="cpu"))

    def prepare(self, weight: np.ndarray) -> Activations:
        return self.array(weight).T

    def linear(self, x: Activations, layer: Dense, gelu: bool = False, add_to: Activations = None) -> Activations:
        if gelu:  # by the usual approximation, since numpy has no error function
            x = 0.5 * x * (1 + self._xp.tanh(0.7978846 * (x + 0.044715 * x * x * x)))
        result = x @ layer.weight + layer.bias
        return result if add_to is None else add_to + result

    def layer_norm(self, x: Activations, norm: Activations) -> Activations:
        centred = x - x.mean(-1)[:, None]
        return centred * ((centred * centred).mean(-1)[:, None] + 1e-12) ** -0.5 * norm[0] + norm[1]

    def attention(self, qkv: Activations, lengths: np.ndarray, heads: int) -> Activations:
        """The sentences are padded to the longest here, so it is quickest if their lengths are alike."""
        positions = np.arange(lengths.max())
        is_token = positions < lengths[:, None]  # [sentences, positions]
        rows = ((np.cumsum(lengths) - lengths)[:, None] + positions) * is_token
        padded = qkv[self.array(rows)].reshape(*rows.shape, 3, heads, -1)
        q, k, v = (padded[:, :, part].swapaxes(1, 2) for part in range(3))
        mask = self.array(np.where(is_token, 0, -np.inf).astype(np.float32))[:, None, None]
        scores = q @ k.mT * q.shape[-1] ** -0.5 + mask
        weights = self._xp.exp(scores - self._xp.amax(scores, -1)[..., None])
        attended = (weights @ v / weights.sum(-1)[..., None]).swapaxes(1, 2)
        return attended[self.array(is_token)].reshape(len(qkv), -1)
