import os
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT

from asr.whisper.backends.floats import FloatBackend
from asr.whisper.backends.int8 import check
from asr.whisper.backends.int8.backend import Int8Backend
from asr.whisper.backends.int8.tile import Avx2, best_isa
from asr.whisper.checkpoint.dimensions import ModelDimensions

pytestmark = pytest.mark.skipif(not best_isa(), reason="int8 needs AVX2")
SHAPE = ModelDimensions(80, 128, 2, 1, 1, 64, 0, ((0, 0),), frames=100, positions=16)


def relative_error(run):
    """The relative error of `run` on the int8 backend against `run` on the float one, with the same random inputs."""
    results = []
    for backend in (Int8Backend(best_isa()), FloatBackend("cpu")):
        rng = np.random.default_rng(0)

        def random(*size, backend=backend, rng=rng):
            return backend.array(rng.standard_normal(size, np.float32))

        results.append(backend.to_numpy(run(backend, backend.ops(SHAPE, 3, 100), random)))
    return np.linalg.norm(results[0] - results[1]) / np.linalg.norm(results[1])


@pytest.mark.parametrize("rows", [1, 2, 5, 6, 9, 100])
@pytest.mark.parametrize("preprocessing", ["nothing", "norm", "gelu"])
def test_linear_layers_with_outlier_channels(rows, preprocessing):
    def run(backend, ops, random):
        x = random(1, rows, 256)
        x[..., 0] *= 40
        layer = {"weight": backend.prepare(random(128, 256)), "bias": random(128)}
        layer |= {"norm": random(2, 256)} if preprocessing == "norm" else {}
        return ops.linear(x, layer, preprocessing == "gelu", add_to=random(1, rows, 128))

    assert relative_error(run) < 0.03


@pytest.mark.parametrize("width", [1, 4, 16, 64])
@pytest.mark.parametrize("sign", [1, -1])
def test_sixteen_bit_sums_do_not_overflow_when_the_vectors_are_parallel(width, sign):
    def run(backend, ops, _):
        x = np.float32(np.arange(64) < width)
        layer = {"weight": backend.prepare(sign * np.tile(x, (64, 1))), "bias": backend.zeros(64)}
        return ops.linear(backend.array(np.tile(x, (1, 6, 1))), layer)

    assert relative_error(run) < 0.03


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("quantized", [False, True])
def test_convolutions(stride, quantized):
    def run(backend, ops, random):
        weight = random(128, 192)
        layer = {"weight": backend.prepare(weight) if quantized else weight, "bias": random(128)}
        return ops.convolve(random(1, 20, 64), layer, stride)

    assert relative_error(run) < (0.03 if quantized else 1e-3)


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (3, 16), (101, 37)])
def test_products_in_floats(rows, columns):
    assert relative_error(lambda backend, _, random: backend.product(random(1, rows, 201), random(columns, 201))) < 1e-5


def test_rows_are_read_back_from_a_prepared_matrix():
    def run(backend, ops, random):
        return ops.embed(backend.prepare(random(64, 128)), backend.array([[0, 17, 63], [5, 5, 32]]))

    assert relative_error(run) < 0.02


def test_encoder_attention():
    def run(_, ops, random):
        ops.set_frame_counts(0, 1 + np.arange(100)[None] % 8)
        return ops.encoder_attention(random(1, 100, 384))

    assert relative_error(run) < 0.04


def test_decoder_attention_follows_a_window_to_its_new_row():
    def run(backend, ops, random):
        for row in range(3):
            ops.set_frame_counts(row, 1 + np.arange(frames := 100 - 30 * row)[None] % (row + 2))
            ops.cache_cross_kv(0, row, random(1, frames, 256))
        ops.self_attention(0, random(3, 4, 384), backend.array([[0, 1, 2, 3]] * 3), 4)
        ops.move_rows(backend.array([2]), backend.array([0]))
        # Multiplying by 1 copies the result, which the next call overwrites.
        attended = 1 * ops.self_attention(0, random(2, 1, 384), backend.array([[4], [2]]), 5)
        return backend.xp.concat([attended, ops.cross_attention(0, random(2, 1, 128))])

    assert relative_error(run) < 0.02


def test_onednn_max_cpu_isa_limits_the_instruction_set(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "avx2")
    assert type(best_isa()) is Avx2


