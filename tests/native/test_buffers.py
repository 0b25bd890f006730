"""No kernel touches a byte outside its operands, at any length of tail."""

import ctypes
import mmap

import numpy as np
import pytest

from tflite_ops.arrays.promotion import numpy_dtype
from tflite_ops.ops import registry
from tflite_ops.runtime import library

# Past two of the longest blocks.
LENGTHS = range(1, 131)


@pytest.fixture(scope="module")
def pages():
    """For each operand, room for two copies of it between pages that fault when touched."""
    count, size = 9, 2 * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, (2 * count + 1) * size), np.uint8).reshape(-1, size)
    for guard in memory[::2]:
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard.ctypes.data), size, 0) == 0
    return list(memory[1::2])


def sample(dtype, low, high):
    real, imaginary = np.random.default_rng(0).uniform(low, high, (2, len(LENGTHS)))
    if dtype.is_float or dtype.is_complex:
        # Whatever takes a cold path must leave its neighbours' bits alone.
        real[[40, 75, 100]] = np.nan, 1e30, 1e-40
    values = (
        real + 1j * imaginary if dtype.is_complex else real > 0 if dtype.kind == "bool" else real
    )
    with np.errstate(all="ignore"):
        return values.astype(numpy_dtype(dtype.name)).view(np.uint8)


def check_signature(c, function, op, signature, pages):
    inputs = [
        sample(dtype, *span) for dtype, span in zip(signature.inputs, op.typical, strict=True)
    ]
    sizes = [dtype.bits // 8 for dtype in (signature.output, *signature.inputs)]
    starts = [page.ctypes.data for page in pages[: len(sizes)]]
    for page, values in zip(pages[1:], inputs, strict=False):
        page[: len(values)] = page[-len(values) :] = values
    output = pages[0]

    def call(count, addresses):
        assert c.tflite_ops_function_run(*map(ctypes.c_void_p, (function, count, *addresses))) == 0

    call(len(LENGTHS), starts)
    whole = output[: len(LENGTHS) * sizes[0]].tobytes()
    for count in LENGTHS:
        used = count * sizes[0]
        output.fill(0xA5)
        call(count, starts)
        assert output[:used].tobytes() == whole[:used] and output[used] == 0xA5, (signature, count)
        call(
            count,
            [start + len(output) - count * size for start, size in zip(starts, sizes, strict=True)],
        )
        assert output[-used:].tobytes() == whole[-used:], (signature, count)


@pytest.mark.parametrize("name", registry.elementwise_ops())
def test_every_length_beside_guard_pages_gives_the_same_bits(name, isa, pages):
    op, c = registry.elementwise_ops()[name], library.load().c
    for signature in op.signatures:
        types = np.intc([dtype.c_enum for dtype in (*signature.inputs, signature.output)])
        function = c.tflite_ops_function_create(
            op.custom_name.encode(), types.ctypes.data, len(op.inputs), None, isa.encode(), None, 0
        )
        assert function
        check_signature(c, function, op, signature, pages)
        c.tflite_ops_function_delete(function)
