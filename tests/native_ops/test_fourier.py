"""The Fourier kernels' accuracy, and what random calls of a few points do not reach."""

from functools import cache

import numpy as np
import pytest
import scipy.fft
import tensorflow as tf
from support import Runner, run

from tflite_ops import converter, model_file
from tflite_ops.inspection import is_taken_over
from tflite_ops.model_file import Model, Subgraph, Tensor, constant, operator, to_bytes

COMPLEX_OF = {"float32": "complex64", "float64": "complex128"}
WIDER = {"float32": np.float64, "float64": np.longdouble}
# Rows and lengths: one row in each lane, split rows, passes of primes, and convolutions.
ROWS = [(40, n) for n in (*range(5, 18), 60, 64, 97, 127, 131, 210, 257, 400, 441, 1001, 1024)]
ROWS += [(2, n) for n in (256, 1000, 1009, 2 * 1013, 2187, 4096, 127 * 61, 10_007, 44_100, 2**16)]
# SciPy sums these primes directly, which is more accurate than a tight convolution.
ROWS += [(1, 4 * 89), (3, 4 * 59), (1, 3 * 131), (1, 6 * 67), (5, 103), (3, 197)]
SHAPES = [(shape, 1) for shape in ROWS]
SHAPES += [((2, 48, 70), 2), ((1, 131, 37), 2), ((1, 600, 34), 2), ((1, 9, 20, 33), 3)]
SHAPES += [((7, 8, 5), 2), ((5, 12, 8), 2), ((3, 10, 13), 2)]


def noise(shape, dtype):
    parts = np.random.default_rng(0).normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1] if "complex" in dtype else parts[0]).astype(dtype)


def model_of(*nodes):
    """Each is a name, the data, the constant inputs, the output's type and the attributes."""
    graph = Subgraph()
    for name, x, constants, dtype, attributes in nodes:
        graph.inputs.append(Tensor(f"x{len(graph.inputs)}", x.dtype.name, x.shape))
        graph.outputs.append(Tensor(f"y{len(graph.outputs)}", dtype, ()))
        inputs = [graph.inputs[-1], *map(constant, constants)]
        graph.operators.append(operator(name, inputs, graph.outputs[-1:], attributes))
    return to_bytes(Model([graph])), [node[1] for node in nodes]


