"""Whisper's three kinds of attention, on the quantized products."""

import numpy as np

from asr.whisper.backends.int8 import vector as v
from asr.whisper.backends.int8.products import (
    Array,
    address_of,
    f32,
    inline,
    kernel,
    load_block,
    multiply,
    pack_block,
    quantize,
    row_at,
)
from asr.whisper.backends.int8.tile import BLOCK, PANEL, PANEL_BYTES, ROW_BYTES, ROWS, Isa
from asr.whisper.backends.interface import HEAD_DIM

QUERY_ROWS = 2 * ROWS  # rows of attention scores at a time
SCORE_SCALE = f32(np.log2(np.e) / np.sqrt(HEAD_DIM))
MASKED = f32(-1e30)


@inline
def _half_block(address: int) -> tuple:
    return v.load_half(address), v.load_half(address + 32), v.load_half(address + 64), v.load_half(address + 96)


@kernel
def _head_panels(store: Array, frames: int) -> tuple[Array, Array]:
    """One head's keys and values, as panels in `store` [2, bytes]."""
    blocks = (frames + BLOCK - 1) // BLOCK
    used = blocks * HEAD_DIM // PANEL * PANEL_BYTES
    return store[0, :used].reshape(-1, 1, PANEL_BYTES), store[1, :used].reshape(HEAD_DIM // PANEL, blocks, PANEL_BYTES)


@kernel
def _pack_head(x: Array, key_at: int, value_at: int, store: Array) -> None:
    """Quantize one head of `x` [frames, features]. Keys lose their mean first, which the softmax ignores."""
    frames = len(x)
    keys, values = _head_panels(store, frames)
    mean, turned = np.zeros(HEAD_DIM, f32), np.empty((BLOCK, PANEL), f32)
    for frame in range(frames):
        for i in range(0, 256, 64):
            v.store(address_of(mean) + i, v.load(address_of(mean) + i) + v.load(address_of(x[frame]) + 4 * key_at + i))
    mean *= f32(1 / frames)
    for panel in range(len(keys)):
        for column in range(PANEL):
            key = x[min(panel * PANEL + column, frames - 1), key_at:]
            for k in range(HEAD_DIM):
                turned[k, column] = (key[k] - mean[k]) * SCORE_SCALE
        pack_block(address_of(turned), address_of(keys[panel, 0]))
    for block in range(values.shape[1]):
        for panel in range(HEAD_DIM // PANEL):
            for k in range(BLOCK):
                source = address_of(x[min(block * BLOCK + k, frames - 1)]) + 4 * (value_at + panel * PANEL)
                v.store(address_of(turned) + 64 * k, v.load(source))
            pack_block(address_of(turned), address_of(values[panel, block]))
    v.hold(turned)


@kernel
def _attend(isa: Isa, x: Array, head: int, store: Array, frames: int, bias: Array, out: Array) -> None:
    """One head's attention from every row of `x`. `bias` is each key's log2 weight, and masks those past the end."""
    keys, values = _head_panels(store, frames)
    blocks = values.shape[1]
    scores = np.empty((QUERY_ROWS, blocks * BLOCK + 16), f32)
    zeros = np.zeros(HEAD_DIM, f32)
    rows = np.empty(QUERY_ROWS * blocks * ROW_BYTES, np.uint8)
    sums = np.empty(QUERY_ROWS, f32)
    for first in range(0, len(x), QUERY_ROWS):
        count = min(QUERY_ROWS, len(x) - first)
        for row in range(count):
            quantize(isa, load_block(address_of(x[first + row]) + 256 * head), row_at(address_of(rows), row, 1))
        multiply(isa, address_of(rows), count, keys, bias, address_of(scores), scores.strides[0], False)
        for row in range(count):
            source = address_of(scores[row])
            target = row_at(address_of(rows), row, blocks)
            top, mass = v.splat(MASKED), v.splat(f32(0))
            for block in range(blocks):
                a, b, c, d = load_block(source + 256 * block)
                top = v.larger(top, v.larger(v.larger(a, b), v.larger(c, d)))
            top = v.splat(v.largest(top))
            for i in range(source, source + 256 * blocks, 64):
                weight = v.exp2(v.load(i) - top)
                v.store(i, weight)
                mass = mass + weight
            for block in range(blocks):
                quantize(isa, load_block(source + 256 * block), target + block * ROWS * ROW_BYTES)
            sums[row] = v.total(mass)
        result = address_of(out[first]) + 256 * head
        multiply(isa, address_of(rows), count, values, zeros, result, out.strides[0], False)
        for row in range(count):
            for i in range(result + row * out.strides[0], result + row * out.strides[0] + 256, 64):
                v.store(i, v.load(i) * v.splat(f32(1) / sums[row]))
    v.hold(rows)
    v.hold(scores)
    v.hold(zeros)


@kernel
def encoder_attention(isa: Isa, qkv: Array, store: Array, bias: Array, out: Array) -> None:
    """Attention among the rows of `qkv` [frames, 3 * width]; `store` is scratch for one head."""
    width = out.shape[1]
    for head in range(width // HEAD_DIM):
        _pack_head(qkv, width + head * HEAD_DIM, 2 * width + head * HEAD_DIM, store)
        _attend(isa, qkv, head, store, len(qkv), bias, out)


@kernel
def pack_memory(kv: Array, cache: Array) -> None:
    """Quantize `kv` [frames, 2 * width] into one window's cross-attention cache, head by head."""
    for head in range(len(cache)):
        _pack_head(kv, head * HEAD_DIM, (len(cache) + head) * HEAD_DIM, cache[head])


@kernel
def cross_attention(isa: Isa, q: Array, slots: Array, cache: Array, frames: Array, bias: Array, out: Array) -> None:
    """Attention from `q` [windows, tokens, width] to each window's slot of the cache."""
    for window in range(len(q)):
        slot = slots[window]
        for head in range(cache.shape[1]):
            _attend(isa, q[window], head, cache[slot, head], frames[slot], bias[slot], out[window])


@kernel
def causal_attention(qkv: Array, positions: Array, slots: Array, past: Array, out: Array) -> None:
    """Append each token's key and value to `past`, half floats [slots, positions, 2 * width], and attend to it."""
    width = out.shape[2]
    weights = np.empty((past.shape[1], width // HEAD_DIM), f32)
    for window in range(len(qkv)):
        cache = past[slots[window]]
        for token in range(qkv.shape[1]):
            seen = positions[window, token] + 1
            query, result = address_of(qkv[window, token]), address_of(out[window, token])
            for i in range(0, 4 * width, 32):
                v.store_half(address_of(cache[seen - 1]) + i, v.load(query + 4 * width + 2 * i))
            for position in range(seen):
                for head in range(width // HEAD_DIM):
                    a, b, c, d = load_block(query + 256 * head)
                    e, f, g, h = _half_block(address_of(cache) + 4 * width * position + 128 * head)
                    weights[position, head] = v.total((a * e + b * f) + (c * g + d * h)) * SCORE_SCALE
            for head in range(width // HEAD_DIM):
                top = weights[:seen, head].max()
                mass = a = b = c = d = v.splat(f32(0))
                for position in range(seen):
                    weight = v.exp2(v.splat(weights[position, head] - top))
                    e, f, g, h = _half_block(address_of(cache) + 4 * width * position + 2 * width + 128 * head)
                    mass = mass + weight
                    a = a + weight * e
                    b = b + weight * f
                    c = c + weight * g
                    d = d + weight * h
                for i, part in enumerate((a, b, c, d)):
                    v.store(result + 256 * head + 64 * i, part / mass)
