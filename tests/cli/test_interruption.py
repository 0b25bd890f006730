"""The command answers a signal even while native code holds the interpreter."""

import os
import signal
import subprocess
import sys

import pytest
from support.commands import PACKAGE_PARENT

# Like TensorFlow's converter, this call keeps the GIL and does not return for a signal.
STUCK = """
import ctypes, os, pathlib, tempfile
pathlib.Path(tempfile.mkdtemp(), "weights").write_bytes(b"large")
with open("ready", "w") as pipe:
    pipe.write(str(os.getpid()))
libc, mutex = ctypes.PyDLL(None), ctypes.create_string_buffer(64)
list(map(libc.pthread_mutex_lock, [mutex, mutex]))
"""


@pytest.mark.parametrize(
    ("send", "status", "message"),
    [
        (lambda parent, _: os.killpg(parent, signal.SIGINT), 130, "interrupted"),
        (lambda parent, _: os.kill(parent, signal.SIGTERM), 130, "interrupted"),
        (
            lambda _, child: os.kill(child, signal.SIGKILL),
            1,
            "error: the work was ended by SIGKILL, as it is when memory runs out",
        ),
    ],
    ids=["Ctrl-C", "kill", "crash"],
)
def test_one_line_and_no_scratch_files(send, status, message, tmp_path):
    (tmp_path / "stuck.py").write_text(STUCK)
    (tmp_path / "model.keras").touch()
    (tmp_path / "scratch").mkdir()
    os.mkfifo(tmp_path / "ready")
    command = subprocess.Popen(
        [sys.executable, "-m", "tflite_ops", "convert", "model.keras", "--import", "stuck.py"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": PACKAGE_PARENT, "TMPDIR": str(tmp_path / "scratch")},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell's background job would pass on that it ignores Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    worker = int((tmp_path / "ready").read_text())
    send(command.pid, worker)
    assert (command.communicate(timeout=60)[1], command.returncode) == (
        f"tflite-ops: {message}\n",
        status,
    )
    assert list((tmp_path / "scratch").iterdir()) == []
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)
