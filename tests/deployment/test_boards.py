"""The ARM libraries under qemu, inside the real runtimes. See also pytest's `--boards`."""

import importlib

import numpy as np
import pytest
from comparison import differences, seeded_inputs
from support import call_on, run
from support.boards import BOARDS

from tflite_ops.arrays.promotion import numpy_dtype
from tflite_ops.language.dtypes import float32
from tflite_ops.ops import registry
from tflite_ops.ops.definition import Signature
from tflite_ops.runtime.library import load
from tools.accuracy.cases import Case, cases
from tools.accuracy.check import measure, sample
from tools.accuracy.reference import reference

OPS = registry.elementwise_ops()
# They round the same operations. 32-bit ARM, like baseline x86-64, has no fused multiply-add.
TWINS = {"linux-aarch64": "avx2", "linux-armv7": "baseline"}


def run_kernel(runtime, name, types, attributes, count, inputs, output_size, in_place, isa):
    """On bytes, since the 32-bit board has no ml_dtypes."""
    import ctypes

    from tflite_ops.runtime.library import load

    c = load().c
    arrays = [np.frombuffer(each, np.uint8).copy() for each in inputs]
    output = arrays[-1] if in_place else np.empty(output_size, np.uint8)
    types, attributes = np.int32(types), np.float64(attributes)
    error = ctypes.create_string_buffer(256)
    function = c.tflite_ops_function_create(
        name.encode(), types.ctypes, len(inputs), attributes.ctypes, isa, error, len(error)
    )
    assert function, error.value
    assert (
        c.tflite_ops_function_run(function, count, output.ctypes, *(a.ctypes for a in arrays)) == 0
    )
    c.tflite_ops_function_delete(function)
    return output.tobytes()


def runner(board, case, *, in_place=False, isa=None):
    types = [dtype.c_enum for dtype in (*case.signature.inputs, case.signature.output)]
    attributes = list((case.op.attributes | case.attributes).values())
    dtype = numpy_dtype(case.signature.output)

    def run_there(inputs):
        count, data = len(inputs[0]), [each.tobytes() for each in inputs]
        call = (
            case.op.custom_name,
            types,
            attributes,
            count,
            data,
            count * dtype.itemsize,
            in_place,
            isa and isa.encode(),
        )
        return np.frombuffer(call_on(board, run_kernel, *call), dtype)

    return run_there


@pytest.mark.parametrize("name", OPS)
def test_accuracy(name):
    for case in cases(OPS[name]):
        runners = {board: runner(board, case) for board in BOARDS}
        for board, (worst,) in measure(case, runners, sample(case, runners, 2000)).items():
            assert worst.error <= case.bound, f"{case.name} on {board}: {worst}"


@pytest.mark.parametrize("board", BOARDS)
def test_same_bits_as_the_x86_twin(board):
    """So the exhaustive sweeps on x86-64 speak for ARM too."""
    if TWINS[board] not in load().isas:
        pytest.skip(f"needs a host with {TWINS[board]}")
    found = []
    for case in (case for op in OPS.values() for case in cases(op)):
        inputs = seeded_inputs(case, 2000)
        expected = case.runner(TWINS[board])(inputs)
        found += differences(case, inputs, runner(board, case)(inputs), expected)
    assert not found, "\n".join(found)


def test_rsqrt_on_every_significand():
    """It starts from ARM's own estimate, so no sweep on x86-64 speaks for it."""
    case = Case(OPS["rsqrt"], Signature((float32,), float32))
    x = np.arange(*np.float32([1, 4]).view(np.int32), dtype=np.int32).view(np.float32)
    assert reference(case, [x]).errors(runner("linux-aarch64", case)([x])).max() <= case.bound


def test_a_signalling_nan_leaves_its_neighbours_alone():
    """The tests for a rare path are combined across the vectors of a block."""
    for op in OPS.values():
        for case in cases(op):
            if case.signature.inputs != (float32,):
                continue
            rare = np.float32([1e-40, 1e-30, -1e-30, 1e30, -1e30, 200, -200, 0, np.inf])
            x = np.full((len(rare), 16, 16), 0x7FA00000, np.uint32).view(np.float32)
            x[:, range(16), range(16)] = rare[:, None]
            run_there = runner("linux-aarch64", case)
            among_nans = run_there([x.ravel()]).reshape(x.shape)[:, range(16), range(16)]
            inputs = [rare.repeat(16)]
            assert not differences(case, inputs, among_nans.ravel(), run_there(inputs))


@pytest.mark.parametrize("in_place", [False, True])
def test_armv7_keeps_a_rare_subnormal(in_place):
    """Only one chunk in each call leaves NEON: for its input, or for its result."""
    case = next(each for each in cases(OPS["multiply"]) if each.name == "multiply float32")
    for position in (0, 255, 256, 700, 999):
        for a, b in ((1e-40, 1e10), (1e-30, 1e-10)):
            x, y = np.random.default_rng(0).uniform(1, 2, (2, 1000)).astype(np.float32)
            x[position], y[position] = a, b
            got = runner("linux-armv7", case, in_place=in_place)([x, y])
            np.testing.assert_array_equal(got, x * y)


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize("name", ["black_scholes", "option_book", "transmission_line"])
def test_converted_model_gives_tensorflows_results(name, board):
    from tflite_ops import converter

    example = importlib.import_module(f"tflite_ops.models.{name}")
    function, inputs = example.build(), example.example_inputs(1001, 0)
    model = converter.convert(function)
    with pytest.raises((RuntimeError, ValueError), match="unresolved custom op"):
        run(model, inputs, board, stock=True)
    got = run(model, inputs, board, num_threads=2)
    for key, tensor in function(**inputs).items():
        # A price is the difference of two far larger terms, so the error follows the largest.
        expected = tensor.numpy()
        tolerance = 100 * np.finfo(expected.dtype).eps * np.abs(expected).max()
        np.testing.assert_allclose(got[key], expected, rtol=0, atol=tolerance, err_msg=key)
