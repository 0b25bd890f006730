"""Linear algebra on hard matrices, where only residuals compare, and LAPACK sets the bar."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg
import tensorflow as tf
from support import run

from tflite_ops.model_file import save, to_bytes
from tflite_ops.runtime.library import load
from tools.calls.call import Call
from tools.calls.models import model_of

each_type = pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
# A residual may be this many times LAPACK's, or the epsilon if that is larger.
MULTIPLE = 4
SIZES = (2, 3, 7, 12, 20, 45)


def model_for(name, *inputs, **attributes):
    call = Call.of(name, list(inputs), attributes)
    types = {
        "Eig": {"Tout": np.result_type(inputs[0], 1j).name},
        "Lu": {"output_idx_type": "int32"},
    }
    call = replace(call, types=types.get(name, {}))
    return model_of([(call, call.blank_results())])


def ours(name, *inputs, isa=None, threads=1, **attributes):
    model, feeds = model_for(name, *inputs, **attributes)
    return run(to_bytes(model), feeds, isa=isa, num_threads=threads)


def in_each_way(name, *inputs, **attributes):
    """The batch on each ISA, which takes small real matrices in lanes, and then one at a time."""
    for isa in load().isas:
        yield ours(name, *inputs, isa=isa, **attributes)
    singles = [
        ours(name, *(x[k] if x.ndim else x for x in inputs), **attributes)
        for k in range(len(inputs[0]))
    ]
    yield [np.stack(each) for each in zip(*singles, strict=True)]


def normal(dtype, *shape):
    real, imaginary = np.random.default_rng(shape).normal(size=(2, *shape))
    return (real + 1j * imaginary if "complex" in dtype else real).astype(dtype)


def wide(x):
    """Residuals of float64 need more digits, which x86 has."""
    return np.asarray(x).astype(np.clongdouble if np.iscomplexobj(x) else np.longdouble)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def size(a):
    return np.sqrt((abs(wide(a)) ** 2).sum((-1, -2)))


def hard_matrices(dtype, m, n, *, singular):
    """Ill-conditioned, graded, very large and very small; with `singular`, rank-deficient too."""
    limits, k = np.finfo(dtype), min(m, n)
    a = normal(dtype, m, n)
    u, _, vh = np.linalg.svd(a.astype(np.result_type(dtype, "float64")), full_matrices=False)
    rows, columns = (np.geomspace(1, limits.eps, each) for each in (m, n))
    found = [
        a,
        u * np.geomspace(1, 100 * limits.eps, k) @ vh,
        u @ vh,
        a * rows[:, None],
        a * columns[::-1],
        a * limits.max**0.7,
        a * limits.tiny**0.7,
        np.eye(m, n)[::-1],
    ]
    if singular:
        found += [
            u * (np.arange(k) < k / 2) @ vh,
            a * rows[::-1, None] * columns[::-1],
            np.ones((m, n)),
            np.eye(m, n) + 10 * limits.eps * a,
            np.eye(m, n, 1),
            np.eye(m, n, 1) + np.eye(m, n) * (np.arange(n) % 3),
            np.roll(np.eye(m, n), 1, 1),
            1 / (1 + np.add.outer(np.arange(m), np.arange(n))),
        ]
    return np.stack(found).astype(dtype)


def by_lapack(function, *batches):
    """SciPy works in the matrices' own precision, which NumPy does not."""
    results = [function(*each) for each in zip(*batches, strict=True)]
    results = [each if isinstance(each, tuple) else (each,) for each in results]
    return [np.stack(each) for each in zip(*results, strict=True)]


def assert_near_lapack(residuals, ways, reference, dtype):
    """The bar is LAPACK's worst over the matrices, since it is exact on some by luck."""
    bars = np.maximum(np.max(residuals(*map(wide, reference)), -1), np.finfo(dtype).eps)
    for way, results in enumerate(ways):
        ratios = np.array(residuals(*map(wide, results))) / bars[:, None]
        assert (ratios <= MULTIPLE).all(), f"way {way}, {results[-1].shape}:\n{ratios.round(1)}"


def departure(q):
    """From orthonormal columns."""
    return size(adjoint(q) @ q - np.eye(q.shape[-1])) / np.sqrt(q.shape[-1])