def transform(kind, shape, rank, real):
    lengths = np.int32(shape[-rank:])
    sizes = (*shape[:-1], shape[-1] // 2 + 1) if kind == "IRFFT" else shape
    x = noise(sizes, real if kind == "RFFT" else COMPLEX_OF[real])
    constants = [lengths, np.arange(-rank, 0, dtype=np.int32)]
    return f"{kind}ND", x, constants, real if kind == "IRFFT" else COMPLEX_OF[real], {}


def error(got, exact):
    return float(np.sqrt(np.sum(abs(got - exact) ** 2) / np.sum(abs(exact) ** 2)))


@cache
def accuracy_cases(kind, real):
    """The model, its inputs, the exact results and SciPy's errors."""
    nodes = [transform(kind, shape, rank, real) for shape, rank in SHAPES]
    in_scipy, references = getattr(scipy.fft, f"{kind.lower()}n"), []
    for _, x, (lengths, axes), _, _ in nodes:
        exact = in_scipy(x * np.ones(1, WIDER[real]), lengths, axes)
        references.append((exact, error(in_scipy(x, lengths, axes), exact)))
    return *model_of(*nodes), references


def assert_accurate(kind, real, **options):
    if np.finfo(WIDER[real]).eps >= np.finfo(real).eps:
        pytest.skip("long double is double here")
    content, feeds, references = accuracy_cases(kind, real)
    results = zip(SHAPES, run(content, feeds, **options), references, strict=True)
    ratios = {shape: error(y, exact) / scipys for shape, y, (exact, scipys) in results}
    assert {shape: ratio for shape, ratio in ratios.items() if not ratio <= 2} == {}


each_kind = pytest.mark.parametrize("kind", ["FFT", "IFFT", "RFFT", "IRFFT"])
each_precision = pytest.mark.parametrize("real", COMPLEX_OF)


@each_kind
@each_precision
def test_error_is_at_most_twice_scipys(kind, real, isa):
    assert_accurate(kind, real, isa=isa)


@each_kind
@each_precision
def test_error_on_each_runtime(kind, real, runtime):
    assert_accurate(kind, real, runtime=runtime)


def short_time(x, length, step, spectrum="complex", bank=()):
    attributes = {"frame_step": step, "fft_length": length, "spectrum": spectrum}
    dtype = COMPLEX_OF[x.dtype.name] if spectrum == "complex" else x.dtype.name
    return "Stft", x, [np.hamming(length).astype(x.dtype), *bank], dtype, attributes


def inverse_short_time(shape, length, step):
    attributes = {"frame_step": step, "fft_length": length}
    spectra = noise((*shape, length // 2 + 1), "complex64")
    return "InverseStft", spectra, [np.hamming(length).astype("f")], "float32", attributes


def test_any_number_of_threads_gives_the_same_bits(runtime):
    sound = noise((3, 60_000), "float32")
    content, feeds = model_of(
        transform("FFT", (1701, 240), 1, "float32"),
        transform("RFFT", (67, 4096), 1, "float32"),
        transform("IFFT", (100, 509), 1, "float64"),
        transform("IRFFT", (3, 300, 330), 2, "float32"),
        short_time(sound, 400, 160),
        short_time(
            sound, 400, 160, "power", [np.triu(np.tril(noise((201, 40), "float32"), 3), -9)]
        ),
        inverse_short_time((3, 401), 400, 90),
        inverse_short_time((101,), 4096, 1024),
        inverse_short_time((2, 700), 256, 300),
    )
    alone = run(content, feeds, runtime, num_threads=1)
    for threads in (2, 5):
        for y, expected in zip(
            run(content, feeds, runtime, num_threads=threads), alone, strict=True
        ):
            np.testing.assert_array_equal(y, expected)


@each_kind
@pytest.mark.parametrize("length", [64, 75, 262])
def test_a_row_of_nan_spoils_no_other(kind, length):
    content, (x,) = model_of(transform(kind, (20, length), 1, "float32"))
    (clean,) = run(content, [x])
    x[3] = np.nan
    (y,) = run(content, [x])
    assert np.isnan(y[3]).all()
    np.testing.assert_array_equal(np.delete(y, 3, 0), np.delete(clean, 3, 0))


@pytest.mark.parametrize(("real", "exponent"), [("float32", 100), ("float64", 900)])
def test_magnitudes_neither_overflow_nor_vanish(real, exponent):
    scales = np.exp2([[0], [exponent], [-exponent]]).astype(real)
    (y,) = run(*model_of(short_time(noise((300,), real) * scales, 100, 50, "magnitude")))
    np.testing.assert_array_equal(y, y[0] * scales[..., None])


def test_plans_follow_the_length_from_call_to_call(runtime):
    x, lengths = Tensor("x", "float32", (20, 300)), Tensor("lengths", "int32", (2,))
    y = Tensor("y", "complex64", (-1, -1))
    graph = Subgraph([x, lengths], [y], [operator("RFFT2D", [x, lengths], [y], {})])
    values = noise(x.shape, "float32")
    with Runner(to_bytes(Model([graph])), runtime) as runner:
        for shape in ((20, 300), (1, 131), (20, 262), (20, 131), (131, 1024), (7, 1), (20, 300)):
            (got,) = runner([values, np.int32(shape)])
            assert error(got, np.fft.rfft2(values.astype(float), shape)) < 1e-6, shape
        with pytest.raises(RuntimeError, match=r"RFFT2D: a transform has length 2147483647, and"):
            runner([values, np.int32([1, 2**31 - 1])])


@pytest.mark.parametrize("length", [256, 400])
def test_the_stock_builtin_is_taken_over(length, runtime):
    """The stock kernel refuses 400."""
    x, lengths = noise((5, 1, 300), "float32"), np.int32([1, length])
    content, feeds = model_of(("RFFT2D", x, [lengths], "complex64", None))
    (node,) = model_file.load(content).operators()
    assert is_taken_over(node)
    assert not node.is_custom
    assert error(*run(content, feeds, runtime), np.fft.rfft(x.astype(float), length)) < 1e-6


def past_the_builtin(x):
    wide = tf.cast(x, tf.float64)
    return {
        "double": tf.signal.rfft(wide),
        "plane": tf.signal.rfft2d(wide),
        "any_length": tf.signal.rfft2d(x),
        "back": tf.signal.irfft(tf.signal.rfft(x)),
    }


@cache
def converted():
    source = tf.function(past_the_builtin, [tf.TensorSpec([None, None], name="x")], autograph=False)
    return converter.convert(source, check=False)


def test_doubles_and_dynamic_lengths_convert(runtime):
    x = noise((6, 10), "float32")
    outputs = run(converted(), {"x": x}, runtime)
    for name, expected in past_the_builtin(x).items():
        assert error(outputs[name], expected.numpy()) < 1e-6, name
