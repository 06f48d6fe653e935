"""The micro-kernel of the matrix product, which computes one tile of the output, for each x86 instruction set.

Both operands are quantized in blocks of 64 values along the summed axis, each block with its own scale, so an outlier
channel costs precision in one block only.

* A *row block* (activations) is 64 signed bytes, a float scale, and the integer that cancels the weights' zero point.
* A *panel block* (weights, keys or values) holds 16 columns: 16 steps of 16 x 4 bytes, then 16 float scales. Each byte
  is a signed 7-bit value plus `ZERO_POINT`.

AVX2 has no byte dot product into 32 bits. Widening after every multiplication halves its rate, so we add up a whole
block in 16 bits. Each 16-bit lane sums 32 products: one *half* of the block, either values 0, 1, 4, 5... or values
2, 3, 6, 7... The quantizers bound the Euclidean norm of each half (`MAX_ROW_NORM`, `MAX_PANEL_NORM`), so by
Cauchy-Schwarz the final sum fits. Partial sums may wrap around, which cancels out. Every instruction set gets the same
integers.

As in `vector`, `b` is an llvmlite `IRBuilder`.
"""

import os
from typing import Any, NamedTuple

import llvmlite.binding
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from asr.whisper.backends.int8.vector import (
    F32,
    FAST_MATH_FLAGS,
    I8,
    I16,
    I32,
    I64,
    broadcast,
    call,
    prefetch,
    read,
    write,
)

BLOCK = 64  # values that share one scale
TILE_ROWS = 6  # with two or four vectors of columns, the sums of this many rows fill the registers
ROW_BYTES = BLOCK + 8  # of a row block
PANEL = 16  # columns in a panel
PANEL_BYTES = (BLOCK + 4) * PANEL  # of a panel block
ZERO_POINT = 64  # makes a panel's bytes unsigned, as the dot product instructions require
MAX_ROW_NORM, MAX_PANEL_NORM = 252.0, 125.0  # rounding adds at most sqrt(32) / 2 to each: 254.9 * 127.9 < 2**15


class Avx2(NamedTuple):
    columns: int = 16  # in a tile
    wide_sums: bool = False  # whether products are summed in 32 bits, not 16


class AvxVnni(NamedTuple):
    columns: int = 16
    wide_sums: bool = True


class Avx512Vnni(NamedTuple):
    columns: int = 64
    wide_sums: bool = True


# An instruction set. Each is a distinct type to numba, which therefore compiles and caches separate kernels for it.
Isa = Avx2 | AvxVnni | Avx512Vnni


def best_isa() -> Isa | None:
    """The best instruction set of this processor that oneDNN's `ONEDNN_MAX_CPU_ISA` allows, or None without AVX2."""
    features = llvmlite.binding.get_host_cpu_features()
    max_isa = os.environ.get("ONEDNN_MAX_CPU_ISA", "ALL").upper()
    if not (features.get("avx2") and features.get("fma") and features.get("f16c")) or max_isa in ("SSE41", "AVX"):
        return None
    if max_isa in ("AVX2", "AVX512_CORE"):
        return Avx2()
    if features.get("avx512vnni") and not max_isa.startswith("AVX2"):
        return Avx512Vnni()
    return AvxVnni() if features.get("avxvnni") else Avx2()


def dot_step(b: Any, isa: type, sums: Any, weights: Any, values: Any) -> Any:
    """Add, to each 32-bit lane, its four unsigned `weights` bytes times its four signed `values` bytes."""
    if isa is not Avx2:
        return call(b, f"llvm.x86.avx512.vpdpbusd.{32 * sums.type.count}", sums.type, sums, weights, values)
    words, octets = ir.VectorType(I16, 16), ir.VectorType(I8, 32)
    pairs = call(b, "llvm.x86.avx2.pmadd.ub.sw", words, b.bitcast(weights, octets), b.bitcast(values, octets))
    return b.bitcast(b.add(b.bitcast(sums, words), pairs), sums.type)


def _widen(b: Any, isa: type, sums: Any) -> Any:
    """The sums as 32-bit integers. For AVX2, that adds each lane's two 16-bit halves."""
    if isa is not Avx2:
        return sums
    words = ir.VectorType(I16, 16)
    return call(b, "llvm.x86.avx2.pmadd.wd", sums.type, b.bitcast(sums, words), ir.Constant(words, [1] * 16))