@each_type
@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
@pytest.mark.parametrize("n", [*SIZES, 70])
def test_systems_and_inverses(dtype, n):
    a = hard_matrices(dtype, n, n, singular=False)
    b = normal(dtype, len(a), n, 3)

    def solve(a, b):
        return scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b)

    def backward(a, b):
        return lambda x: [size(wide(a) @ x - b) / (size(a) * size(x))]

    ways = in_each_way("MatrixSolve", a, b)
    assert_near_lapack(backward(a, b), ways, by_lapack(solve, a, b), dtype)
    eye = np.broadcast_to(np.eye(n, dtype=dtype), a.shape)
    ways = in_each_way("MatrixInverse", a)
    assert_near_lapack(backward(a, eye), ways, by_lapack(solve, a, eye), dtype)
    upper = np.stack([scipy.linalg.lu(each)[2] for each in a])
    ways = in_each_way("MatrixTriangularSolve", upper, b, lower=False)
    reference = by_lapack(scipy.linalg.solve_triangular, upper, b)
    assert_near_lapack(backward(upper, b), ways, reference, dtype)


@each_type
@pytest.mark.parametrize("n", SIZES)
def test_tridiagonal_systems(dtype, n):
    bands = hard_matrices(dtype, 3, n, singular=False)[[0, 1, 2, 4, 5, 6]]
    b = normal(dtype, len(bands), n, 2)
    a = np.stack([np.diag(x[0, :-1], 1) + np.diag(x[1]) + np.diag(x[2, 1:], -1) for x in bands])
    gtsv = scipy.linalg.get_lapack_funcs("gtsv", [a])
    reference = by_lapack(lambda x, y: gtsv(x[2, 1:], x[1], x[0, :-1], y)[3], bands, b)
    ways = in_each_way("TridiagonalSolve", bands, b)
    assert_near_lapack(lambda x: [size(a @ x - b) / (size(a) * size(x))], ways, reference, dtype)


@each_type
@pytest.mark.parametrize("n", SIZES)
def test_cholesky(dtype, n):
    limits = np.finfo(dtype)
    q = np.linalg.qr(normal(dtype, n, n))[0]
    near_singular = q * np.geomspace(1, 100 * limits.eps, n) @ adjoint(q)
    grades = np.geomspace(1, limits.eps, n)
    scales = [1, limits.max**0.7, limits.tiny**0.7, np.outer(grades, grades), 3]
    a = np.stack([(near_singular + adjoint(near_singular)) * x for x in scales]).astype(dtype)
    reference = by_lapack(lambda x: scipy.linalg.cholesky(x, lower=True), a)
    ways = in_each_way("Cholesky", a)
    assert_near_lapack(lambda x: [size(x @ adjoint(x) - a) / size(a)], ways, reference, dtype)


each_shape = pytest.mark.parametrize(
    "shape", [*((n, n) for n in SIZES), (9, 4), (4, 9), (40, 17), (17, 40), (100, 18)], ids=str
)


@each_type
@each_shape
def test_qr_and_svd(dtype, shape):
    a = hard_matrices(dtype, *shape, singular=True)
    assert_near_lapack(
        lambda q, r: [size(q @ np.triu(r) - a) / size(a), departure(q)],
        in_each_way("Qr", a),
        by_lapack(lambda x: scipy.linalg.qr(x, mode="economic"), a),
        dtype,
    )

    def residuals(s, u, v):
        assert (s.real >= 0).all() and (np.diff(s.real) <= 0).all()
        return [size(u * s[:, None] @ adjoint(v) - a) / size(a), departure(u), departure(v)]

    u, s, vh = by_lapack(lambda x: scipy.linalg.svd(x, full_matrices=False), a)
    assert_near_lapack(residuals, in_each_way("Svd", a), [s, u, adjoint(vh)], dtype)
    # Values are as far from the true ones as the matrix that they belong to is, at most.
    bar = max(residuals(*map(wide, [s, u, adjoint(vh)]))[0].max(), np.finfo(dtype).eps)
    for values, _, _ in in_each_way("Svd", a, compute_uv=False):
        assert (size(wide(values - s)[:, None]) / size(a)).max() <= MULTIPLE * bar


