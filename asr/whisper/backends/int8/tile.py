"""The innermost matrix product, written for each x86 instruction set.

Both operands are quantized in blocks of 64 values along the summed axis, each block with its own scale, so an outlier
channel costs precision in one block only.

* A *row block* (activations) is 64 signed bytes, a float scale, and the integer that cancels the weights' offset.
* A *panel block* (weights, keys or values) holds 16 columns: 16 steps of 16 x 4 bytes, each `OFFSET` above a 7-bit
  value, then 16 float scales.

AVX2 has no byte dot product into 32 bits. Widening after every multiplication halves its rate, so we add up a whole
block in 16 bits, 32 products a lane. The quantizers bound each lane's two vectors in length (`ROW_NORM`, `PANEL_NORM`),
so by Cauchy-Schwarz the final sum fits; partial sums may wrap, which cancels. Every instruction set gets the same
integers.
"""

import os
from typing import Any, NamedTuple

import llvmlite.binding
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from asr.whisper.backends.int8.vector import F32, FAST, I8, I16, I32, I64, call, prefetch, read, spread, write

BLOCK = 64
ROWS = 6  # rows in a tile: with two or four vectors of columns they fill the registers
ROW_BYTES = BLOCK + 8
PANEL = 16
PANEL_BYTES = (BLOCK + 4) * PANEL
OFFSET = 64
ROW_NORM, PANEL_NORM = 252.0, 125.0  # rounding adds at most sqrt(32) / 2 to each: 254.9 * 127.9 < 2**15


class Avx2(NamedTuple):
    columns: int = 16
    wide_sums: bool = False


class AvxVnni(NamedTuple):
    columns: int = 16
    wide_sums: bool = True


class Avx512Vnni(NamedTuple):
    columns: int = 64
    wide_sums: bool = True


Isa = Avx2 | AvxVnni | Avx512Vnni  # each is a type to numba, which so compiles and caches the kernels for each apart


def best_isa() -> Isa | None:
    """What this processor offers, within oneDNN's `ONEDNN_MAX_CPU_ISA` mask; None without AVX2."""
    has = llvmlite.binding.get_host_cpu_features()
    mask = os.environ.get("ONEDNN_MAX_CPU_ISA", "ALL").upper()
    if not (has.get("avx2") and has.get("fma") and has.get("f16c")) or mask in ("SSE41", "AVX"):
        return None
    if mask in ("AVX2", "AVX512_CORE"):
        return Avx2()
    if has.get("avx512vnni") and not mask.startswith("AVX2"):
        return Avx512Vnni()
    return AvxVnni() if has.get("avxvnni") else Avx2()


def dot_step(b: Any, isa: type, sums: Any, weights: Any, values: Any) -> Any:
    """Add, to each 32-bit lane, its four unsigned `weights` bytes times its four signed `values` bytes."""
    if isa is not Avx2:
        return call(b, f"llvm.x86.avx512.vpdpbusd.{32 * sums.type.count}", sums.type, sums, weights, values)
    words, octets = ir.VectorType(I16, 16), ir.VectorType(I8, 32)
    pairs = call(b, "llvm.x86.avx2.pmadd.ub.sw", words, b.bitcast(weights, octets), b.bitcast(values, octets))
    return b.bitcast(b.add(b.bitcast(sums, words), pairs), sums.type)


def _widen(b: Any, isa: type, sums: Any) -> Any:
    if isa is not Avx2:
        return sums
    words = ir.VectorType(I16, 16)
    return call(b, "llvm.x86.avx2.pmadd.wd", sums.type, b.bitcast(sums, words), ir.Constant(words, [1] * 16))


def _keep_rolled(latch: Any) -> None:
    """Forbid unrolling the loop that ends in this block: LLVM would reorder the additions and spill the sums."""
    module = latch.module
    hint = module.add_metadata(["llvm.loop.unroll.disable"])
    loop = ir.MDValue(module, [hint], name=str(len(module.metadata)))
    loop.operands = (loop, hint)  # a loop's node must name itself first
    latch.terminator.set_metadata("llvm.loop", loop)


def _emit(b: Any, isa: type, rows: int, args: Any) -> None:
    _, left, right, blocks, panel_stride, bias, out, out_stride, onto = args
    lanes = 16 if isa is Avx512Vnni else 8
    ints, floats = ir.VectorType(I32, lanes), ir.VectorType(F32, lanes)
    columns = range(0, isa().columns, lanes)
    cells = [(row, column) for row in range(rows) for column in columns]
    sums = {cell: cgutils.alloca_once(b, ints) for cell in cells}
    totals = {cell: cgutils.alloca_once(b, floats) for cell in cells}
    outs = [b.add(out, b.mul(out_stride, I64(row))) for row in range(rows)]
    for row, column in cells:
        b.store(read(b, bias, floats, 4 * column), totals[row, column])
        if column % PANEL == 0:
            prefetch(b, outs[row], 4 * column + 64)

    with cgutils.for_range(b, blocks) as block:
        row_block = b.add(left, b.mul(block.index, I64(ROWS * ROW_BYTES)))
        first = b.add(right, b.mul(block.index, I64(PANEL_BYTES)))
        panels = {c: b.add(b.add(first, I64(4 * (c % PANEL))), b.mul(panel_stride, I64(c // PANEL))) for c in columns}
        for row, column in cells:
            b.store(spread(b, read(b, row_block, I32, row * ROW_BYTES + BLOCK + 4), lanes), sums[row, column])
        with cgutils.for_range(b, I64(BLOCK // 4)) as step:
            at = {c: b.add(panels[c], b.mul(step.index, I64(4 * PANEL))) for c in columns}
            weights = {c: read(b, at[c], ints) for c in columns}
            for column in columns[:: PANEL // lanes]:
                prefetch(b, at[column], 2048)
            for row in range(rows):
                four = read(b, b.add(row_block, b.mul(step.index, I64(4))), I32, row * ROW_BYTES)
                for column in columns:
                    cell = sums[row, column]
                    b.store(dot_step(b, isa, b.load(cell), weights[column], spread(b, four, lanes)), cell)
            latch = b.block
        if rows == ROWS:
            _keep_rolled(latch)
        for row, column in cells:
            dots = b.sitofp(_widen(b, isa, b.load(sums[row, column])), floats)
            dots = b.fmul(dots, read(b, panels[column], floats, BLOCK * PANEL))
            dots = b.fmul(dots, spread(b, read(b, row_block, F32, row * ROW_BYTES + BLOCK), lanes), flags=FAST)
            b.store(b.fadd(dots, b.load(totals[row, column]), flags=FAST), totals[row, column])

    with b.if_then(onto):
        for row, column in cells:
            b.store(b.fadd(b.load(totals[row, column]), read(b, outs[row], floats, 4 * column)), totals[row, column])
    for row, column in cells:
        write(b, outs[row], b.load(totals[row, column]), 4 * column)


def _tile(rows: int) -> Any:
    """`out[:rows, :isa.columns] = bias + left @ right`, added to what `out` holds if `onto`."""

    @intrinsic
    def tile(_, isa, left, right, blocks, panel_stride, bias, out, out_stride, onto):  # type: ignore[no-untyped-def]
        def generate(context: Any, b: Any, _: Any, args: Any) -> Any:
            _emit(b, isa.instance_class, rows, args)
            return context.get_dummy_value()

        return types.none(isa, *[types.intp] * 7, types.boolean), generate

    return tile


full_tile, double_tile, single_tile = _tile(ROWS), _tile(2), _tile(1)
