"""A vector of 16 floats for numba, so that the kernels' inner loops never depend on the auto-vectorizer.

Memory is accessed through integer addresses, in bytes. A function whose first parameter is `b`, an llvmlite
`IRBuilder`, emits LLVM IR; `_primitive` makes such a function callable from a kernel. A *lane* is one element of a
vector.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
I8 = ir.IntType(8)
I16 = ir.IntType(16)
I32 = ir.IntType(32)
I64 = ir.IntType(64)
F32 = ir.FloatType()
FLOATS, HALVES, INTS = (ir.VectorType(kind, LANES) for kind in (F32, ir.HalfType(), I32))
ROUNDING_BIAS = 12582912.0  # 1.5 * 2**23: adding it leaves the nearest integer in a float's low bits
FAST_MATH_FLAGS = ("contract", "nnan", "nsz")


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("float32x16")


vector = VectorType()


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, FLOATS)


def read(b: Any, address: Any, kind: Any, offset: int = 0) -> Any:
    return b.load(_pointer(b, address, kind, offset), align=1)


def write(b: Any, address: Any, value: Any, offset: int = 0) -> None:
    b.store(value, _pointer(b, address, value.type, offset), align=1)


def _pointer(b: Any, address: Any, kind: Any, offset: int) -> Any:
    return b.bitcast(b.gep(b.inttoptr(address, I8.as_pointer()), [I64(offset)]), kind.as_pointer())


def call(b: Any, name: str, result: Any, *args: Any) -> Any:
    """Call the LLVM intrinsic `name`, whose return type is `result`."""
    return b.call(cgutils.get_or_insert_function(b.module, ir.FunctionType(result, [a.type for a in args]), name), args)


def prefetch(b: Any, address: Any, offset: int) -> None:
    call(b, "llvm.prefetch.p0", ir.VoidType(), _pointer(b, address, I8, offset), I32(0), I32(3), I32(1))


def shuffle(b: Any, value: Any, lanes: Any) -> Any:
    """A vector of the given lanes of `value`, in that order."""
    return b.shuffle_vector(value, value, ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes)))


def broadcast(b: Any, scalar: Any, lanes: int = LANES) -> Any:
    return shuffle(b, b.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), None), scalar, I32(0)), [0] * lanes)


def _primitive(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function that emits LLVM IR callable from numba."""

    def wrap(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, b: Any, _: Any, args: Any) -> Any:
            return emit(b, *args) or context.get_dummy_value()

        typed = signature, generate
        # numba needs a typing function with exactly as many parameters as the intrinsic.
        typers: list[Callable[..., Any]] = [lambda _, x: typed, lambda _, x, y: typed, lambda _, x, y, z: typed]
        return intrinsic(typers[len(signature.args) - 1])

    return wrap


def _maximum(b: Any, x: Any, y: Any) -> Any:
    return b.select(b.fcmp_ordered(">", x, y), x, y)


def _fadd(b: Any, x: Any, y: Any) -> Any:
    return b.fadd(x, y, flags=FAST_MATH_FLAGS)


