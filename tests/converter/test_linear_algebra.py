"""Linear algebra converts and matches, and the check tells wrong results from open ones."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from converting import assert_close, assert_matches_tensorflow, traced
from jax.experimental import jax2tf
from support import RUNTIMES, run

from tflite_ops import model_file
from tflite_ops.converter import CheckWarning, ConversionError, convert, pipeline

pytestmark = pytest.mark.filterwarnings("error::tflite_ops.converter.CheckWarning")

RANDOM = np.random.default_rng(0)


def gram(x):
    return tf.matmul(x, x, adjoint_b=True)


def vectors(x):
    narrow = x[..., :3]
    turned = tf.complex(narrow, x[..., 3:6])
    return [
        *tf.linalg.eigh(x),
        *tf.linalg.eig(x[:, :9, :9]),
        *tf.linalg.svd(x),
        *tf.linalg.svd(x[:, :5]),
        *tf.linalg.svd(narrow, full_matrices=True),
        *tf.linalg.svd(turned),
        *tf.linalg.qr(turned, full_matrices=True),
    ]


def test_the_check_accepts_vectors_of_any_sign():
    convert(traced(vectors, (None, 24, 24)))


def test_the_check_accepts_singular_and_indefinite_matrices():
    """It draws small whole numbers too, of which many matrices are singular but for rounding."""

    def function(x):
        return [
            tf.linalg.cholesky(x),
            tf.linalg.cholesky(gram(x)),
            *tf.linalg.slogdet(x),
            tf.linalg.pinv(x),
            tf.linalg.matrix_rank(x),
            tf.linalg.sqrtm(gram(x)),
            tf.linalg.lstsq(x, x[..., :1], fast=False),
            *tf.linalg.svd(x),
            *tf.linalg.eigh(x),
        ]

    convert(traced(function, (None, 3, 3)))


def test_only_a_matrix_that_is_singular_but_for_rounding_may_fail(monkeypatch):
    def round_the_matrix(model, *_):
        (graph,) = model.subgraphs
        inverse = graph.operators.pop()
        inverse.inputs[0] = graph.add("ROUND", inverse.inputs[0])
        graph.operators.append(inverse)

    def source(gap):
        ones = np.float32([[1, 1], [1, 1 + gap]])
        return traced(lambda x: tf.linalg.inv(tf.maximum(ones, -abs(x))), (2, 2))

    monkeypatch.setattr(pipeline, "check_runnable", round_the_matrix)
    with pytest.warns(CheckWarning, match="singular to within rounding"):
        convert(source(2**-23))
    with pytest.raises(ConversionError, match="not invertible"):
        convert(source(2**-12))


def test_an_output_that_signs_decide_is_named():
    def function(x):
        return {"projected": tf.nn.relu(tf.reduce_sum(tf.linalg.eigh(x)[1], -1))}

    with pytest.warns(CheckWarning, match="'projected' depends on the signs"):
        convert(traced(function, (None, 40, 40)))


def with_vectors_changed(change):
    def edit(model, *_):
        (graph,) = model.subgraphs
        (place,) = [k for k, x in enumerate(graph.operators) if "Eig" in x.name or x.name == "Svd"]
        old = graph.operators[place].outputs[1]
        new = graph.operators[place].outputs[1] = model_file.Tensor("new", old.dtype, old.shape)
        name, operand = change
        changing = model_file.operator(name, [new, model_file.constant(operand)], [old])
        graph.operators.insert(place + 1, changing)

    return edit


def multiplied_out(x):
    s, u, v = tf.linalg.svd(x)
    return tf.matmul(u * s[:, None], v, adjoint_b=True)


@pytest.mark.parametrize(
    ("function", "size", "change"),
    [
        (tf.linalg.eigh, 20, ("REVERSE_V2", np.int32([2]))),
        (tf.linalg.eigh, 20, ("MUL", np.float32(1.01))),
        (tf.linalg.eig, 5, ("MUL", np.complex64(1.01))),
        (tf.linalg.svd, 3, ("MUL", np.float32(-1))),
        (multiplied_out, 20, ("MUL", np.float32(-1))),
    ],
)
def test_the_check_catches_wrong_vectors(function, size, change, monkeypatch):
    monkeypatch.setattr(pipeline, "check_runnable", with_vectors_changed(change))
    with pytest.raises(ConversionError, match="is wrong"):
        convert(traced(lambda x: function(x), (None, size, size)))


def test_norms_and_gradients():
    def function(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            a = gram(x) + tf.eye(3, dtype=x.dtype)
            loss = tf.linalg.logdet(a) + tf.linalg.trace(tf.linalg.inv(a) + tf.linalg.sqrtm(a))
        norms = [tf.norm(x, order, [-2, -1]) for order in (1, 2, "fro", np.inf)]
        return [*norms, tape.gradient(loss, x)]

    x = RANDOM.uniform(-1, 1, (2, 3, 3))
    assert_matches_tensorflow(traced(function, (None, 3, 3), "float64"), {"x": x})


def test_eigenvectors_of_a_tridiagonal_matrix():
    """TensorFlow finds them by inverse iteration, on systems that are singular on purpose."""

    def function(x):
        values, vectors = tf.linalg.eigh_tridiagonal(x[0], x[1, 1:], eigvals_only=False)
        return values, abs(vectors)

    x = np.float64([[2, 2, 2, 2, 2], [0, -1, -1, -1, -1]])
    assert_matches_tensorflow(traced(function, (2, 5), "float64"), {"x": x})


def in_jax(x):
    linalg, scipy = jnp.linalg, jax.scipy.linalg
    tall, wide = x[..., :3], x[..., :3, :]
    a = x + 3 * jnp.eye(5)
    positive = a @ a.conj().mT
    u, s, vh = linalg.svd(tall, full_matrices=False)
    w, v = linalg.eigh(positive)
    e, r = linalg.eig(a)
    return {
        "inv": linalg.inv(a),
        "solve": linalg.solve(x, tall),
        "det": linalg.det(x),
        "singular det": linalg.det(x.at[..., 1].set(0)),
        "slogdet": linalg.slogdet(a)[1],
        "cholesky": linalg.cholesky(positive),
        "indefinite": linalg.cholesky(-positive).real,
        "triangular": scipy.solve_triangular(a, tall, trans="T", unit_diagonal=True),
        "from the right": jax.lax.linalg.triangular_solve(a, wide, lower=True),
        "tridiagonal": jax.lax.linalg.tridiagonal_solve(x[:, 0], x[:, 1] + 4, x[:, 2], tall),
        **dict(zip(("q", "r"), linalg.qr(tall), strict=True)),
        "complete q": linalg.qr(tall, "complete").Q,
        "wide q": linalg.qr(wide).Q,
        "svd": u * s[:, None] @ vh,
        "full u": abs(linalg.svd(x).U),
        "svdvals": linalg.svdvals(wide),
        "pinv": linalg.pinv(wide),
        "eigh": v * jnp.log(w)[:, None] @ v.conj().mT,
        "eigvalsh of nan": linalg.eigvalsh(x * jnp.nan),
        "eig": r * e[:, None] @ linalg.inv(r),
        "expm": scipy.expm(x[0]),
    }


def from_jax(function, x):
    converted = jax2tf.convert(function, polymorphic_shapes=["n, ..."], with_gradient=False)
    return traced(lambda x: converted(x), (None, *x.shape[1:]), x.dtype)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_jax(dtype):
    def function(x):
        """LAPACK's real routines differ from its complex ones in only a few."""
        results = in_jax(x)
        return results if dtype == "complex64" else {k: results[k] for k in ("q", "eig", "eigh")}

    real, imaginary = np.random.default_rng(1).uniform(-1, 1, (2, 2, 5, 5))
    x = (real + 1j * imaginary if dtype == "complex64" else real).astype(dtype)
    content = convert(from_jax(function, x), check=False)
    expected = jax.jit(function)(x)
    for runtime in RUNTIMES:
        assert_close(run(content, {"x": x}, runtime), expected, 1e-4, 2e-5)


def test_the_check_says_that_it_cannot_run_jaxs_linear_algebra():
    with pytest.warns(CheckWarning, match="cannot run the LAPACK calls"):
        convert(from_jax(jnp.linalg.eigvalsh, np.zeros((1, 4, 4), "float32")))


def test_jaxs_raw_reflections_are_refused():
    source = from_jax(lambda x: tuple(jnp.linalg.qr(x, "raw")), np.zeros((1, 3, 3), "float32"))
    with pytest.raises(ConversionError, match=r"geqrf.* with its reflections as a result"):
        convert(source)