@each_type
@pytest.mark.parametrize("n", SIZES)
def test_eigenproblems(dtype, n):
    a = hard_matrices(dtype, n, n, singular=True)

    def misfit(a, e, v):
        return size(a @ v - v * e[:, None]) / size(a)

    wilkinson = np.diag(abs(np.arange(n) - n // 2)) + np.eye(n, k=1) + np.eye(n, k=-1)
    h = np.concatenate([a + adjoint(a), [wilkinson.astype(dtype)]])
    assert_near_lapack(
        lambda e, v: [misfit(h, e, v), departure(v)],
        in_each_way("SelfAdjointEigV2", h),
        by_lapack(lambda x: scipy.linalg.eigh(x, driver="ev"), h),
        dtype,
    )
    # LAPACK's balancing spoils its residuals on graded matrices, which would make the bar too low.
    plain = a[:3]
    bar = misfit(plain, *map(wide, by_lapack(scipy.linalg.eig, plain))).max()
    e, v = ours("Eig", a)
    assert misfit(a, wide(e), wide(v)).max() <= MULTIPLE * max(bar, np.finfo(dtype).eps)
    assert abs(size(adjoint(v)[..., None]) - 1).max() <= n * np.finfo(dtype).eps


@each_type
@each_shape
def test_least_squares_of_deficient_rank(dtype, shape):
    m, n = shape
    rank = min(shape) // 2
    # Whole numbers, so that the rank is exact.
    a = (2 * normal(dtype, m, rank)).round() @ (2 * normal(dtype, rank, n) + 1).round()
    b, eps = normal(dtype, m, 2), np.finfo(dtype).eps
    double = np.result_type(dtype, "float64")
    want = np.linalg.lstsq(a.astype(double), b.astype(double), rcond=1e-9)[0]
    values = np.linalg.svd(a.astype(double), compute_uv=False)
    for scale in (1, 2.0**80, 2.0**-80):
        (x,) = ours("MatrixSolveLs", a * scale, b, np.float64(0), fast=False)
        assert size(x * scale - want) <= 8 * eps * (values[0] / values[rank - 1]) ** 2 * size(want)


@each_type
@pytest.mark.parametrize("n", SIZES[:-1])
def test_functions_of_a_matrix(dtype, n):
    q = np.linalg.qr(normal(dtype, n, n))[0]
    ill = q * np.geomspace(1, 1e-4, n) @ adjoint(q)
    jordan = np.eye(n) + np.eye(n, k=1) / 2
    turning = scipy.linalg.expm((q - adjoint(q)) * 1.4)
    a = np.stack([ill, ill * 1e20, ill * 1e-20, jordan, q @ jordan @ adjoint(q), turning])
    a = a.astype(dtype)
    reference = [by_lapack(scipy.linalg.sqrtm, a)[0].astype(dtype)]
    ways = [ours("MatrixSquareRoot", a)]
    assert_near_lapack(lambda x: [size(x @ x - a) / size(a)], ways, reference, dtype)
    if "complex" in dtype:

        def residuals(x):
            back = scipy.linalg.expm(x.astype("complex128"))
            return [size(back - a) / size(a) / np.maximum(1, abs(x).max((-1, -2)))]

        reference = [by_lapack(scipy.linalg.logm, a)[0].astype(dtype)]
        assert_near_lapack(residuals, [ours("MatrixLogarithm", a)], reference, dtype)


@pytest.mark.parametrize("n", [2, 3, 4])
def test_determinants_of_whole_numbers(n):
    a = np.random.default_rng(n).integers(-2, 3, (200, n, n)).astype("float64")
    for isa in load().isas:
        (got,) = ours("MatrixDeterminant", a * 2.0**200, isa=isa)
        np.testing.assert_allclose(got / 2.0 ** (200 * n), np.linalg.det(a).round(), 0, 1e-13)


@each_type
def test_a_determinant_overflows_only_if_it_must(dtype):
    limits = np.finfo(dtype)
    large, small = float(limits.max) / 2, float(limits.tiny)
    diagonals = [
        [large, large, 1 / large, -4 / large],
        [small, small, large, 0.25 / small],
        [large, large, 1, -1],
        [small, 0.5, 0.5, 1],
        [small, small, small, small],
        [large, large, large, 0],
    ]
    a = np.stack([np.diag(each) for each in diagonals]).astype(dtype)
    want = [-4, small * large / 4, -np.inf, small / 4, 0, 0]
    for (got,) in in_each_way("MatrixDeterminant", a):
        np.testing.assert_allclose(got.real, want, 8 * limits.eps)
    with np.errstate(divide="ignore"):
        logs = np.log(np.abs(diagonals)).sum(-1)
    for sign, log in in_each_way("LogMatrixDeterminant", a):
        np.testing.assert_allclose(sign, [-1, 1, -1, 1, 1, 0], 8 * limits.eps)
        np.testing.assert_allclose(log.real, logs, 8 * limits.eps, 1e-12)


SINGULAR, INDEFINITE = np.float32([[1, 2], [2, 4]]), np.float32([[-1, 0], [0, 4]])
RIGHT_SIDE = np.float32([[1], [1]])


@pytest.mark.parametrize(
    ("name", "inputs", "message"),
    [
        ("MatrixInverse", [SINGULAR], "not invertible"),
        ("MatrixInverse", [normal("float32", 70, 70)[[*range(69), 3]]], "not invertible"),
        ("MatrixSolve", [SINGULAR, RIGHT_SIDE], "not invertible"),
        ("Lu", [SINGULAR], "not invertible"),
        ("BandedTriangularSolve", [np.float32([[1, 0]]), RIGHT_SIDE], "not invertible"),
        ("MatrixSolveLs", [SINGULAR * [1, 0], RIGHT_SIDE, np.float64(0)], "rank deficient"),
        ("SelfAdjointEigV2", [SINGULAR * np.nan], "not finite"),
        ("Eig", [SINGULAR * np.nan], "not finite"),
    ],
)
def test_one_bad_matrix_is_an_error(name, inputs, message):
    inputs = [x.astype("float32") if x.ndim else x for x in inputs]
    with pytest.raises(RuntimeError, match=f"{name}: a matrix is {message}"):
        ours(name, *inputs)
    batch = [np.stack([x] * 21) if x.ndim else x for x in inputs]
    batch[0][:-1] = 1 + np.eye(*inputs[0].shape)
    with pytest.raises(RuntimeError, match=f"{name}: a matrix is {message}"):
        ours(name, *batch)
    ours(name, *(x[:-1] if x.ndim else x for x in batch))


@pytest.mark.parametrize(
    ("name", "inputs", "attributes"),
    [
        ("MatrixDeterminant", [SINGULAR], {}),
        ("LogMatrixDeterminant", [SINGULAR], {}),
        ("MatrixTriangularSolve", [SINGULAR * 0, RIGHT_SIDE], {}),
        ("TridiagonalSolve", [np.float32([[2, 0], [1, 4], [0, 2]]), RIGHT_SIDE], {}),
        ("MatrixSquareRoot", [INDEFINITE], {}),
        ("MatrixLogarithm", [INDEFINITE.astype("complex64")], {}),
        ("MatrixSolveLs", [SINGULAR, RIGHT_SIDE, np.float64(0)], {"fast": False}),
        ("Cholesky", [np.float32([[1, 0], [np.nan, 4]])], {}),
        ("MatrixInverse", [np.float32([[np.inf, 1], [1, 4]])], {}),
        ("Svd", [np.float32([[np.inf, 1], [1, 4]])], {}),
    ],
)
def test_other_bad_matrices_give_what_tensorflow_gives(name, inputs, attributes):
    expected = Call.of(name, inputs, attributes).expected()
    for got, want in zip(ours(name, *inputs, **attributes), expected, strict=True):
        np.testing.assert_allclose(got, want, 1e-6)


@pytest.mark.parametrize(("dtype", "failed"), [("float64", np.nan), ("complex64", 0)])
def test_cholesky_of_an_indefinite_matrix(dtype, failed):
    """TensorFlow leaves the upper triangle unset."""
    matrices = np.stack([INDEFINITE, SINGULAR, *[np.eye(2)] * 4]).astype(dtype)
    for (factors,) in in_each_way("Cholesky", matrices):
        np.testing.assert_array_equal(factors[:2], [[[failed, 0], [failed, failed]]] * 2)
        np.testing.assert_array_equal(factors[2:], [np.eye(2)] * 4)


ONE_INPUT = [
    "Cholesky",
    "Eig",
    "MatrixInverse",
    "MatrixSquareRoot",
    "Qr",
    "SelfAdjointEigV2",
    "Svd",
]


@pytest.mark.parametrize("name", [*ONE_INPUT, "MatrixLogarithm", "LogMatrixDeterminant"])
@pytest.mark.parametrize("n", [5, 18, 40])
def test_a_matrix_does_not_depend_on_its_neighbours(name, n):
    dtype = "complex64" if name == "MatrixLogarithm" else "float32"
    a = normal(dtype, 16, n, n) + n * np.eye(n, dtype=dtype)
    others = a.copy()
    others[::2] = hard_matrices(dtype, n, n, singular=False)
    if "Eig" not in name:
        others[0, 3, 2], others[2, 0, 0] = np.nan, np.inf
    for got, want in zip(ours(name, others), ours(name, a), strict=True):
        np.testing.assert_array_equal(got[1::2], want[1::2])
        assert "Eig" in name or np.isnan(got[0]).any()


@pytest.mark.parametrize("name", ONE_INPUT)
@pytest.mark.parametrize("shape", [(5003, 3, 3), (67, 40, 40)], ids=str)
def test_threads_change_no_bit(name, shape):
    a = normal("float32", *shape) + 20 * np.eye(shape[-1], dtype="float32")
    alone = ours(name, a)
    for threads in (2, 5):
        assert all(map(np.array_equal, ours(name, a, threads=threads), alone))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("name", "shape", "share"),
    [
        *(("Svd", shape, 1) for shape in [(2, 2), (3, 3), (12, 12), (30, 3), (4, 9), (20, 20)]),
        ("Svd", (40, 17), 1),
        ("Svd", (17, 90), 1),
        # A step more or less turns signs, in TensorFlow too when its input moves by a rounding.
        ("SelfAdjointEigV2", (2, 2), 0.97),
        ("SelfAdjointEigV2", (3, 3), 0.97),
        ("SelfAdjointEigV2", (8, 8), 0.94),
        ("Eig", (3, 3), 0.97),
        ("Eig", (8, 8), 0.97),
    ],
    ids=str,
)
def test_signs_and_order_are_tensorflows(name, shape, share, dtype):
    a = normal(dtype, 100 if share == 1 else 3000, *shape)
    options = {"Tout": np.result_type(a, 1j)} if name == "Eig" else {}
    part = 0 if name == "Eig" else 1
    want = getattr(tf.raw_ops, name)(input=a, **options)[part].numpy()
    got = ours(name, a)[part]
    assert np.mean(abs(got - want).reshape(len(a), -1).max(-1) < 0.01) >= share


def test_real_eigenvalues_are_exactly_real_and_the_others_in_pairs():
    e, v = ours("Eig", normal("float32", 9, 9))
    (firsts,) = np.nonzero(e.imag > 0)
    assert 0 < len(firsts) == (e.imag < 0).sum() and not v[:, e.imag == 0].imag.any()
    assert (e[firsts + 1] == e[firsts].conj()).all()
    assert (v[:, firsts + 1] == v[:, firsts].conj()).all()


_WITH_LITTLE_MEMORY = """
import resource, sys, numpy, psutil, tflite_ops
interpreter = tflite_ops.Interpreter(sys.argv[1])
interpreter.allocate_tensors()
room = psutil.Process().memory_info().vms + 2**24
resource.setrlimit(resource.RLIMIT_AS, (room, room))
try:
    interpreter.invoke()
except RuntimeError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
@pytest.mark.parametrize("name", ["MatrixInverse", "Svd", "Eig"])
def test_running_out_of_memory_is_an_error(name, tmp_path):
    save(model_for(name, np.zeros((2000, 2000), "float32"))[0], tmp_path / "model.tflite")
    command = [sys.executable, "-c", _WITH_LITTLE_MEMORY, tmp_path / "model.tflite"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "out of memory" in finished.stdout
