"""Whisper's encoder and decoder, written once for all backends in terms of `Ops`."""

from collections.abc import Sequence

import numpy as np

from asr.whisper.backends.interface import HEAD_DIM, Array
from asr.whisper.mel import ENCODER_FRAME_SAMPLES, LogMel
from asr.whisper.merge import UNMERGED_LAYER_SHARE, max_merged_length, merge_frames
from asr.whisper.weights import Weights


def unpadded_frames(samples: np.ndarray) -> int:
    """How many encoder frames the samples fill, and at least one. The rest of the window is padding."""
    return max(1, len(samples) // ENCODER_FRAME_SAMPLES)


class Model:
    """The forward pass, with KV caches for up to `rows` windows. Several models may share one set of weights.

    The alignment heads' keys and queries are saved during the forward pass, so word times need no second one. With
    `merges` false, no frames are merged, and it computes exactly what openai-whisper does.
    """

    def __init__(self, weights: Weights, rows: int, merges: bool = True) -> None:
        shape = self.shape = weights.shape
        backend = self.backend = weights.backend
        self.rows = rows
        max_frames = max_merged_length(shape.frames) if merges else shape.frames
        self.ops = backend.ops(shape, rows, max_frames)
        self._layers = weights.layers
        self._log_mel = LogMel(backend, shape)
        self._alignment_keys = backend.zeros(
            rows, len(shape.alignment_heads), max_frames, HEAD_DIM, dtype=backend.dtype
        )
        self._merged_index: dict[int, np.ndarray] = {}  # by row: the merged frame that each original frame is in
        self._merge_before_layer = round(shape.encoder_layers * UNMERGED_LAYER_SHARE) if merges else None
        # Each decoder layer's alignment heads, as lists and as index arrays on the device.
        self._heads_by_layer = [
            [h for layer, h in shape.alignment_heads if layer == i] for i in range(shape.decoder_layers)
        ]
        self._head_indices = [backend.array(heads, backend.xp.int64) for heads in self._heads_by_layer]

    def _feed_forward(self, name: str, x: Array) -> None:
        """Add the output of a block's MLP to x, in place."""
        hidden = self.ops.linear(x, self._layers[name + "up"])
        self.ops.linear(hidden, self._layers[name + "down"], gelu=True, add_to=x)

    def encode(self, windows: Sequence[np.ndarray], first_row: int) -> None:
        """Encode windows of up to 30 s into the cross-attention caches, starting at row `first_row`."""
        ops, layers = self.ops, self._layers
        x = ops.convolve(ops.convolve(self._log_mel(windows), layers["mel"], 1), layers["stride"], 2)
        x += layers["positions"]["encoder"]
        ops.set_frame_counts(first_row, sizes := np.ones(x.shape[:2], int))
        for i in range(self.shape.encoder_layers):
            if i == self._merge_before_layer:
                x, sizes = merge_frames(self.backend, x, list(map(unpadded_frames, windows)))
                ops.set_frame_counts(first_row, sizes)
            name = f"encoder.{i}."
            ops.linear(ops.encoder_attention(ops.linear(x, layers[name + "qkv"])), layers[name + "out"], add_to=x)
            self._feed_forward(name, x)
        for row, row_sizes in enumerate(sizes, first_row):
            self._merged_index[row] = np.repeat(np.arange(len(row_sizes)), row_sizes)
        heads_saved = 0
        for i, heads in enumerate(self._heads_by_layer):
            kv = ops.linear(x, layers[f"decoder.{i}.audio"])
            ops.cache_cross_kv(i, first_row, kv)
            for head in heads:
                head_keys = kv[..., HEAD_DIM * head : HEAD_DIM * (head + 1)]
                self._alignment_keys[first_row : first_row + len(x), heads_saved, : x.shape[1]] = head_keys
                heads_saved += 1

    def alignment_keys(self, row: int, frames: int) -> Array:
        """The alignment heads' keys, [heads, frames, 64], of the window that was encoded into `row`.

        There is one for each of its initial `frames` frames before merging, so a merged frame's key is repeated.
        """
        return self._alignment_keys[row][:, self.backend.array(self._merged_index[row][:frames])]

    def decode(self, tokens: Array, positions: Array, span: int) -> tuple[Array, Array]:
        """Run the decoder on tokens [rows, time] at `positions`, which are all below `span`.

        Returns the final hidden states, and the alignment heads' queries [rows, time, heads, 64].
        """
        ops, layers = self.ops, self._layers
        embeddings = layers.get("tokens", layers["logits"])["weight"]
        x = ops.embed(embeddings, tokens) + layers["positions"]["decoder"][positions]
        queries = []
        for i, heads in enumerate(self._head_indices):
            name = f"decoder.{i}."
            attended = ops.self_attention(i, ops.linear(x, layers[name + "qkv"]), positions, span)
            ops.linear(attended, layers[name + "out"], add_to=x)
            q = ops.linear(x, layers[name + "query"])
            if len(heads):
                queries.append(q.reshape(*q.shape[:2], -1, HEAD_DIM)[:, :, heads])
            ops.linear(ops.cross_attention(i, q), layers[name + "mix"], add_to=x)
            self._feed_forward(name, x)
        return x, self.backend.xp.concat(queries, 2)

    def logits(self, states: Array) -> Array:
        return self.backend.array(self.ops.linear(states, self._layers["logits"]), self.backend.xp.float32)
