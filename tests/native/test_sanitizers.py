import os
import shutil
import subprocess

import pytest
from native import sanitized, seed_calls, seed_checkpoints

from tflite_ops.build.sources import ops_named

pytestmark = pytest.mark.skipif(
    not shutil.which(sanitized.COMPILER), reason=f"needs {sanitized.COMPILER} and its runtimes"
)


@pytest.mark.parametrize(
    "sanitizer", [sanitized.ADDRESS, sanitized.THREAD], ids=["address", "thread"]
)
def test_threads_modes_and_failing_allocations(sanitizer, tmp_path):
    ops = ops_named("cast,multiply,sinh,atan,acos,asinh")
    program = sanitized.build_program("stress", sanitizer, tmp_path / "stress", ops)
    finished = subprocess.run([program], capture_output=True, text=True, timeout=300, check=False)
    assert (finished.returncode, finished.stdout) == (0, "passed\n"), finished.stderr


@pytest.mark.parametrize(
    ("name", "runs"),
    [
        ("options", 100_000),
        ("graphs", 10_000),
        ("calls", 30_000),
        ("checkpoints", 5_000),
        ("examples", 50_000),
    ],
)
def test_a_short_seeded_fuzzing_run(name, runs, tmp_path):
    finished = sanitized.fuzz(
        name, tmp_path, "-seed=1", f"-runs={runs}", capture_output=True, errors="replace"
    )
    assert finished.returncode == 0, finished.stderr[-6000:]
    assert f"Done {runs} runs" in finished.stderr


def test_the_seeds_of_the_checkpoints_fuzzer_are_good_files(tmp_path):
    ops = ops_named("save,restore")
    program = sanitized.build_program("fuzz_checkpoints", sanitized.ADDRESS, tmp_path / "fuzz", ops)
    (corpus := tmp_path / "corpus").mkdir()
    seed_checkpoints.write(corpus)
    environment = os.environ | {"EVERY_FILE_IS_GOOD": "1"}
    finished = subprocess.run(
        [program, *corpus.iterdir()], env=environment, cwd=tmp_path, capture_output=True, text=True
    )
    assert (finished.returncode, finished.stderr.count("Executed")) == (0, 7), finished.stderr


def test_the_seeds_of_the_calls_fuzzer_are_good_calls(tmp_path):
    program = sanitized.build_program("fuzz_calls", sanitized.ADDRESS, tmp_path / "fuzz_calls")
    (corpus := tmp_path / "corpus").mkdir()
    seed_calls.write(corpus)
    environment = os.environ | {"EVERY_CALL_IS_GOOD": "1"}
    finished = subprocess.run(
        [program, *corpus.iterdir()], env=environment, cwd=tmp_path, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stderr[-6000:]
    assert finished.stderr.count("Executed") > 500