def _disable_unrolling(latch: Any) -> None:
    """Forbid unrolling the loop that ends in this block: LLVM would reorder the additions and spill the sums."""
    module = latch.module
    hint = module.add_metadata(["llvm.loop.unroll.disable"])
    loop = ir.MDValue(module, [hint], name=str(len(module.metadata)))
    loop.operands = (loop, hint)  # LLVM requires a loop's metadata to start with a reference to itself
    latch.terminator.set_metadata("llvm.loop", loop)


def _emit_tile(b: Any, isa: type, rows: int, args: Any) -> None:
    """Emit the LLVM IR for a tile of `rows` rows. `left` is the address of row blocks, and `right` of panel blocks."""
    _, left, right, blocks, panel_stride, bias, out, out_stride, accumulate = args
    lanes = 16 if isa is Avx512Vnni else 8
    ints, floats = ir.VectorType(I32, lanes), ir.VectorType(F32, lanes)
    columns = range(0, isa().columns, lanes)
    cells = [(row, column) for row in range(rows) for column in columns]
    sums = {cell: cgutils.alloca_once(b, ints) for cell in cells}  # within one block
    totals = {cell: cgutils.alloca_once(b, floats) for cell in cells}  # scaled, over all blocks
    out_rows = [b.add(out, b.mul(out_stride, I64(row))) for row in range(rows)]
    for row, column in cells:
        b.store(read(b, bias, floats, 4 * column), totals[row, column])
        if column % PANEL == 0:
            prefetch(b, out_rows[row], 4 * column + 64)

    with cgutils.for_range(b, blocks) as block:
        row_block = b.add(left, b.mul(block.index, I64(TILE_ROWS * ROW_BYTES)))
        first_panel = b.add(right, b.mul(block.index, I64(PANEL_BYTES)))
        panels = {
            c: b.add(b.add(first_panel, I64(4 * (c % PANEL))), b.mul(panel_stride, I64(c // PANEL))) for c in columns
        }
        for row, column in cells:
            b.store(broadcast(b, read(b, row_block, I32, row * ROW_BYTES + BLOCK + 4), lanes), sums[row, column])
        with cgutils.for_range(b, I64(BLOCK // 4)) as step:
            addresses = {c: b.add(panels[c], b.mul(step.index, I64(4 * PANEL))) for c in columns}
            weights = {c: read(b, addresses[c], ints) for c in columns}
            for column in columns[:: PANEL // lanes]:
                prefetch(b, addresses[column], 2048)
            for row in range(rows):
                values = read(b, b.add(row_block, b.mul(step.index, I64(4))), I32, row * ROW_BYTES)
                for column in columns:
                    cell = sums[row, column]
                    b.store(dot_step(b, isa, b.load(cell), weights[column], broadcast(b, values, lanes)), cell)
            latch = b.block
        if rows == TILE_ROWS:
            _disable_unrolling(latch)
        for row, column in cells:
            dots = b.sitofp(_widen(b, isa, b.load(sums[row, column])), floats)
            dots = b.fmul(dots, read(b, panels[column], floats, BLOCK * PANEL))
            row_scale = broadcast(b, read(b, row_block, F32, row * ROW_BYTES + BLOCK), lanes)
            dots = b.fmul(dots, row_scale, flags=FAST_MATH_FLAGS)
            b.store(b.fadd(dots, b.load(totals[row, column]), flags=FAST_MATH_FLAGS), totals[row, column])

    with b.if_then(accumulate):
        for row, column in cells:
            total = totals[row, column]
            b.store(b.fadd(b.load(total), read(b, out_rows[row], floats, 4 * column)), total)
    for row, column in cells:
        write(b, out_rows[row], b.load(totals[row, column]), 4 * column)


def _make_tile(rows: int) -> Any:
    """Make the intrinsic for `out[:rows, :isa.columns] = bias + left @ right`. With `accumulate`, it adds to `out`."""

    @intrinsic
    def tile(  # type: ignore[no-untyped-def]
        _, isa, left, right, blocks, panel_stride, bias, out, out_stride, accumulate
    ):
        def generate(context: Any, b: Any, _: Any, args: Any) -> Any:
            _emit_tile(b, isa.instance_class, rows, args)
            return context.get_dummy_value()

        return types.none(isa, *[types.intp] * 7, types.boolean), generate

    return tile


full_tile, two_row_tile, one_row_tile = _make_tile(TILE_ROWS), _make_tile(2), _make_tile(1)