VNNI_SCRIPT = """
import sys
import numpy as np
from llvmlite import ir
from asr.whisper.backends.int8 import products, tile, vector

def emulated(b, isa, sums, weights, values):
    if isa is tile.Avx2:
        return real(b, isa, sums, weights, values)
    count = 4 * sums.type.count
    octets, ints = ir.VectorType(vector.I8, count), ir.VectorType(vector.I32, count)
    products = b.mul(b.zext(b.bitcast(weights, octets), ints), b.sext(b.bitcast(values, octets), ints))
    for i in range(4):
        sums = b.add(sums, vector.shuffle(b, products, range(i, count, 4)))
    return sums

if sys.argv[1] == "assembly":
    from numba import typeof, types
    kinds = (types.intp, types.intp, types.uint8[:, :, ::1], types.float32[::1], types.intp, types.intp, types.boolean)
    signature = (typeof(getattr(tile, sys.argv[2])()), *kinds)
    products.multiply.compile(signature)
    print(products.multiply.inspect_asm(signature))
else:
    real, tile.dot_step = tile.dot_step, emulated
    rng = np.random.default_rng(0)
    x, weight, bias = (rng.standard_normal(size, np.float32) for size in ((15, 192), (128, 192), 128))
    panels, outs = np.empty((8, 3, tile.PANEL_BYTES), np.uint8), np.ones((3, 15, 128), np.float32)
    products.pack_weights(weight, panels)
    for isa, out in zip((tile.Avx2(), tile.AvxVnni(), tile.Avx512Vnni()), outs):
        products.linear(isa, x.ctypes.data, 768, np.zeros((0, 0), np.float32), False, panels, bias, out, True)
    print(np.abs(outs - outs[0]).max(), np.abs(outs[0] - 1 - bias - x @ weight.T).max())
"""


def run_vnni_script(tmp_path, *args, **settings):
    """Run `VNNI_SCRIPT` in a new process with an empty numba cache, and return what it prints."""
    environment = os.environ | settings | {"NUMBA_CACHE_DIR": str(tmp_path)}
    return subprocess.run(
        [sys.executable, "-c", VNNI_SCRIPT, *args],
        env=environment,
        cwd=ROOT,
        text=True,
        stdout=subprocess.PIPE,
        check=True,
    ).stdout


def test_the_vnni_tiles_match_avx2_with_vpdpbusd_emulated(tmp_path):
    error_between_isas, error_against_floats = np.array(run_vnni_script(tmp_path, "numbers").split(), float)
    assert error_between_isas < 1e-4
    assert error_against_floats < 1.5  # the outputs' standard deviation is 14


@pytest.mark.parametrize(
    ("processor", "isa", "register"), [("znver4", "Avx512Vnni", "zmm"), ("alderlake", "AvxVnni", "ymm")]
)
def test_the_vnni_tiles_compile_to_vpdpbusd(tmp_path, processor, isa, register):
    assembly = run_vnni_script(tmp_path, "assembly", isa, NUMBA_CPU_NAME=processor, NUMBA_CPU_FEATURES="")
    assert sum("vpdpbusd" in line and register in line for line in assembly.splitlines()) >= 12


def backend_in_a_new_process(tmp_path, **environment):
    program = "from asr.whisper.load import choose_backend; print(type(choose_backend('cpu', print)).__name__)"
    caches = {"NUMBA_CACHE_DIR": str(tmp_path / "numba"), "XDG_CACHE_HOME": str(tmp_path)}
    return subprocess.check_output([sys.executable, "-c", program], env=os.environ | caches | environment, text=True)


def test_the_kernels_are_checked_once_and_compiled_again_if_damaged(tmp_path):
    assert "Compiling" in backend_in_a_new_process(tmp_path)
    assert backend_in_a_new_process(tmp_path) == "Int8Backend\n"
    for file in tmp_path.glob("numba/**/*.nbc"):
        content = file.read_bytes()
        file.write_bytes(content[:2000] + bytes(2000) + content[4000:])
    assert backend_in_a_new_process(tmp_path).endswith("compiling them again\nInt8Backend\n")


def test_floats_are_used_if_the_kernels_cannot_be_compiled(tmp_path):
    printed = backend_in_a_new_process(tmp_path, NUMBA_CPU_NAME="generic")
    assert "floating-point ones are used" in printed
    assert printed.endswith("FloatBackend\n")


def test_the_check_notices_wrong_arithmetic(monkeypatch):
    check._compare_with_floats()
    monkeypatch.setattr("asr.whisper.backends.int8.attention.cross_attention", lambda *args: args[-1].fill(0))
    with pytest.raises(SystemExit, match="off"):
        check._compare_with_floats()
