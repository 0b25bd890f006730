"""What users count on beyond an error bound: exact values at round inputs, and closed ranges."""

import math

import numpy as np
import pytest
from support import run
from support.models import one_op

from tflite_ops.ops import registry

INF = math.inf
EXACT_VALUES = {
    "acos": {1: 0, -1: math.pi},
    "acosh": {1: 0},
    "asin": {1: math.pi / 2},
    "atan": {INF: math.pi / 2, 1: math.pi / 4},
    "cos": {0: 1, math.pi: -1},
    "cosh": {0: 1},
    "erf": {INF: 1, 7: 1},
    "erfc": {0: 1, -INF: 2},
    "exp": {0: 1},
    "expm1": {-INF: -1},
    "gelu": {100: 100},
    "log": {1: 0},
    "rsqrt": {1: 1, 4: 0.5, 64: 0.125, 0.25: 2},
    "sigmoid": {0: 0.5, 50: 1},
    "silu": {50: 50},
    "sin": {math.pi / 2: 1, -math.pi / 2: -1},
    "softplus": {50: 50},
    "softsign": {1: 0.5, INF: 1},
    "tanh": {INF: 1, 25: 1},
}
RANGES = {
    "acos": (0, math.pi),
    "asin": (-math.pi / 2, math.pi / 2),
    "cos": (-1, 1),
    "cosh": (1, INF),
    "erf": (-1, 1),
    "erfc": (0, 2),
    "expm1": (-1, INF),
    "sigmoid": (0, 1),
    "sin": (-1, 1),
    "tanh": (-1, 1),
}

pytestmark = pytest.mark.parametrize("dtype", ["float32", "float64"])


def apply(name, isa, dtype, **inputs):
    model = one_op(registry.all_ops()[name].custom_name, tuple(inputs), dtype)
    arrays = {key: np.asarray(value, dtype) for key, value in inputs.items()}
    (result,) = run(model, arrays, "litert", isa=isa).values()
    return result


@pytest.mark.parametrize("name", EXACT_VALUES)
def test_exact_values(name, isa, dtype):
    x, expected = zip(*EXACT_VALUES[name].items(), strict=True)
    np.testing.assert_array_equal(apply(name, isa, dtype, x=x), np.array(expected, dtype))


@pytest.mark.parametrize("name", RANGES)
def test_results_stay_in_range(name, isa, dtype):
    offsets = np.geomspace(1e-12, 20, 50_000)
    centers = [0, 1, -1, math.pi / 2, math.pi]
    x = np.concatenate([center + sign * offsets for center in centers for sign in (1, -1)])
    y = apply(name, isa, dtype, x=x)
    low, high = np.array(RANGES[name], dtype)
    assert low <= np.nanmin(y) <= np.nanmax(y) <= high


def test_whole_powers_that_fit_are_exact(isa, dtype):
    limit = 2 ** np.finfo(dtype).nmant
    cases = [(x, n) for x in range(-300, 301) for n in range(54) if abs(x**n) < limit]
    x, n = zip(*cases, strict=True)
    np.testing.assert_array_equal(apply("pow", isa, dtype, x=x, y=n), [a**b for a, b in cases])
