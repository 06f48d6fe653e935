"""Matrix products and linear layers on block-quantized integers; `tile` describes the formats.

Each kernel runs on one thread and releases the GIL: the engine gives every core its own windows. A row's result never
depends on the other rows of its batch.
"""

import numpy as np
from numba import njit

from asr.whisper.backends.int8 import vector as v
from asr.whisper.backends.int8.tile import (
    BLOCK,
    MAX_PANEL_NORM,
    MAX_ROW_NORM,
    PANEL,
    PANEL_BYTES,
    ROW_BYTES,
    TILE_ROWS,
    ZERO_POINT,
    Isa,
    full_tile,
    one_row_tile,
    two_row_tile,
)

kernel = njit(cache=True, nogil=True, error_model="numpy")
inline = njit(inline="always", error_model="numpy")
f32 = np.float32
NO_NORM = np.zeros((0, 0), f32)  # for `linear`

CHUNK_ROWS = 16 * TILE_ROWS  # rows quantized at a time; they fit in the L2 cache


@inline
def address_of(array: np.ndarray) -> int:
    return np.intp(array.ctypes.data)  # type: ignore[return-value]


@inline
def load_block(address: int) -> tuple:
    """Load 64 floats as four vectors."""
    return v.load(address), v.load(address + 64), v.load(address + 128), v.load(address + 192)


