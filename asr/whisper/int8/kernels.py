"""Whisper's layers on block-quantized integers; `tile` describes the formats.

Each kernel runs on one thread and releases the GIL: the engine gives every core its own windows. A row's result never
depends on the other rows of its batch.
"""

import numpy as np
from numba import njit

from asr.whisper.backend import HEAD
from asr.whisper.int8 import vector as v
from asr.whisper.int8.tile import (
    BLOCK,
    OFFSET,
    PANEL,
    PANEL_BYTES,
    PANEL_NORM,
    ROW_BYTES,
    ROW_NORM,
    ROWS,
    Isa,
    double_tile,
    full_tile,
    single_tile,
)

Array = np.ndarray
kernel = njit(cache=True, nogil=True, error_model="numpy")
inline = njit(inline="always", error_model="numpy")
f32 = np.float32

CHUNK = 16 * ROWS  # rows quantized at a time; they stay in the second-level cache
QUERIES = 2 * ROWS  # rows of attention scores at a time
SCORE_SCALE = f32(np.log2(np.e) / np.sqrt(HEAD))
MASKED = f32(-1e30)


@inline
def _address(array: Array) -> int:
    return np.intp(array.ctypes.data)  # type: ignore[return-value]


@inline
def _block(address: int) -> tuple:
    return v.load(address), v.load(address + 64), v.load(address + 128), v.load(address + 192)


@inline
def _half_block(address: int) -> tuple:
    return v.load_half(address), v.load_half(address + 32), v.load_half(address + 64), v.load_half(address + 96)


