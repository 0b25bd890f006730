"""The measure and the sweep must themselves notice a wrong result."""

import math

import numpy as np
import pytest
from support.commands import python

from tflite_ops.language.dtypes import float32
from tflite_ops.ops.accuracy import Accuracy
from tflite_ops.ops.definition import Op, Types
from tflite_ops.runtime.library import library_path
from tools.accuracy import records
from tools.accuracy.cases import Case, case_of
from tools.accuracy.check import sample
from tools.accuracy.prove import is_settled, prove
from tools.accuracy.reference import reference
from tools.accuracy.screens import BINADE, BLOCK, screen
from tools.accuracy.sweep import sweep

inf, nan = math.inf, math.nan


@pytest.mark.parametrize(
    ("name", "dtype", "point", "result", "error"),
    [
        ("sqrt", "float32", [4], 2 + 2**-21, 2),
        ("sqrt", "float32", [4], 2 - 2**-23, 0.5),
        ("sqrt", "float16", [4], 2 + 2**-9, 1),
        ("sqrt", "float64", [4], 2 + 2**-50, 2),
        ("reciprocal", "float64", [3], 1 / 3, 1 / 3),
        ("square", "float32", [2**-74], 0, 2),
        ("square", "float64", [2**-538], 0, 0.25),
        ("sin", "float32", [-0.0], 0.0, inf),
        ("sin", "float64", [-0.0], 0.0, inf),
        ("exp", "float64", [-1e4], -0.0, inf),
        ("sqrt", "float32", [-1], nan, 0),
        ("sqrt", "float32", [-1], 0, inf),
        ("sqrt", "float64", [1], nan, inf),
        ("log", "float64", [0], inf, inf),
        ("exp", "float32", [100], inf, 0),
        ("exp", "float32", [100], float32.largest, inf),
        ("abs", "float32", [float32.largest], inf, inf),
        ("pow", "float32", [float32.largest, 1], inf, inf),
        ("atan2", "float64", [-0.0, -1], math.pi, 2 * math.pi * 2**51),
        ("neg", "complex64", [-1], 1 + 2**-21 * 1j, 4),
        ("sqrt", "complex128", [complex(-4, -0.0)], complex(0, -2), 0),
        ("sqrt", "complex128", [complex(-4, -0.0)], 2j, 2**53),
        ("sqrt", "complex64", [complex(4, -0.0)], 2, inf),
        ("scale", "float32", [1], 1 + 2**-23, inf),
    ],
)
def test_measure(name, dtype, point, result, error):
    right = reference(case_of(name, dtype), [np.array([each], dtype) for each in point])
    assert right.errors(np.array([result], dtype))[0] == pytest.approx(error)


def test_samples_find_where_the_result_overflows():
    (x,) = sample(case_of("square"), {}, 5000)
    (y,) = sample(case_of("cosh"), {}, 5000)
    assert np.float32(2**64) in x and np.float32(math.acosh(float32.largest)) in y


def binade_of(x):
    return int(np.float32(x).view(np.uint32)) // BINADE


@pytest.mark.parametrize(
    ("name", "x", "spoil"),
    [
        ("erf", 0.7234567, lambda y: y + np.float32(7 * 2**-24)),
        ("erf", 1.234567e20, lambda y: y - np.float32(7 * 2**-24)),
        ("erf", -1.234567e-41, lambda y: -y),
        ("exp", -1.234567e20, lambda y: -y),
        ("exp", 1.234567e20, lambda y: float32.largest),
        ("exp", 81.23456, lambda y: nan),
        ("acos", 1.234567e20, lambda y: 0),
        ("tan", 1.234567e20, lambda y: y * np.float32(1 + 2**-20)),
        ("sqrt", 1.234567, lambda y: np.nextafter(y, inf)),
    ],
)
def test_sweep_finds_one_wrong_result(name, x, spoil):
    case, x = case_of(name), np.float32(x)
    right = case.runner()

    def wrong(inputs):
        results = right(inputs)
        results[inputs[0] == x] = spoil(results[inputs[0] == x])
        return results

    worst = sweep(case, {"right": right, "wrong": wrong}, [binade_of(x)])
    assert worst["right"].error <= case.bound < worst["wrong"].error
    assert worst["wrong"].inputs == (x,)


@pytest.mark.parametrize(
    ("name", "x"),
    [("erfc", 9), ("exp", -100), ("log", 1), ("tanh", 8), ("cos", 3), ("sin", 1e30), ("tan", 40)],
)
def test_screen_never_understates(name, x):
    case = case_of(name)
    starts = np.arange(0, BINADE, BLOCK, dtype=np.uint32) + binade_of(x) * BINADE
    rows = slice(0, None, 16)
    inputs = (starts[rows, None] + np.arange(BLOCK, dtype=np.uint32)).view(np.float32)
    results = case.runner()([inputs])
    with np.errstate(all="ignore"):
        bounds = screen(case, starts)(rows, inputs)(results)
    errors = reference(case, [inputs]).errors(results).max(axis=1)
    assert not (bounds < errors).any()
    assert (bounds < errors + 0.5).mean() > 0.4, "it would spare the sweep no work"


def test_record_is_resumed_until_the_kernel_changes(tmp_path):
    def doubling(body):
        body.__name__ = "twice"
        op = Op(body, Types([float32]), Accuracy(ieee=lambda np, sp, x: 2 * x))
        return Case(op, op.signatures[0])

    case = doubling(lambda x: x + x)

    def settled(case, isa="a", by_sweep=False):
        return is_settled(case, [isa], by_sweep=by_sweep, folder=tmp_path)

    assert not settled(case)
    with np.errstate(all="ignore"):
        prove(case, {"a": lambda x: x[0] * 2}, by_sweep=False, samples=100, folder=tmp_path)
    assert settled(case) and settled(doubling(lambda y: y + y))
    assert not settled(doubling(lambda x: 2 * x))
    assert not settled(case, isa="b") and not settled(case, by_sweep=True)
    prove(case, {"a": lambda x: x[0]}, by_sweep=False, samples=100, folder=tmp_path)
    assert records.read(case, tmp_path).errors["a"] > case.bound and not settled(case)


def test_command():
    arguments = ["-m", "tools.accuracy", "--library", library_path(), "--samples", "1000"]
    finished = python(*arguments, "acos", "--dtype", "float32,complex128")
    assert finished.returncode == 0 and "pass acos complex128" in finished.stdout
    finished = python(*arguments, "arccos")
    assert finished.returncode == 2 and "no such op, group or type: arccos" in finished.stderr
