"""That the benchmark measures the right things. No test here depends on a speed."""

import json

import numpy as np
import pytest
from support.commands import command
from support.models import one_op

from tflite_ops.bench import per_op, table
from tflite_ops.bench.inputs import arrays_for, check_for
from tflite_ops.bench.timing import Contender, Result, compare
from tflite_ops.ops import registry

OPS = registry.elementwise_ops()


class Clocked(Contender):
    """Takes a known time, and logs its turns."""

    def __init__(self, name, seconds, log, value=1):
        super().__init__(name, lambda: value)
        self.seconds, self.log = seconds, log

    def time(self, repeats):
        self.log.append(self.name)
        return self.seconds * repeats


def test_contenders_take_turns_and_a_wrong_peer_is_not_timed():
    log = []
    peers = [Clocked("a", 0.008, log), Clocked("a", 0.006, log), Clocked("b", 1e-9, log, value=2)]
    result = compare("case", [Clocked("ours", 0.002, log)], peers, lambda value: value == 1)
    assert (result.fastest_peer, result.speedup, result.wrong) == ("a", 3, ["b"])
    assert log[:9] == ["ours", "a", "a"] * 3


def test_a_wrong_result_of_ours_stops_the_run():
    with pytest.raises(RuntimeError, match="case: the result through ours is wrong"):
        compare("case", [Clocked("ours", 1, [])], [], lambda value: False)


def test_the_check_sees_a_wrong_tail_and_a_lost_small_value():
    op = OPS["log1p"]
    signature = next(each for each in op.signatures if each.dtype.name == "float32")
    inputs = arrays_for(op, signature, 100_003, wide=True)
    is_right, x = check_for(op, signature, inputs, wide=True), inputs["x"]
    assert is_right({"result": np.log1p(x)})
    assert not is_right({"result": np.log(1 + x)})
    assert not is_right({"result": np.append(np.log1p(x[:-1]), np.nan)})


@pytest.mark.parametrize(
    ("name", "peers"),
    [
        ("silu", {"SciPy", "XNNPACK"}),
        ("atan2", {"NumPy", "XNNPACK"}),
        ("xdivy", {"NumPy", "XNNPACK"}),
    ],
)
def test_peers_run_the_op_or_its_usual_formula(name, peers):
    chosen = [per_op.installed_peers()[each] for each in ("numpy", "scipy", "xnnpack")]
    result = per_op.compare_op(OPS[name], size=257, peers=chosen, seconds=0)
    assert (set(result.peers), result.wrong) == (peers, [])


def test_the_table():
    result = Result("erf", 1000, {"invoke": 2e-7}, {"XLA": 5e-7}, 1e-7, ["NumPy"])
    assert table.cells([result]) == (
        "ns per element",
        [
            ["case", "invoke", "NumPy", "XLA", "copy", "speedup"],
            ["erf", "0.200", "wrong", "0.500", "0.100", "2.50x"],
        ],
    )


def test_the_command(tmp_path):
    printed = command("bench", "acos", "--size", 99, "--peers", "numpy", "--seconds", 0, "--json")
    (result,) = json.loads(printed)["results"]
    assert (list(result["ours"]), result["fastest_peer"]) == (["invoke", "math"], "NumPy")
    (tmp_path / "erf.tflite").write_bytes(one_op("Erf"))
    assert "µs per call" in command("bench", tmp_path / "erf.tflite", "--seconds", 0)