@inline
def row_address(rows: int, row: int, blocks: int) -> int:
    """The address of a row's first block in the buffer at `rows`, which is [tiles, blocks, TILE_ROWS, ROW_BYTES]."""
    return rows + (row // TILE_ROWS * blocks * TILE_ROWS + row % TILE_ROWS) * ROW_BYTES


@inline
def quantize_row_block(isa: Isa, vectors: tuple, target: int) -> None:
    """Quantize 64 floats, given as four vectors, into a row block at `target`.

    The scale is the smallest that keeps every value within 127, and the norm of each half within `MAX_ROW_NORM`.
    """
    a, b, c, d = vectors
    a2, b2, c2, d2 = a * a, b * b, c * c, d * d
    peak = v.maximum(v.maximum(a2, b2), v.maximum(c2, d2)) * v.splat(f32((MAX_ROW_NORM / 127) ** 2))
    scale = np.sqrt(v.max_with_half_sums(peak, (a2 + b2) + (c2 + d2)) + f32(1e-30)) * f32(1 / MAX_ROW_NORM)
    inverse = v.splat(f32(1) / scale)
    low, high = v.store_bytes(target, (a * inverse, b * inverse, c * inverse, d * inverse))
    v.store_float(target + BLOCK, scale)
    # The integer that cancels the weights' zero point: one 32-bit sum, or for AVX2 a 16-bit sum for each half.
    packed_halves = (-ZERO_POINT * low) & 0xFFFF | (-ZERO_POINT * high) << 16
    v.store_int(target + BLOCK + 4, -ZERO_POINT * (low + high) if isa.wide_sums else packed_halves)


@kernel
def quantize_panel_block(source: int, target: int) -> None:
    """Quantize a contiguous 64 x 16 matrix of floats into a panel block.

    A column's scale is the smallest that keeps its values within 63, and the norm of each half within `MAX_PANEL_NORM`.
    """
    peak = low = high = v.splat(f32(1e-20))
    for step in range(BLOCK // 4):
        a, b, c, d = load_block(source + 256 * step)
        peak = v.maximum(v.maximum(peak, v.maximum(v.fabs(a), v.fabs(b))), v.fabs(c))
        peak = v.maximum(peak, v.fabs(d))
        low, high = low + a * a + b * b, high + c * c + d * d
    scale = v.maximum(peak * v.splat(f32(1 / 63)), v.sqrt(v.maximum(low, high)) * v.splat(f32(1 / MAX_PANEL_NORM)))
    inverse = v.splat(f32(1)) / scale
    zero = v.splat(f32(ZERO_POINT))
    for step in range(BLOCK // 4):
        a, b, c, d = load_block(source + 256 * step)
        vectors = a * inverse + zero, b * inverse + zero, c * inverse + zero, d * inverse + zero
        v.store_interleaved(target + 64 * step, vectors)
    v.store(target + BLOCK * PANEL, scale)


@kernel
def multiply(
    isa: Isa, rows: int, count: int, panels: np.ndarray, bias: np.ndarray, out: int, out_stride: int, accumulate: bool
) -> None:
    """`out = rows @ panels + bias` for `count` quantized rows, tile by tile. `rows` and `out` are addresses.

    With `accumulate`, the result is added to what `out` holds.
    """
    blocks = panels.shape[1]
    stride = blocks * PANEL_BYTES
    for column in range(0, len(panels) * PANEL, isa.columns):
        right = address_of(panels) + column // PANEL * stride
        tile_bias = address_of(bias) + 4 * column
        row = 0
        while row < count:
            left = row_address(rows, row, blocks)
            target = out + row * out_stride + 4 * column
            if count - row >= TILE_ROWS:
                full_tile(isa, left, right, blocks, stride, tile_bias, target, out_stride, accumulate)
                row += TILE_ROWS
            elif count - row >= 2:
                two_row_tile(isa, left, right, blocks, stride, tile_bias, target, out_stride, accumulate)
                row += 2
            else:
                one_row_tile(isa, left, right, blocks, stride, tile_bias, target, out_stride, accumulate)
                row += 1


@kernel
def float_product(x: int, x_stride: int, panels: np.ndarray, out: np.ndarray) -> None:
    """`out = x @ weight.T` without quantizing, where `panels` holds the weight as [outputs / 16, inputs, 16]."""
    last = len(out) - 1
    for first in range(0, len(out), CHUNK_ROWS):
        for panel in range(len(panels)):
            for row in range(first, min(first + CHUNK_ROWS, len(out)), 4):
                rows = row, min(row + 1, last), min(row + 2, last), min(row + 3, last)
                a = b = c = d = v.splat(f32(0))
                for k in range(panels.shape[1]):
                    weights = v.load(address_of(panels) + 64 * (panel * panels.shape[1] + k))
                    a = a + weights * v.splat(v.load_float(x + rows[0] * x_stride + 4 * k))
                    b = b + weights * v.splat(v.load_float(x + rows[1] * x_stride + 4 * k))
                    c = c + weights * v.splat(v.load_float(x + rows[2] * x_stride + 4 * k))
                    d = d + weights * v.splat(v.load_float(x + rows[3] * x_stride + 4 * k))
                for i, sums in enumerate((a, b, c, d)):
                    v.store(address_of(out) + rows[i] * out.strides[0] + 64 * panel, sums)


@kernel
def pack_weights(weight: np.ndarray, panels: np.ndarray) -> None:
    """Quantize `weight` [outputs, inputs] into `panels` [outputs / 16, inputs / 64, PANEL_BYTES]."""
    transposed = np.empty((BLOCK, PANEL), f32)
    for panel in range(len(panels)):
        for block in range(panels.shape[1]):
            for column in range(PANEL):
                for k in range(BLOCK):
                    transposed[k, column] = weight[panel * PANEL + column, block * BLOCK + k]
            quantize_panel_block(address_of(transposed), address_of(panels[panel, block]))
    v.keep_alive(transposed)


@inline
def _gelu(x):  # type: ignore[no-untyped-def]
    """GELU by its tanh approximation, which is within 5e-4 of the exact function."""
    bounded = v.maximum(x, v.splat(f32(-8)))
    power = bounded * (bounded * bounded * v.splat(f32(-0.1029432)) + v.splat(f32(-2.3022082)))
    return x / (v.exp2(power) + v.splat(f32(1)))


@kernel
def gelu_in_place(x: np.ndarray) -> None:
    for address in range(address_of(x), address_of(x) + x.nbytes, 64):
        v.store(address, _gelu(v.load(address)))


@inline
def layer_norm(source: int, norm: np.ndarray, target: int) -> None:
    """Write the layer norm of the row at `source` to `target`. `norm` is [gain, bias]."""
    width = norm.shape[1]
    sums = squares = v.splat(f32(0))
    for i in range(0, 4 * width, 64):
        sums = sums + v.load(source + i)
    mean = v.splat(v.reduce_sum(sums) / f32(width))
    for i in range(0, 4 * width, 64):
        centred = v.load(source + i) - mean
        squares = squares + centred * centred
    inverse = v.splat(f32(1) / np.sqrt(v.reduce_sum(squares) / f32(width) + f32(1e-5)))
    gain, bias = address_of(norm), address_of(norm) + 4 * width
    for i in range(0, 4 * width, 64):
        v.store(target + i, (v.load(source + i) - mean) * inverse * v.load(gain + i) + v.load(bias + i))


@kernel
def linear(
    isa: Isa,
    x: int,
    x_stride: int,
    norm: np.ndarray,
    gelu: bool,
    panels: np.ndarray,
    bias: np.ndarray,
    out: np.ndarray,
    accumulate: bool,
) -> None:
    """`out = f(x) @ weight.T + bias`, where `x` is an address and `panels` is the quantized weight.

    f is the layer norm if `norm` isn't empty, or else GELU if `gelu`, or else the identity. With `accumulate`, the
    result is added to what `out` holds.
    """
    blocks = panels.shape[1]
    rows = np.empty(CHUNK_ROWS * blocks * ROW_BYTES, np.uint8)
    preprocessed = np.empty(blocks * BLOCK, f32)
    for first in range(0, len(out), CHUNK_ROWS):
        count = min(CHUNK_ROWS, len(out) - first)
        for row in range(count):
            source = x + (first + row) * x_stride
            target = row_address(address_of(rows), row, blocks)
            if len(norm):
                layer_norm(source, norm, address_of(preprocessed))
                source = address_of(preprocessed)
            elif gelu:
                for i in range(0, 4 * blocks * BLOCK, 64):
                    v.store(address_of(preprocessed) + i, _gelu(v.load(source + i)))
                source = address_of(preprocessed)
            for block in range(blocks):
                quantize_row_block(isa, load_block(source + 256 * block), target + block * TILE_ROWS * ROW_BYTES)
        multiply(isa, address_of(rows), count, panels, bias, address_of(out[first]), out.strides[0], accumulate)
    v.keep_alive(rows)
    v.keep_alive(preprocessed)