@inline
def _row_at(rows: int, row: int, blocks: int) -> int:
    return rows + (row // ROWS * blocks * ROWS + row % ROWS) * ROW_BYTES


@inline
def _quantize(isa: Isa, four: tuple, target: int) -> None:
    a, b, c, d = four
    a2, b2, c2, d2 = a * a, b * b, c * c, d * d
    peak = v.larger(v.larger(a2, b2), v.larger(c2, d2)) * v.splat(f32((ROW_NORM / 127) ** 2))
    scale = np.sqrt(v.largest_of_pairs(peak, (a2 + b2) + (c2 + d2)) + f32(1e-30)) * f32(1 / ROW_NORM)
    inverse = v.splat(f32(1) / scale)
    low, high = v.store_bytes(target, (a * inverse, b * inverse, c * inverse, d * inverse))
    v.store_float(target + BLOCK, scale)
    narrow = (-OFFSET * low) & 0xFFFF | (-OFFSET * high) << 16
    v.store_int(target + BLOCK + 4, -OFFSET * (low + high) if isa.wide_sums else narrow)


@kernel
def _pack_block(source: int, target: int) -> None:
    """Quantize a contiguous 64 x 16 matrix of floats into a panel block."""
    peak = low = high = v.splat(f32(1e-20))
    for step in range(BLOCK // 4):
        a, b, c, d = _block(source + 256 * step)
        peak = v.larger(v.larger(peak, v.larger(v.magnitude(a), v.magnitude(b))), v.magnitude(c))
        peak = v.larger(peak, v.magnitude(d))
        low, high = low + a * a + b * b, high + c * c + d * d
    scale = v.larger(peak * v.splat(f32(1 / 63)), v.root(v.larger(low, high)) * v.splat(f32(1 / PANEL_NORM)))
    inverse, offset = v.splat(f32(1)) / scale, v.splat(f32(OFFSET))
    for step in range(BLOCK // 4):
        a, b, c, d = _block(source + 256 * step)
        four = a * inverse + offset, b * inverse + offset, c * inverse + offset, d * inverse + offset
        v.store_interleaved(target + 64 * step, four)
    v.store(target + BLOCK * PANEL, scale)


@kernel
def _multiply(
    isa: Isa, rows: int, count: int, panels: Array, bias: Array, out: int, out_stride: int, onto: bool
) -> None:
    blocks, stride = panels.shape[1], panels.shape[1] * PANEL_BYTES
    for column in range(0, len(panels) * PANEL, isa.columns):
        right = _address(panels) + column // PANEL * stride
        shift = _address(bias) + 4 * column
        row = 0
        while row < count:
            left = _row_at(rows, row, blocks)
            target = out + row * out_stride + 4 * column
            if count - row >= ROWS:
                full_tile(isa, left, right, blocks, stride, shift, target, out_stride, onto)
                row += ROWS
            elif count - row >= 2:
                double_tile(isa, left, right, blocks, stride, shift, target, out_stride, onto)
                row += 2
            else:
                single_tile(isa, left, right, blocks, stride, shift, target, out_stride, onto)
                row += 1


@kernel
def float_product(x: int, x_stride: int, panels: Array, out: Array) -> None:
    """`out = x @ weight.T` without quantizing, where `panels` holds the weight as [outputs / 16, inputs, 16]."""
    last = len(out) - 1
    for first in range(0, len(out), CHUNK):
        for panel in range(len(panels)):
            for row in range(first, min(first + CHUNK, len(out)), 4):
                rows = row, min(row + 1, last), min(row + 2, last), min(row + 3, last)
                a = b = c = d = v.splat(f32(0))
                for k in range(panels.shape[1]):
                    weights = v.load(_address(panels) + 64 * (panel * panels.shape[1] + k))
                    a = a + weights * v.splat(v.load_float(x + rows[0] * x_stride + 4 * k))
                    b = b + weights * v.splat(v.load_float(x + rows[1] * x_stride + 4 * k))
                    c = c + weights * v.splat(v.load_float(x + rows[2] * x_stride + 4 * k))
                    d = d + weights * v.splat(v.load_float(x + rows[3] * x_stride + 4 * k))
                for i, sums in enumerate((a, b, c, d)):
                    v.store(_address(out) + rows[i] * out.strides[0] + 64 * panel, sums)


@kernel
def pack_weights(weight: Array, panels: Array) -> None:
    """Quantize `weight` [outputs, inputs] into `panels` [outputs / 16, inputs / 64, PANEL_BYTES]."""
    turned = np.empty((BLOCK, PANEL), f32)
    for panel in range(len(panels)):
        for block in range(panels.shape[1]):
            for column in range(PANEL):
                for k in range(BLOCK):
                    turned[k, column] = weight[panel * PANEL + column, block * BLOCK + k]
            _pack_block(_address(turned), _address(panels[panel, block]))
    v.hold(turned)


@inline
def _gelu(x):  # type: ignore[no-untyped-def]
    """The tanh form, which is within 5e-4 of the exact one."""
    bounded = v.larger(x, v.splat(f32(-8)))
    power = bounded * (bounded * bounded * v.splat(f32(-0.1029432)) + v.splat(f32(-2.3022082)))
    return x / (v.exp2(power) + v.splat(f32(1)))


@kernel
def gelu_in_place(x: Array) -> None:
    for address in range(_address(x), _address(x) + x.nbytes, 64):
        v.store(address, _gelu(v.load(address)))


@inline
def _normalize(source: int, norm: Array, target: int) -> None:
    width = norm.shape[1]
    sums = squares = v.splat(f32(0))
    for i in range(0, 4 * width, 64):
        sums = sums + v.load(source + i)
    mean = v.splat(v.total(sums) / f32(width))
    for i in range(0, 4 * width, 64):
        centred = v.load(source + i) - mean
        squares = squares + centred * centred
    inverse = v.splat(f32(1) / np.sqrt(v.total(squares) / f32(width) + f32(1e-5)))
    gain, shift = _address(norm), _address(norm) + 4 * width
    for i in range(0, 4 * width, 64):
        v.store(target + i, (v.load(source + i) - mean) * inverse * v.load(gain + i) + v.load(shift + i))


@kernel
def linear(
    isa: Isa, x: int, x_stride: int, norm: Array, gelu: bool, panels: Array, bias: Array, out: Array, onto: bool
) -> None:
    """`out = f(x) @ weight.T + bias`, where f is the layer norm [gain, shift] if it has rows, or GELU, or nothing."""
    blocks = panels.shape[1]
    rows = np.empty(CHUNK * blocks * ROW_BYTES, np.uint8)
    normal = np.empty(blocks * BLOCK, f32)
    for first in range(0, len(out), CHUNK):
        count = min(CHUNK, len(out) - first)
        for row in range(count):
            source = x + (first + row) * x_stride
            target = _row_at(_address(rows), row, blocks)
            if len(norm):
                _normalize(source, norm, _address(normal))
                source = _address(normal)
            elif gelu:
                for i in range(0, 4 * blocks * BLOCK, 64):
                    v.store(_address(normal) + i, _gelu(v.load(source + i)))
                source = _address(normal)
            for block in range(blocks):
                _quantize(isa, _block(source + 256 * block), target + block * ROWS * ROW_BYTES)
        _multiply(isa, _address(rows), count, panels, bias, _address(out[first]), out.strides[0], onto)
    v.hold(rows)
    v.hold(normal)


@kernel
def _head_panels(store: Array, frames: int) -> tuple[Array, Array]:
    """One head's keys and values, as panels in `store` [2, bytes]."""
    blocks = (frames + BLOCK - 1) // BLOCK
    used = blocks * HEAD // PANEL * PANEL_BYTES
    return store[0, :used].reshape(-1, 1, PANEL_BYTES), store[1, :used].reshape(HEAD // PANEL, blocks, PANEL_BYTES)


@kernel
def _pack_head(x: Array, key_at: int, value_at: int, store: Array) -> None:
    """Quantize one head of `x` [frames, features]. Keys lose their mean first, which the softmax ignores."""
    frames = len(x)
    keys, values = _head_panels(store, frames)
    mean, turned = np.zeros(HEAD, f32), np.empty((BLOCK, PANEL), f32)
    for frame in range(frames):
        for i in range(0, 256, 64):
            v.store(_address(mean) + i, v.load(_address(mean) + i) + v.load(_address(x[frame]) + 4 * key_at + i))
    mean *= f32(1 / frames)
    for panel in range(len(keys)):
        for column in range(PANEL):
            key = x[min(panel * PANEL + column, frames - 1), key_at:]
            for k in range(HEAD):
                turned[k, column] = (key[k] - mean[k]) * SCORE_SCALE
        _pack_block(_address(turned), _address(keys[panel, 0]))
    for block in range(values.shape[1]):
        for panel in range(HEAD // PANEL):
            for k in range(BLOCK):
                source = _address(x[min(block * BLOCK + k, frames - 1)]) + 4 * (value_at + panel * PANEL)
                v.store(_address(turned) + 64 * k, v.load(source))
            _pack_block(_address(turned), _address(values[panel, block]))
    v.hold(turned)


@kernel
def _attend(isa: Isa, x: Array, head: int, store: Array, frames: int, bias: Array, out: Array) -> None:
    """One head's attention from every row of `x`. `bias` is each key's log2 weight, and masks those past the end."""
    keys, values = _head_panels(store, frames)
    blocks = values.shape[1]
    scores = np.empty((QUERIES, blocks * BLOCK + 16), f32)
    zeros = np.zeros(HEAD, f32)
    rows = np.empty(QUERIES * blocks * ROW_BYTES, np.uint8)
    sums = np.empty(QUERIES, f32)
    for first in range(0, len(x), QUERIES):
        count = min(QUERIES, len(x) - first)
        for row in range(count):
            _quantize(isa, _block(_address(x[first + row]) + 256 * head), _row_at(_address(rows), row, 1))
        _multiply(isa, _address(rows), count, keys, bias, _address(scores), scores.strides[0], False)
        for row in range(count):
            source = _address(scores[row])
            target = _row_at(_address(rows), row, blocks)
            top, mass = v.splat(MASKED), v.splat(f32(0))
            for block in range(blocks):
                a, b, c, d = _block(source + 256 * block)
                top = v.larger(top, v.larger(v.larger(a, b), v.larger(c, d)))
            top = v.splat(v.largest(top))
            for i in range(source, source + 256 * blocks, 64):
                weight = v.exp2(v.load(i) - top)
                v.store(i, weight)
                mass = mass + weight
            for block in range(blocks):
                _quantize(isa, _block(source + 256 * block), target + block * ROWS * ROW_BYTES)
            sums[row] = v.total(mass)
        result = _address(out[first]) + 256 * head
        _multiply(isa, _address(rows), count, values, zeros, result, out.strides[0], False)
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
    for head in range(width // HEAD):
        _pack_head(qkv, width + head * HEAD, 2 * width + head * HEAD, store)
        _attend(isa, qkv, head, store, len(qkv), bias, out)


@kernel
def pack_memory(kv: Array, cache: Array) -> None:
    """Quantize `kv` [frames, 2 * width] into one window's cross-attention cache, head by head."""
    for head in range(len(cache)):
        _pack_head(kv, head * HEAD, (len(cache) + head) * HEAD, cache[head])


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
    weights = np.empty((past.shape[1], width // HEAD), f32)
    for window in range(len(qkv)):
        cache = past[slots[window]]
        for token in range(qkv.shape[1]):
            seen = positions[window, token] + 1
            query, result = _address(qkv[window, token]), _address(out[window, token])
            for i in range(0, 4 * width, 32):
                v.store_half(_address(cache[seen - 1]) + i, v.load(query + 4 * width + 2 * i))
            for position in range(seen):
                for head in range(width // HEAD):
                    a, b, c, d = _block(query + 256 * head)
                    e, f, g, h = _half_block(_address(cache) + 4 * width * position + 128 * head)
                    weights[position, head] = v.total((a * e + b * f) + (c * g + d * h)) * SCORE_SCALE
            for head in range(width // HEAD):
                top = weights[:seen, head].max()
                mass = a = b = c = d = v.splat(f32(0))
                for position in range(seen):
                    weight = v.exp2(v.splat(weights[position, head] - top))
                    e, f, g, h = _half_block(_address(cache) + 4 * width * position + 2 * width + 128 * head)
                    mass = mass + weight
                    a = a + weight * e
                    b = b + weight * f
                    c = c + weight * g
                    d = d + weight * h
                for i, part in enumerate((a, b, c, d)):
                    v.store(result + 256 * head + 64 * i, part / mass)
