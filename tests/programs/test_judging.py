"""The comparison fails on what is wrong, and only on that."""

import signal
from math import inf, nan

import numpy as np
import pytest

from .open_cases import nan_in_ordering
from .oracle import Oracle
from .program import Input, Program, Rounding, Step, UnfitStep
from .shrinking import shrink
from .trial import Trial
from .writing import written


def is_accepted(trial, answer):
    return trial.oracle.mismatch(0, {"y0": np.float32(answer)}) is None


def test_a_move_must_be_exact():
    trial = written("v1 = x0[::-1]", x0=[1.0, nan, inf])
    assert is_accepted(trial, [inf, nan, 1])
    assert not is_accepted(trial, [inf, nan, 1 + 2**-23])
    assert not is_accepted(trial, [inf, 0, 1])
    assert not is_accepted(trial, [np.finfo(np.float32).max, nan, 1])
    assert not is_accepted(trial, [[inf, nan, 1]])
    assert trial.oracle.mismatch(0, {"y0": np.float64([inf, nan, 1])})[0] == "wrong type"


def test_a_function_may_be_off_in_its_last_bits_only():
    trial = written("v1 = tf.exp(x0)", rounding=Rounding.RESULT, x0=[-30.0, 30.0])
    exact = np.exp([-30.0, 30.0])
    assert is_accepted(trial, exact * (1 + 4e-7))
    assert not is_accepted(trial, exact * [1 + 3e-6, 1])


def test_only_the_sum_that_cancels_gets_room():
    rows = [[1e6, 1.0, -1e6], [0.25, 0.25, 0.5]]
    trial = written("v1 = tf.reduce_sum(x0, 1)", rounding=Rounding.OPERANDS, x0=rows)
    assert is_accepted(trial, [1.06, 1])
    assert not is_accepted(trial, [1, 1.00001])


def test_only_the_element_on_a_jump_may_jump():
    trial = written("v1 = x0 / 3", "v2 = tf.floor(v1)", rounding=Rounding.RESULT, x0=[6.0, 7.0])
    assert is_accepted(trial, [1, 2])
    assert not is_accepted(trial, [2, 1])


def test_an_infinity_may_be_finite_only_at_a_pole_that_rounding_moves():
    lines = "v1 = tf.nn.gelu(x0, True)", "v2 = 1 / v1"
    assert is_accepted(written(*lines, rounding=Rounding.LARGEST, x0=[-7.8]), [-2e19])
    assert not is_accepted(written("v1 = 1 / x0", rounding=Rounding.OPERANDS, x0=[0.0]), [0])
    assert not is_accepted(written("v1 = x0 + 1", rounding=Rounding.OPERANDS, x0=[inf]), [3e38])


def test_being_more_exact_than_tensorflow_is_right():
    trial = written("v1 = tf.math.log(1 + x0)", rounding=Rounding.RESULT, x0=[1e-6])
    exact = np.log1p(1e-6)
    assert abs(trial.oracle.values[0]["v1"][0] / exact - 1) > 1e-3
    assert is_accepted(trial, [exact])


def test_a_step_without_one_right_answer_is_left_out():
    def sorting(values):
        step = Step(("v1",), "tf.sort(x0)", open_cases=(nan_in_ordering,))
        return Program((Input("x0", (2,), (np.float32(values),)),), (step,), ("v1",))

    assert Oracle(sorting([inf, 1])).values[0]["v1"].tolist() == [1, inf]
    with pytest.raises(UnfitStep):
        Oracle(sorting([nan, 1]))
    with pytest.raises(UnfitStep):
        written("v1 = tf.exp(x0)", rounding=Rounding.RESULT, x0=[-100.0])


def kinds(trial, runtimes):
    return [fault.kind for fault in trial.verdict(runtimes).faults]


@pytest.mark.parametrize(
    ("converted", "kind"),
    [
        ("tf.gather(x0, x1 % 3) + 1", "wrong value"),
        ("tf.gather(x0, [x1 % 3])", "wrong shape"),
        ("tf.gather(x0, x1 + 9)", "error"),
        ("tf.gather(x0, x1 % 3)", "no error"),
    ],
)
def test_a_wrong_file_fails_on_every_runtime(runtimes, converted, kind):
    inputs = {"x0": ([1.0, 2.0, 3.0],) * 2, "x1": (1, 7)}
    trial = written("v2 = tf.gather(x0, x1)", checks_indices=True, **inputs)
    assert kinds(trial, runtimes) == []
    trial.convert = written(f"v2 = {converted}", **inputs).convert
    assert kinds(trial, runtimes) == [kind] * 3


def test_a_hang_is_an_answer(runtimes):
    loop = "v1, v2 = tf.while_loop(lambda i, a: i != x0, lambda i, a: (i + 2, a + i), (0, 0))"
    model = written(loop, x0=4).convert()
    calls = [{"x0": np.array(each, np.int32)} for each in (4, 5)]
    first, second = runtimes.answers("litert", model, calls, cpu_seconds=0.2)
    assert (first["y1"], second) == (2, signal.SIGPROF)
    assert runtimes.answers("litert", model, calls[:1]) == [first]


def test_only_a_conversion_error_is_a_refusal(runtimes):
    trial = written("v1 = tf.timestamp() + tf.cast(x0, tf.float64)", x0=[1, 22])
    assert "Timestamp" in trial.verdict(runtimes).refusal
    trial.convert = lambda: int("a raw error")
    assert kinds(trial, runtimes) == ["raw ValueError"]


def test_shrinking_finds_the_step_and_prints_a_program_that_runs(runtimes, monkeypatch, capsys):
    def with_a_faulty_reverse(trial):
        lines = [str(step).replace("[::-1]", "") for step in trial.program.steps]
        return convert(written(*lines, **{x.name: x.arrays for x in trial.program.inputs}))

    convert = Trial.convert
    trial = written("v1 = -x0", "v2 = v1[::-1]", "v3 = v2 * 2", x0=([*range(9)],) * 2)
    with monkeypatch.context() as patch:
        patch.setattr(Trial, "convert", with_a_faulty_reverse)
        small = shrink(trial, trial.verdict(runtimes).faults[0], runtimes, 40).program
    assert list(map(str, small.steps)) == ["v2 = v1[::-1]"]
    assert [call["v1"].tolist() for call in small.calls] == [[0, -1, -2]]
    exec(small.script("litert"), {})
    assert capsys.readouterr().out.count("[-2, -1,  0]") == 2


def test_a_seed_gives_one_program():
    assert Trial.of_seed(3).program.definition() == Trial.of_seed(3).program.definition()
    assert Trial.of_seed(3).program.definition() != Trial.of_seed(4).program.definition()
