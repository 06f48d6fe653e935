"""Matrix products and linear layers on block-quantized integers; `tile` describes the formats.

Each kernel runs on one thread and releases the GIL: the engine gives every core its own windows. A row's result never
depends on the other rows of its batch.
"""

import numpy as np
from numba import njit

from asr.whisper.backends.int8 import vector as v
from asr.whisper.backends.int8.tile import (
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

CHUNK_ROWS = 16 * ROWS  # rows quantized at a time; they stay in the second-level cache


@inline
def address_of(array: Array) -> int:
    return np.intp(array.ctypes.data)  # type: ignore[return-value]


@inline
def load_block(address: int) -> tuple:
    return v.load(address), v.load(address + 64), v.load(address + 128), v.load(address + 192)


@inline
def row_at(rows: int, row: int, blocks: int) -> int:
    return rows + (row // ROWS * blocks * ROWS + row % ROWS) * ROW_BYTES


@inline
def quantize(isa: Isa, four: tuple, target: int) -> None:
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
def pack_block(source: int, target: int) -> None:
    """Quantize a contiguous 64 x 16 matrix of floats into a panel block."""
    peak = low = high = v.splat(f32(1e-20))
    for step in range(BLOCK // 4):
        a, b, c, d = load_block(source + 256 * step)
        peak = v.larger(v.larger(peak, v.larger(v.magnitude(a), v.magnitude(b))), v.magnitude(c))
        peak = v.larger(peak, v.magnitude(d))
        low, high = low + a * a + b * b, high + c * c + d * d
    scale = v.larger(peak * v.splat(f32(1 / 63)), v.root(v.larger(low, high)) * v.splat(f32(1 / PANEL_NORM)))
    inverse, offset = v.splat(f32(1)) / scale, v.splat(f32(OFFSET))
    for step in range(BLOCK // 4):
        a, b, c, d = load_block(source + 256 * step)
        four = a * inverse + offset, b * inverse + offset, c * inverse + offset, d * inverse + offset
        v.store_interleaved(target + 64 * step, four)
    v.store(target + BLOCK * PANEL, scale)


@kernel
def multiply(
    isa: Isa, rows: int, count: int, panels: Array, bias: Array, out: int, out_stride: int, onto: bool
) -> None:
    blocks, stride = panels.shape[1], panels.shape[1] * PANEL_BYTES
    for column in range(0, len(panels) * PANEL, isa.columns):
        right = address_of(panels) + column // PANEL * stride
        shift = address_of(bias) + 4 * column
        row = 0
        while row < count:
            left = row_at(rows, row, blocks)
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
def pack_weights(weight: Array, panels: Array) -> None:
    """Quantize `weight` [outputs, inputs] into `panels` [outputs / 16, inputs / 64, PANEL_BYTES]."""
    turned = np.empty((BLOCK, PANEL), f32)
    for panel in range(len(panels)):
        for block in range(panels.shape[1]):
            for column in range(PANEL):
                for k in range(BLOCK):
                    turned[k, column] = weight[panel * PANEL + column, block * BLOCK + k]
            pack_block(address_of(turned), address_of(panels[panel, block]))
    v.hold(turned)


@inline
def _gelu(x):  # type: ignore[no-untyped-def]
    """The tanh form, which is within 5e-4 of the exact one."""
    bounded = v.larger(x, v.splat(f32(-8)))
    power = bounded * (bounded * bounded * v.splat(f32(-0.1029432)) + v.splat(f32(-2.3022082)))
    return x / (v.exp2(power) + v.splat(f32(1)))


@kernel
def gelu_in_place(x: Array) -> None:
    for address in range(address_of(x), address_of(x) + x.nbytes, 64):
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
    gain, shift = address_of(norm), address_of(norm) + 4 * width
    for i in range(0, 4 * width, 64):
        v.store(target + i, (v.load(source + i) - mean) * inverse * v.load(gain + i) + v.load(shift + i))


@kernel
def linear(
    isa: Isa, x: int, x_stride: int, norm: Array, gelu: bool, panels: Array, bias: Array, out: Array, onto: bool
) -> None:
    """`out = f(x) @ weight.T + bias`, where f is the layer norm [gain, shift] if it has rows, or GELU, or nothing."""
    blocks = panels.shape[1]
    rows = np.empty(CHUNK_ROWS * blocks * ROW_BYTES, np.uint8)
    normal = np.empty(blocks * BLOCK, f32)
    for first in range(0, len(out), CHUNK_ROWS):
        count = min(CHUNK_ROWS, len(out) - first)
        for row in range(count):
            source = x + (first + row) * x_stride
            target = row_at(address_of(rows), row, blocks)
            if len(norm):
                _normalize(source, norm, address_of(normal))
                source = address_of(normal)
            elif gelu:
                for i in range(0, 4 * blocks * BLOCK, 64):
                    v.store(address_of(normal) + i, _gelu(v.load(source + i)))
                source = address_of(normal)
            for block in range(blocks):
                quantize(isa, load_block(source + 256 * block), target + block * ROWS * ROW_BYTES)
        multiply(isa, address_of(rows), count, panels, bias, address_of(out[first]), out.strides[0], onto)
    v.hold(rows)
    v.hold(normal)
