"""Kernels for the encoder's self-attention, cross-attention and the decoder's self-attention.

The first two use the quantized products; the last works on a float16 KV cache.
"""

import numpy as np

from asr.whisper.backends.int8 import vector as v
from asr.whisper.backends.int8.products import (
    address_of,
    f32,
    inline,
    kernel,
    load_block,
    multiply,
    quantize_panel_block,
    quantize_row_block,
    row_address,
)
from asr.whisper.backends.int8.tile import BLOCK, PANEL, PANEL_BYTES, ROW_BYTES, TILE_ROWS, Isa
from asr.whisper.backends.interface import HEAD_DIM

QUERY_ROWS = 2 * TILE_ROWS  # rows of attention scores at a time
SCORE_SCALE = f32(np.log2(np.e) / np.sqrt(HEAD_DIM))  # includes log2(e), so that the softmax can use exp2
MASKED_SCORE = f32(-1e30)


@inline
def _load_float16_block(address: int) -> tuple:
    """Load 64 float16 values as four float32 vectors."""
    return v.load_half(address), v.load_half(address + 32), v.load_half(address + 64), v.load_half(address + 96)


@kernel
def _head_panels(head_kv: np.ndarray, frames: int) -> tuple[np.ndarray, np.ndarray]:
    """View `head_kv` [2, bytes] as the panels of one head's keys and of its values."""
    blocks = (frames + BLOCK - 1) // BLOCK
    used_bytes = blocks * HEAD_DIM // PANEL * PANEL_BYTES
    keys = head_kv[0, :used_bytes].reshape(-1, 1, PANEL_BYTES)
    values = head_kv[1, :used_bytes].reshape(HEAD_DIM // PANEL, blocks, PANEL_BYTES)
    return keys, values


@kernel
def _pack_head(x: np.ndarray, key_column: int, value_column: int, head_kv: np.ndarray) -> None:
    """Quantize one head's keys and values, which start at the given columns of `x` [frames, features], into `head_kv`.

    The keys' mean is subtracted first. That shifts all of a query's scores equally, so the softmax is unchanged.
    """
    frames = len(x)
    keys, values = _head_panels(head_kv, frames)
    mean = np.zeros(HEAD_DIM, f32)
    unpacked = np.empty((BLOCK, PANEL), f32)
    for frame in range(frames):
        for i in range(0, 256, 64):
            target = address_of(mean) + i
            v.store(target, v.load(target) + v.load(address_of(x[frame]) + 4 * key_column + i))
    mean *= f32(1 / frames)
    for panel in range(len(keys)):
        for column in range(PANEL):
            key = x[min(panel * PANEL + column, frames - 1), key_column:]
            for k in range(HEAD_DIM):
                unpacked[k, column] = (key[k] - mean[k]) * SCORE_SCALE
        quantize_panel_block(address_of(unpacked), address_of(keys[panel, 0]))
    for block in range(values.shape[1]):
        for panel in range(HEAD_DIM // PANEL):
            for k in range(BLOCK):
                source = address_of(x[min(block * BLOCK + k, frames - 1)]) + 4 * (value_column + panel * PANEL)
                v.store(address_of(unpacked) + 64 * k, v.load(source))
            quantize_panel_block(address_of(unpacked), address_of(values[panel, block]))
    v.keep_alive(unpacked)


@kernel
def _attend(
    isa: Isa, x: np.ndarray, head: int, head_kv: np.ndarray, frames: int, bias: np.ndarray, out: np.ndarray
) -> None:
    """Compute one head's attention from the queries in `x` to the keys and values in `head_kv`.

    `bias` is added to the scores. It is log2 of each key's frame count, and `MASKED_SCORE` for padding.
    """
    keys, values = _head_panels(head_kv, frames)
    blocks = values.shape[1]
    scores = np.empty((QUERY_ROWS, blocks * BLOCK + 16), f32)
    no_bias = np.zeros(HEAD_DIM, f32)
    rows = np.empty(QUERY_ROWS * blocks * ROW_BYTES, np.uint8)
    weight_sums = np.empty(QUERY_ROWS, f32)
    for first in range(0, len(x), QUERY_ROWS):
        count = min(QUERY_ROWS, len(x) - first)
        for row in range(count):
            query = load_block(address_of(x[first + row]) + 256 * head)
            quantize_row_block(isa, query, row_address(address_of(rows), row, 1))
        multiply(isa, address_of(rows), count, keys, bias, address_of(scores), scores.strides[0], False)
        for row in range(count):
            source = address_of(scores[row])
            target = row_address(address_of(rows), row, blocks)
            max_score = v.splat(MASKED_SCORE)
            weight_sum = v.splat(f32(0))
            for block in range(blocks):
                a, b, c, d = load_block(source + 256 * block)
                max_score = v.maximum(max_score, v.maximum(v.maximum(a, b), v.maximum(c, d)))
            max_score = v.splat(v.reduce_max(max_score))
            for i in range(source, source + 256 * blocks, 64):
                weight = v.exp2(v.load(i) - max_score)
                v.store(i, weight)
                weight_sum = weight_sum + weight
            for block in range(blocks):
                quantize_row_block(isa, load_block(source + 256 * block), target + block * TILE_ROWS * ROW_BYTES)
            weight_sums[row] = v.reduce_sum(weight_sum)
        result = address_of(out[first]) + 256 * head
        multiply(isa, address_of(rows), count, values, no_bias, result, out.strides[0], False)
        for row in range(count):
            for i in range(result + row * out.strides[0], result + row * out.strides[0] + 256, 64):
                v.store(i, v.load(i) * v.splat(f32(1) / weight_sums[row]))
    v.keep_alive(rows)
    v.keep_alive(scores)
    v.keep_alive(no_bias)


@kernel
def encoder_attention(isa: Isa, qkv: np.ndarray, head_kv: np.ndarray, bias: np.ndarray, out: np.ndarray) -> None:
    """Self-attention among the rows of `qkv` [frames, 3 * width]. `head_kv` is scratch space for one head."""
    width = out.shape[1]
    for head in range(width // HEAD_DIM):
        _pack_head(qkv, width + head * HEAD_DIM, 2 * width + head * HEAD_DIM, head_kv)
        _attend(isa, qkv, head, head_kv, len(qkv), bias, out)


@kernel
def pack_cross_kv(kv: np.ndarray, cache: np.ndarray) -> None:
    """Quantize `kv` [frames, 2 * width] into one window's cross-attention cache, head by head."""
    for head in range(len(cache)):
        _pack_head(kv, head * HEAD_DIM, (len(cache) + head) * HEAD_DIM, cache[head])


@kernel
def cross_attention(
    isa: Isa, q: np.ndarray, slots: np.ndarray, cache: np.ndarray, frames: np.ndarray, bias: np.ndarray, out: np.ndarray
) -> None:
    """Attention from `q` [windows, tokens, width] to each window's slot of the cache."""
    for window in range(len(q)):
        slot = slots[window]
        for head in range(cache.shape[1]):
            _attend(isa, q[window], head, cache[slot, head], frames[slot], bias[slot], out[window])


@kernel
def self_attention(
    qkv: np.ndarray, positions: np.ndarray, slots: np.ndarray, self_kv: np.ndarray, out: np.ndarray
) -> None:
    """Write each token's key and value to `self_kv`, float16 [slots, positions, 2 * width], and attend causally."""
    width = out.shape[2]
    scores = np.empty((self_kv.shape[1], width // HEAD_DIM), f32)
    for window in range(len(qkv)):
        cache = self_kv[slots[window]]
        for token in range(qkv.shape[1]):
            length = positions[window, token] + 1
            query, result = address_of(qkv[window, token]), address_of(out[window, token])
            for i in range(0, 4 * width, 32):
                v.store_half(address_of(cache[length - 1]) + i, v.load(query + 4 * width + 2 * i))
            for position in range(length):
                for head in range(width // HEAD_DIM):
                    a, b, c, d = load_block(query + 256 * head)
                    e, f, g, h = _load_float16_block(address_of(cache) + 4 * width * position + 128 * head)
                    scores[position, head] = v.reduce_sum((a * e + b * f) + (c * g + d * h)) * SCORE_SCALE
            for head in range(width // HEAD_DIM):
                max_score = scores[:length, head].max()
                weight_sum = a = b = c = d = v.splat(f32(0))
                for position in range(length):
                    weight = v.exp2(v.splat(scores[position, head] - max_score))
                    e, f, g, h = _load_float16_block(address_of(cache) + 4 * width * position + 2 * width + 128 * head)
                    weight_sum = weight_sum + weight
                    a = a + weight * e
                    b = b + weight * f
                    c = c + weight * g
                    d = d + weight * h
                for i, part in enumerate((a, b, c, d)):
                    v.store(result + 256 * head + 64 * i, part / weight_sum)
