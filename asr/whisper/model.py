"""Whisper's encoder and decoder, written once over `Ops`."""

from collections.abc import Sequence

import numpy as np

from asr.whisper.backends.interface import HEAD_DIM, Array
from asr.whisper.mel import ENCODER_FRAME_SAMPLES, LogMel
from asr.whisper.merge import MERGE_DEPTH, merge_frames, most_frames_kept
from asr.whisper.weights import Weights


def spoken_frames(samples: np.ndarray) -> int:
    return max(1, len(samples) // ENCODER_FRAME_SAMPLES)


class Model:
    """Shared weights, and the caches of up to `rows` windows.

    The alignment heads' keys and queries are kept as they pass, so word times need no second pass. Unless it
    `merges` frames, it computes exactly what openai-whisper does.
    """

    def __init__(self, weights: Weights, rows: int, merges: bool = True) -> None:
        shape = self.shape = weights.shape
        backend = self.backend = weights.backend
        self.rows = rows
        kept = most_frames_kept(shape.frames) if merges else shape.frames
        self.ops = backend.ops(shape, rows, kept)
        self._layers = weights.layers
        self._log_mel = LogMel(backend, shape)
        self._keys = backend.zeros(rows, len(shape.alignment_heads), kept, HEAD_DIM, dtype=backend.dtype)
        self._places: dict[int, np.ndarray] = {}  # by row: the merged frame that holds each of the audio's
        self._merge_at = round(shape.encoder_layers * MERGE_DEPTH) if merges else None
        self._aligning = [[h for layer, h in shape.alignment_heads if layer == i] for i in range(shape.decoder_layers)]
        self._heads = [backend.array(heads, backend.xp.int64) for heads in self._aligning]

    def _finish_block(self, name: str, x: Array) -> None:
        self.ops.linear(self.ops.linear(x, self._layers[name + "up"]), self._layers[name + "down"], gelu=True, onto=x)

    def encode(self, windows: Sequence[np.ndarray], first: int) -> None:
        """Encode windows of up to 30 s into the rows from `first`."""
        ops, layers = self.ops, self._layers
        x = ops.convolve(ops.convolve(self._log_mel(windows), layers["mel"], 1), layers["stride"], 2)
        x += layers["positions"]["encoder"]
        ops.set_frame_counts(first, sizes := np.ones(x.shape[:2], int))
        for i in range(self.shape.encoder_layers):
            if i == self._merge_at:
                x, sizes = merge_frames(self.backend, x, list(map(spoken_frames, windows)))
                ops.set_frame_counts(first, sizes)
            name = f"encoder.{i}."
            ops.linear(ops.encoder_attention(ops.linear(x, layers[name + "qkv"])), layers[name + "out"], onto=x)
            self._finish_block(name, x)
        self._places |= {row: np.repeat(np.arange(len(own)), own) for row, own in enumerate(sizes, first)}
        kept = 0
        for i, heads in enumerate(self._aligning):
            kv = ops.linear(x, layers[f"decoder.{i}.audio"])
            ops.cache_cross_kv(i, first, kv)
            for head in heads:
                self._keys[first : first + len(x), kept, : x.shape[1]] = kv[
                    ..., HEAD_DIM * head : HEAD_DIM * (head + 1)
                ]
                kept += 1

    def keys(self, row: int, frames: int) -> Array:
        """The alignment heads' keys for the first frames of the window encoded into a row: [heads, frames, 64]."""
        return self._keys[row][:, self.backend.array(self._places[row][:frames])]

    def decode(self, tokens: Array, positions: Array, span: int) -> tuple[Array, Array]:
        """Feed [rows, time] tokens. Gives final states and the alignment heads' queries, [rows, time, heads, 64]."""
        ops, layers = self.ops, self._layers
        x = (
            ops.look_up(layers.get("tokens", layers["logits"])["weight"], tokens)
            + layers["positions"]["decoder"][positions]
        )
        queries = []
        for i, heads in enumerate(self._heads):
            name = f"decoder.{i}."
            past = ops.self_attention(i, ops.linear(x, layers[name + "qkv"]), positions, span)
            ops.linear(past, layers[name + "out"], onto=x)
            q = ops.linear(x, layers[name + "query"])
            if len(heads):
                queries.append(q.reshape(*q.shape[:2], -1, HEAD_DIM)[:, :, heads])
            ops.linear(ops.cross_attention(i, q), layers[name + "mix"], onto=x)
            self._finish_block(name, x)
        return x, self.backend.xp.concat(queries, 2)

    def logits(self, states: Array) -> Array:
        return self.backend.array(self.ops.linear(states, self._layers["logits"]), self.backend.xp.float32)
