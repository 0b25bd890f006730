"""tflite_ops.math on arrays. The kernels' accuracy is tested elsewhere."""

import inspect
import subprocess
import sys
import threading

import ml_dtypes
import numpy as np
import pytest
from scipy import special
from support import call_on

from tflite_ops import math as m
from tflite_ops.arrays.promotion import numpy_dtype
from tflite_ops.ops.stub import math_stub, stock_ops

X = np.linspace(-2, 2, 60, dtype=np.float32)


def assert_same(got, expected):
    np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize("name", stock_ops())
def test_every_signature_gives_its_type_in_any_layout(name):
    op, function = stock_ops()[name], getattr(m, name)
    for signature in op.signatures:
        inputs = [np.arange(1, 13).astype(numpy_dtype(each)) for each in signature.inputs]
        keywords = {"dtype": signature.output.name} if op.takes_output_dtype else {}
        first, again = function(*inputs, **keywords), function(*inputs, **keywords)
        strided = function(*[np.repeat(each, 2)[::2] for each in inputs], **keywords)
        assert first.dtype.name == signature.output.name
        assert first.tobytes() == again.tobytes() == strided.tobytes()


@pytest.mark.parametrize("value", [0.5, 1, True, [1, 2], [[0.5], [1.5]], (0.25, 1), [], 2**70])
def test_plain_python_is_float64(value):
    got = m.erf(value)
    assert got.dtype == np.float64
    assert isinstance(got, np.ndarray if np.ndim(value) else np.float64)
    np.testing.assert_allclose(got, special.erf(np.array(value, float)), rtol=1e-14)


def test_integers():
    assert_same(m.abs([-3, 2**62 + 1]), np.array([3, 2**62 + 1]))
    assert_same(m.scale([1, 2, 3], scale=0.5), np.array([0.5, 1, 1.5]))
    assert m.exp(1).dtype == np.float64
    assert m.exp(np.int32(1)).dtype == np.float32
    assert_same(m.bitwise_and(np.uint8([255, 3]), 6), np.uint8([6, 2]))
    with pytest.raises(OverflowError, match="300 is out of the range of uint8"):
        m.bitwise_and(np.uint8([1]), 300)


@pytest.mark.parametrize("repeat", range(2))
def test_promotion_follows_numpy_2(repeat):
    assert_same(m.divide(X, 3.0), X / np.float32(3))
    assert_same(m.divide(3.0, X[::2]), np.float32(3) / X[::2])
    assert_same(m.divide(3, X), np.float32(3) / X)
    assert_same(m.divide(X, X.astype(np.float64) + 5), X / (X.astype(np.float64) + 5))
    assert_same(m.divide(np.arange(4), 0.5), np.arange(4) / 0.5)
    assert_same(m.where(X > 0, X, 0), np.where(X > 0, X, np.float32(0)))
    assert_same(m.where(X > 0, 1.0, -1.0), np.where(X > 0, 1.0, -1.0))
    assert m.betainc(np.float32([2]), 0.1, np.array([0.5])) == m.betainc(2, 0.1, 0.5)
    assert m.multiply(X, 1j).dtype == np.complex64
    assert m.multiply(X.astype(ml_dtypes.bfloat16), 2.0).dtype == ml_dtypes.bfloat16


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1)


LAYOUTS = {
    "strided": lambda x: x[::3],
    "reversed": lambda x: x[::-1],
    "fortran": lambda x: x.reshape(6, 10).T,
    "permuted": lambda x: x.reshape(3, 4, 5).transpose(1, 2, 0)[:, 1:],
    "broadcast": lambda x: np.broadcast_to(x, (3, 60)),
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "unaligned and read-only": unaligned,
    "0-d": lambda x: x[7:8].reshape(()),
    "empty": lambda x: x.reshape(6, 10)[:0],
    "rank 32": lambda x: x.reshape((1,) * 30 + (6, 10))[..., ::2],
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(layout):
    for _ in range(2):
        got = m.erf(layout(X))
        assert got.dtype == np.float32
        np.testing.assert_array_equal(got, layout(m.erf(X)))


def test_fortran_order_is_kept():
    assert m.erf(X.reshape(6, 10).T).flags.f_contiguous


def test_broadcasting():
    x, y = X.reshape(3, 1, 20), np.float32([[1], [2], [4], [7]])
    assert_same(m.divide(x, y), x / y)
    with pytest.raises(ValueError, match=r"divide cannot broadcast the shapes \(60,\) and \(7,\)"):
        m.divide(X, X[:7])


WINDOWS = {
    "itself": (np.s_[:], np.s_[:]),
    "ahead": (np.s_[:-1], np.s_[1:]),
    "behind": (np.s_[1:], np.s_[:-1]),
    "mirrored": (np.s_[:], np.s_[::-1]),
    "interleaved": (np.s_[::2], np.s_[1::2]),
    "spread": (np.s_[:30], np.s_[:60:2]),
    "from one element": (np.s_[3:4], np.s_[:]),
}


@pytest.mark.parametrize("size", [60, 5000])
@pytest.mark.parametrize(("source", "target"), WINDOWS.values(), ids=WINDOWS)
def test_out_may_overlap_an_input(source, target, size):
    for function in (m.erf, lambda x, **out: m.subtract(np.ones_like(x), x, **out)):
        data = np.linspace(-2, 2, size, dtype=np.float32)
        expected = data.copy()
        expected[target] = function(data[source].copy())
        out = data[target]
        assert function(data[source], out=out) is out
        assert_same(data, expected)


def test_out_in_place_swapped_and_over_another_type():
    x = X.copy()
    assert m.erf(x, out=x) is x
    assert_same(x, m.erf(X))
    assert m.erf(X, out=(x,)) is x
    swapped = np.zeros(60, X.dtype.newbyteorder())
    np.testing.assert_array_equal(m.erf(X, out=swapped), x)
    z = np.tile(X, 50) * np.complex64(3 + 4j)
    expected = m.abs(z)
    assert_same(m.abs(z, out=z.view(np.float32)[-z.size :]), expected)


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        (np.zeros(60), TypeError, "erf gives float32 here, but out is float64"),
        (np.zeros(59, np.float32), ValueError, r"shape \(60,\) here, but out has \(59,\)"),
        (np.zeros((), np.float32), ValueError, "shape"),
        (np.frombuffer(bytes(240), np.float32), ValueError, "read-only"),
        ([0.0] * 60, TypeError, "must be a NumPy array, got list"),
    ],
)
def test_a_wrong_out_is_refused_untouched(out, error, message):
    m.erf(X)
    with pytest.raises(error, match=message):
        m.erf(X, out=out)
    assert not np.any(out)


