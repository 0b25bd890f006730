"""The special functions where independent samples rarely land, and beside TensorFlow."""

import mpmath
import numpy as np
import pytest

from tflite_ops import math as m
from tflite_ops.ops import registry
from tflite_ops.ops.elementwise.special.zeta_references import exact_zeta
from tflite_ops.runtime.library import load
from tools.accuracy.cases import cases
from tools.accuracy.check import worst_of
from tools.accuracy.reference import reference

OPS = {name: op for name, op in registry.elementwise_ops().items() if op.group == "special"}
each_type = pytest.mark.parametrize("dtype", ["float32", "float64"])


class Draw:
    def __init__(self, dtype, count, seed=0):
        self.random, self.count = np.random.default_rng(seed), count
        self.most = np.finfo(dtype).maxexp - 1
        self.least = np.finfo(dtype).minexp - np.finfo(dtype).nmant
        self.digits = np.finfo(dtype).nmant
        # This many deviations from its mean, a tail underflows.
        self.reach = np.sqrt(-1.4 * self.least)

    def between(self, low, high):
        return self.random.uniform(low, high, self.count)

    def binades(self, low, high):
        return 2 ** self.between(low, high)

    def around(self, mean, deviation):
        return mean + deviation * self.reach * self.between(-1, 1) ** 3


def gamma_near_mean(a, draw):
    return a, abs(draw.around(a, np.sqrt(a)))


def beta_near_mean(a, b, draw):
    mean, rest = 1 / (1 + b / a), 1 / (1 + a / b)
    x = abs(draw.around(mean, np.sqrt(mean * rest) / np.sqrt(a + b + 1)))
    return a, b, np.minimum(x, abs(2 - x))


def high_order_in_range(n, draw):
    return n, n / np.e * np.exp(draw.between(-1, 1) * draw.most * 0.7 / n)


GAMMA_REGIONS = {
    "near the mean": lambda d: gamma_near_mean(d.binades(-1, 14), d),
    "near a vast mean": lambda d: gamma_near_mean(d.binades(14, 2.2 * d.digits), d),
    "small a": lambda d: (d.binades(-25, 1), d.between(0, 3)),
    "tiny a": lambda d: (d.binades(d.least, 0), d.binades(-12, 9)),
    "tiny x": lambda d: (d.binades(-12, 2), d.binades(d.least, 0)),
}
REGIONS = {
    "igamma": GAMMA_REGIONS,
    "igammac": GAMMA_REGIONS,
    "betainc": {
        "near the mean": lambda d: beta_near_mean(d.binades(-1, 14), d.binades(-1, 14), d),
        "near a vast mean": lambda d: beta_near_mean(d.binades(9, 90), d.binades(9, 90), d),
        "vast b": lambda d: beta_near_mean(d.binades(-4, 12), d.binades(10, d.most), d),
        "vast a": lambda d: beta_near_mean(d.binades(10, d.digits), d.binades(-4, 12), d),
        "small a and b": lambda d: (d.binades(-25, 3), d.binades(-25, 3), d.between(0, 1)),
        "tiny b": lambda d: (d.binades(-9, 20), d.binades(d.least, 0), 1 - d.binades(-22, 0)),
        "tiny a and b": lambda d: (
            *[d.binades(d.least, d.least + 70) for _ in "ab"],
            d.between(0, 1),
        ),
        "tiny x": lambda d: (d.binades(-12, 2), d.binades(-9, d.most), d.binades(d.least, 0)),
    },
    "zeta": {
        "near the pole": lambda d: (1 + d.binades(-d.digits, 0), d.binades(-30, 30)),
        "slow decay": lambda d: (d.binades(0, 5), d.binades(-1, 6)),
        "large power": lambda d: ((s := d.binades(4, 40)), np.exp(d.between(-80, 80) / s)),
        "negative": lambda d: (np.rint(d.binades(1, 7)), -d.binades(-4, 12)),
    },
    "polygamma": {
        "low order": lambda d: (np.rint(d.between(0, 12)), d.binades(-8, 12)),
        "high order": lambda d: high_order_in_range(np.rint(d.binades(4, 1.2 * d.digits)), d),
        "negative": lambda d: (np.rint(d.binades(-2, 6)), -d.binades(-4, 12)),
        "negative halves": lambda d: (np.rint(d.binades(0, 5)), 0.5 - np.rint(d.binades(0, 9))),
    },
}