def _fold(b: Any, x: Any, combine: Callable[..., Any], lanes: int = 1) -> Any:
    """Reduce x to `lanes` lanes by repeatedly combining its lower and upper halves."""
    while (half := x.type.count // 2) >= lanes:
        x = combine(b, shuffle(b, x, range(half)), shuffle(b, x, range(half, 2 * half)))
    return x


def _constant(value: float) -> Any:
    return ir.Constant(FLOATS, [value] * LANES)


def _round_to_ints(b: Any, x: Any) -> Any:
    """Integers whose low 16 bits are x, rounded."""
    return b.bitcast(_fadd(b, x, _constant(ROUNDING_BIAS)), INTS)


load = _primitive(vector(types.intp))(lambda b, address: read(b, address, FLOATS))
store = _primitive(types.none(types.intp, vector))(write)
load_half = _primitive(vector(types.intp))(lambda b, address: b.fpext(read(b, address, HALVES), FLOATS))
store_half = _primitive(types.none(types.intp, vector))(lambda b, address, x: write(b, address, b.fptrunc(x, HALVES)))
load_float = _primitive(types.float32(types.intp))(lambda b, address: read(b, address, F32))
store_float = _primitive(types.none(types.intp, types.float32))(write)
store_int = _primitive(types.none(types.intp, types.int32))(write)
splat = _primitive(vector(types.float32))(broadcast)
maximum = _primitive(vector(vector, vector))(_maximum)
fabs = _primitive(vector(vector))(lambda b, x: call(b, "llvm.fabs.v16f32", FLOATS, x))
sqrt = _primitive(vector(vector))(lambda b, x: call(b, "llvm.sqrt.v16f32", FLOATS, x))
reduce_sum = _primitive(types.float32(vector))(lambda b, x: b.extract_element(_fold(b, x, _fadd), I32(0)))
reduce_max = _primitive(types.float32(vector))(lambda b, x: b.extract_element(_fold(b, x, _maximum), I32(0)))


@_primitive(types.float32(vector, vector))
def max_with_half_sums(b: Any, x: Any, squares: Any) -> Any:
    """The maximum of x's lanes and of two sums of `squares`: over lanes 0, 1, 4, 5... and over lanes 2, 3, 6, 7..."""
    quarter_sums = _fold(b, squares, _fadd, 4)
    half_sums = _fadd(b, quarter_sums, shuffle(b, quarter_sums, [1, 0, 3, 2]))
    return b.extract_element(_fold(b, _maximum(b, _fold(b, x, _maximum, 4), half_sums), _maximum), I32(0))


@_primitive(vector(vector))
def exp2(b: Any, x: Any) -> Any:
    """2**x for x below 127, to a relative error of 1e-4."""
    x = _maximum(b, x, _constant(-40.0))  # below this, the result's square would be denormal, which is slow
    shifted = b.fadd(x, _constant(ROUNDING_BIAS))
    fraction = b.fsub(x, b.fsub(shifted, _constant(ROUNDING_BIAS)))
    power = _constant(0.0551716)
    for coefficient in (0.2426111, 0.693261, 0.999928):
        power = _fadd(b, b.fmul(power, fraction, flags=FAST_MATH_FLAGS), _constant(coefficient))
    exponent = b.shl(b.bitcast(shifted, INTS), ir.Constant(INTS, [23] * LANES))
    return b.bitcast(b.add(b.bitcast(power, INTS), exponent), FLOATS)


@_primitive(types.none(types.intp, types.UniTuple(vector, 4)))
def store_interleaved(b: Any, address: Any, vectors: Any) -> None:
    """Round four vectors, all within 0 to 127, into 64 bytes: lane 0 of each, then lane 1 of each, and so on."""
    packed = ir.Constant(INTS, None)
    for i in range(4):
        byte = b.and_(_round_to_ints(b, b.extract_value(vectors, i)), ir.Constant(INTS, [255] * LANES))
        packed = b.or_(packed, b.shl(byte, ir.Constant(INTS, [8 * i] * LANES)))
    write(b, address, packed)


@_primitive(types.UniTuple(types.int32, 2)(types.intp, types.UniTuple(vector, 4)))
def store_bytes(b: Any, address: Any, vectors: Any) -> Any:
    """Round four vectors into 64 signed bytes, in order. Returns the sums of bytes 0, 1, 4, 5... and 2, 3, 6, 7..."""
    int_vectors = []
    for i in range(8):
        eight_lanes = shuffle(b, b.extract_value(vectors, i // 2), range(8 * (i % 2), 8 * (i % 2) + 8))
        int_vectors.append(call(b, "llvm.x86.avx.cvt.ps2dq.256", ir.VectorType(I32, 8), eight_lanes))
    sums = int_vectors[0]
    for eight_lanes in int_vectors[1:]:
        sums = b.add(sums, eight_lanes)
    for half in range(2):
        part = int_vectors[4 * half : 4 * half + 4]
        words = [call(b, "llvm.x86.avx2.packssdw", ir.VectorType(I16, 16), *part[i : i + 2]) for i in (0, 2)]
        packed = b.bitcast(call(b, "llvm.x86.avx2.packsswb", ir.VectorType(I8, 32), *words), ir.VectorType(I32, 8))
        write(b, address, shuffle(b, packed, [0, 4, 1, 5, 2, 6, 3, 7]), 32 * half)
    sums = _fold(b, sums, lambda b, x, y: b.add(x, y), 4)
    sums = b.add(sums, shuffle(b, sums, [1, 0, 3, 2]))
    return cgutils.pack_array(b, [b.extract_element(sums, I32(i)) for i in (0, 2)])


def _overload_operator(symbol: Any, instruction: str) -> None:
    """Make a Python operator on two vectors compile to an LLVM instruction."""
    apply = _primitive(vector(vector, vector))(lambda b, x, y: getattr(b, instruction)(x, y, flags=FAST_MATH_FLAGS))

    @overload(symbol)
    def _(x, y):  # type: ignore[no-untyped-def]  # numba compares this signature with the lambda's
        return (lambda x, y: apply(x, y)) if x == vector and y == vector else None


for _symbol, _instruction in ((operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul")):
    _overload_operator(_symbol, _instruction)
_overload_operator(operator.truediv, "fdiv")


def _keep_alive(_: Any, array: Any) -> Any:
    """Keep an array allocated up to this call.

    numba frees an array after its last use, and access through an integer address doesn't count as a use.
    """
    return types.none(array), lambda context, *_: context.get_dummy_value()


keep_alive: Any = intrinsic(_keep_alive)