@pytest.mark.parametrize("x", [np.arange(3), np.array(["a"]), X * 1j, np.array([None]), None])
def test_a_wrong_type_names_the_op_and_the_types(x):
    got = np.asarray(x).dtype.name
    with pytest.raises(TypeError, match=f"erf does not take {got}; it takes float16, bfloat16"):
        m.erf(x)


def test_attributes():
    for _ in range(2):
        assert_same(m.scale(X, scale=2, bias=1.5), X * 2 + np.float32(1.5))
        assert_same(m.scale(X, scale=3, bias=1, bias_after_scale=False), (X + 1) * 3)
        assert not np.signbit(m.scale(np.float32([-0.0]), bias=0.0))
        assert np.signbit(m.scale(np.float32([-0.0]), bias=-0.0))
    assert_same(m.scale(x=X, scale=np.float32(2)), X * 2)
    with pytest.raises(TypeError, match="unexpected keyword argument 'alpha'"):
        m.softplus(X, alpha=2)
    with pytest.raises(TypeError, match="beta must be one fixed number, got ndarray"):
        m.softplus(X, beta=X)
    with pytest.raises(TypeError, match="must be True or False"):
        m.gelu(X, approximate="none")
    with pytest.raises(TypeError, match="missing 1 required positional argument: 'y'"):
        m.divide(X)
    with pytest.raises(TypeError, match="multiple values for argument 'x'"):
        m.divide(X, X, x=X)
    with pytest.raises(TypeError, match="takes the inputs x, but got 2"):
        m.erf(X, X)
    with pytest.raises(TypeError, match="keyword-only argument: 'dtype'"):
        m.cast(X)
    for _ in range(2):
        assert_same(m.subtract(y=X, x=2 * X), X)
        assert_same(m.subtract(X, y=2.0), X - 2)
        assert_same(m.subtract(2.0, X[::2]), 2 - X[::2])


def test_cast_to_the_same_type_copies():
    copy = m.cast(X, dtype=np.float32)
    assert_same(copy, X)
    assert not np.shares_memory(copy, X)


def test_a_mask_survives():
    got = m.divide(np.ma.masked_less(X, 0), np.ma.masked_greater(X, 1))
    assert_same(got.mask, (X < 0) | (X > 1))
    assert_same(got.compressed(), np.ones(got.count(), np.float32))


def test_the_gil_is_released():
    """Only then can this thread see the output half written."""
    x = np.full(1 << 22, 2.5)
    m.tan(x[:1])
    for _ in range(20):
        out = np.zeros_like(x)
        thread = threading.Thread(target=m.tan, args=[x], kwargs={"out": out})
        thread.start()
        while not out[0] and thread.is_alive():
            pass
        was_half_written = not out[-1]
        thread.join()
        if was_half_written:
            return
    pytest.fail("no Python ran during the kernel")


def test_beside_numpy_1():
    def compute(runtime):
        m = tflite_ops.math  # noqa: F821
        x = np.float32([[-1, 0.5], [2, 3]])
        return m.erf(x), m.erf(x), m.divide(x.T, 1e30), m.erf(1)

    x = np.float32([[-1, 0.5], [2, 3]])
    expected = m.erf(x), m.erf(x), x.T / np.float32(1e30), m.erf(1)
    for got, each in zip(call_on("tflite-runtime", compute), expected, strict=True):
        assert_same(got, each)


def test_help_shows_the_parameters_and_the_bound():
    assert str(inspect.signature(m.softplus)) == "(x, *, beta=1.0, out=None)"
    assert "3 ULP" in m.erf.__doc__
    assert {"erf", "where"} <= set(dir(m))


def test_mypy_reads_the_stub(tmp_path):
    (tmp_path / "m.pyi").write_text(math_stub())
    (tmp_path / "user.py").write_text(
        "import m\nm.softplus([1.0], beta=2)\nm.softplus([1.0], alpha=2)\nm.no_such_op(1.0)\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", "user.py"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    places = [line.partition(": error")[0] for line in report.splitlines() if ": error" in line]
    assert set(places) == {"user.py:3", "user.py:4"}, report


@pytest.mark.parametrize(
    ("dtype", "bias"), [(np.int32, 3e9), (np.int32, np.nan), (np.int64, 2**53 + 1)]
)
def test_an_attribute_that_the_integers_cannot_hold_is_refused(dtype, bias):
    with pytest.raises((TypeError, ValueError), match="'bias' must be smaller than 2"):
        m.scale(dtype([0]), bias=bias)