def case_of(name, dtype):
    return next(case for case in cases(OPS[name]) if case.signature.dtype.name == dtype)


def inputs_in(region, dtype, count, seed=0):
    with np.errstate(all="ignore"):
        return [each.astype(dtype) for each in region(Draw(dtype, count, seed))]


@each_type
@pytest.mark.parametrize(("name", "region"), [(n, r) for n in REGIONS for r in REGIONS[n]])
def test_hard_region(name, region, dtype):
    case = case_of(name, dtype)
    inputs = inputs_in(REGIONS[name][region], dtype, 5000 if dtype == "float32" else 40)
    right = reference(case, inputs)
    for isa in load().isas:
        (worst,) = worst_of(inputs, right, case.runner(isa)(inputs))
        assert worst.error <= case.bound, f"{isa}: {worst}"


def in_tensorflow(name, inputs):
    import tensorflow as tf

    return getattr(tf.math.special if hasattr(tf.math.special, name) else tf.math, name)(
        *inputs
    ).numpy()


# Where TensorFlow's formula gives NaN, and the function has a limit at infinity.
LIMITS = {
    "bessel_i0": {-np.inf: np.inf, np.inf: np.inf},
    "bessel_i1": {-np.inf: -np.inf, np.inf: np.inf},
    "bessel_j0": {-np.inf: 0, np.inf: 0},
    "bessel_j1": {-np.inf: 0, np.inf: 0},
    "bessel_y0": {np.inf: 0},
    "bessel_y1": {np.inf: 0},
    "expint": {np.inf: np.inf},
    "spence": {np.inf: -np.inf},
}


@pytest.mark.parametrize("name", OPS)
def test_domain_and_poles_are_tensorflows(name):
    values = [-np.inf, -2.5, -2, -1, -0.3, -0.0, 0, 0.3, 1, 2, 2.5, 3, np.inf, np.nan]
    inputs = [each.ravel() for each in np.meshgrid(*[values] * len(OPS[name].inputs))]
    expected = in_tensorflow(name, inputs)
    for x, limit in LIMITS.get(name, {}).items():
        expected[inputs[0] == x] = limit
    if name == "polygamma":
        expected[inputs[0] == np.inf] = np.nan
    for dtype in ("float32", "float64"):
        results = case_of(name, dtype).runner()([each.astype(dtype) for each in inputs])
        np.testing.assert_allclose(results, expected, rtol=1e-5)


@each_type
@pytest.mark.parametrize("name", OPS)
def test_no_worse_than_tensorflow(name, dtype):
    """On the inputs where the two differ most, which include the worst of each."""
    case, random = case_of(name, dtype), np.random.default_rng(0)
    count = 5000 if len(case.op.inputs) > 1 else 50_000
    inputs = [random.uniform(*limits, count).astype(dtype) for limits in case.op.typical]
    if name == "polygamma":
        inputs[0] = np.rint(inputs[0])
    ours, theirs = case.runner()(inputs), in_tensorflow(name, inputs)
    chosen = np.argsort(-abs(ours - theirs) / np.spacing(abs(ours)))[:100]
    right = reference(case, [each[chosen] for each in inputs])
    assert right.errors(ours[chosen]).max() <= right.errors(theirs[chosen]).max()


def test_betainc_broadcasts_on_tensors():
    import tensorflow as tf

    inputs = np.array([[0.5], [2.0]]), np.array([1.0, 2.0, 3.0]), np.array(0.3)
    np.testing.assert_allclose(m.betainc(*map(tf.constant, inputs)), m.betainc(*inputs), rtol=1e-12)


def test_the_zeta_reference_ends_where_q_plus_one_rounds_to_q():
    s, q = mpmath.mpf(2) ** 301, mpmath.mpf(2) ** 300
    geometric_series = q**-s / (1 - mpmath.exp(-2))
    assert abs(exact_zeta(mpmath.mp, s, q) / geometric_series - 1) < 1e-12
