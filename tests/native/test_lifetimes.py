"""Each scenario has a process of its own, since what it guards against is a crash or a hang."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from native.graphs import model, vector
from support.runtimes import TFLITE_RUNTIME_PYTHON

import tflite_ops
from tflite_ops.model_file import constant

PYTHONS = {"litert": Path(sys.executable), "tflite-runtime": TFLITE_RUNTIME_PYTHON}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    def build(add, a, b):
        y = add("Asinh", add("MUL", add("Sinh", a), b))
        # A stock op, so that XNNPACK has a part too.
        return add("ADD", add("RESHAPE", y, constant([-1], "int32"), dtype="float32"), b)

    path = tmp_path_factory.mktemp("lifetimes")
    (path / "model.tflite").write_bytes(model([vector("a"), vector("b")], build))
    shutil.copy(tflite_ops.library_path(), path / "copy.so")
    return path


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads and memory in /proc")
@pytest.mark.parametrize("runtime", PYTHONS)
@pytest.mark.parametrize(
    "scenario",
    [
        "delegate_destroyed_first",
        "one_delegate_on_many_threads",
        "threads_start_only_for_large_tensors",
        "fork_after_threads",
        "two_builds_and_unloading",
        "invoke_after_a_failed_resize",
        "exit_while_running",
        "memory_stays_flat",
    ],
)
def test_lifetime(runtime, scenario, folder, monkeypatch):
    if not PYTHONS[runtime].exists():
        pytest.skip("needs .venv-tflite-runtime")
    monkeypatch.setenv("PYTHONPATH", str(Path(tflite_ops.__file__).parents[1]))
    script = Path(__file__).with_name("lifetime_scenarios.py")
    finished = subprocess.run(
        [PYTHONS[runtime], script, runtime, scenario],
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert finished.returncode == 0, finished.stderr
