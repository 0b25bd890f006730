"""The committed coefficients match their definitions."""

import pytest

from tflite_ops.language import dtypes as dt
from tflite_ops.language.fitted import FITS, Constants, Problem, read
from tflite_ops.ops import registry
from tools.fitting import minimax, refit

registry.all_ops()
CASES = [pytest.param(fit, dtype, id=f"{fit.name}-{dtype}") for fit in FITS for dtype in fit.dtypes]


@pytest.mark.parametrize(("fit", "dtype"), CASES)
def test_a_fit_is_as_good_as_recorded(fit, dtype):
    rows = fit.rows(dtype)
    if isinstance(fit, Constants):
        assert rows == [refit.constants(fit, dtype)]
        return
    recorded = read(fit.path)[fit.name][dtype.name]["errors"]
    for problem, row, error in zip(fit.problems(dtype), rows, recorded, strict=True):
        assert len(row) == sum(problem.degrees) + 1
        assert row == [dtype.nearest(each) for each in row]
        assert minimax.weighted_error(problem, row, 8) / dtype.epsilon <= 1.1 * error


def test_no_stored_fit_is_unused():
    stored = {(fit.path, name) for fit in FITS for name in read(fit.path)}
    assert sorted(stored) == sorted((fit.path, fit.name) for fit in FITS)


def test_the_solver_finds_a_known_best_approximation():
    # By Chebyshev's theorem, the cubic nearest t^4 on [-1, 1] is t^2 - 1/8.
    problem = Problem(lambda mp, t: t**4, lambda mp, t: 1, (-1, 1), (3, 0))
    assert minimax.solve(problem, dt.float64) == pytest.approx([-1 / 8, 0, 1, 0], abs=1e-3)


def test_the_solver_recovers_a_rational_function():
    problem = Problem(lambda mp, t: (2 + t) / (1 + t / 4 + t * t), None, (0, 3), (1, 2))
    assert minimax.solve(problem, dt.float32) == [2, 1, 0.25, 1]
