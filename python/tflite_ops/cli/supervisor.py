"""Runs a command in a process of its own, so that Ctrl-C answers at once.

Python handles a signal only between calls, and one call of TensorFlow's converter takes many
seconds on a large model. A parent that does nothing else can end it, and remove its scratch files.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress

INTERRUPTED = 130
_FIRST_WINDOWS_CRASH = 0x8000_0000
# The time that the command gets to stop by itself, and to remove a half-written output.
_GRACE_SECONDS = 0.5
# A terminal sends Ctrl-C to both processes. The child waits for the parent's word, so that a
# second signal does not cut its cleanup short.
_CHILD = """
import signal, sys
signal.signal(signal.SIGINT, lambda *_: None)
signal.signal(signal.SIGTERM, signal.default_int_handler)
sys.path[:] = {path!r}
from tflite_ops.cli import main
sys.exit(main(sys.argv[1:]))
"""


def supervise(argv: Sequence[str]) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="tflite-ops-") as scratch:
        child = subprocess.Popen(
            [sys.executable, "-c", _CHILD.format(path=sys.path), *argv],
            env=os.environ | {"TMPDIR": scratch},
            close_fds=False,  # A shell passes `<(command)` as a descriptor.
        )
        try:
            status = _wait(child)
        except KeyboardInterrupt:
            _stop(child)
            return INTERRUPTED
    if 0 <= status < _FIRST_WINDOWS_CRASH:
        return status
    name = signal.Signals(-status).name if status < 0 else f"the exception {status:#x}"
    hint = ", as it is when memory runs out" if name == "SIGKILL" else "; --verbose shows the logs"
    _say(f"error: the work was ended by {name}{hint}")
    return 1


def _wait(child: subprocess.Popen[bytes]) -> int:
    """On Windows, Ctrl-C does not cut a wait short."""
    while True:
        with suppress(subprocess.TimeoutExpired):
            return child.wait(0.1)


def _stop(child: subprocess.Popen[bytes]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    child.terminate()
    with suppress(subprocess.TimeoutExpired):
        child.wait(_GRACE_SECONDS)
    child.kill()
    if child.wait() != INTERRUPTED:
        _say("interrupted")


def _say(text: str) -> None:
    """Over the progress line that the child left."""
    erase = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(f"{erase}tflite-ops: {text}", file=sys.stderr)
