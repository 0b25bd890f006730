"""Runs `tflite-ops` and Python as a user does."""

import os
import subprocess
import sys
from pathlib import Path

import tflite_ops
from tflite_ops import cli

PACKAGE_PARENT = str(Path(tflite_ops.__file__).parents[1])


def python(*arguments, cwd=None, executable=sys.executable, **environment):
    """The finished process, with its output as text."""
    inherited = {key: value for key, value in os.environ.items() if key != "TF_CPP_MIN_LOG_LEVEL"}
    return subprocess.run(
        [executable, *map(str, arguments)],
        cwd=cwd,
        env=inherited | {"PYTHONPATH": PACKAGE_PARENT} | environment,
        capture_output=True,
        text=True,
    )


def command(*arguments, **keywords):
    """The standard output of a command that must succeed with nothing on its standard error."""
    done = python("-m", "tflite_ops", *arguments, **keywords)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout


class InProcess:
    """The `cli` fixture, which saves each command its imports."""

    def __init__(self, capfd):
        self._capfd = capfd

    def run(self, *arguments):
        self._capfd.readouterr()
        return cli.main(list(map(str, arguments))), *self._capfd.readouterr()

    def __call__(self, *arguments):
        status, out, error = self.run(*arguments)
        assert (status, error) == (0, ""), out + error
        return out

    def error(self, *arguments):
        """The one line that a failing command prints."""
        status, out, error = self.run(*arguments)
        assert (status, out, error.count("\n")) == (1, "", 1), out + error
        return error
