"""One way to run a model on any runtime. tflite-runtime needs numpy<2, so it has a worker."""

import inspect
import itertools
import os
import pickle
import subprocess
import textwrap
from pathlib import Path

import pytest

from . import worker
from .commands import PACKAGE_PARENT

RUNTIMES = ("litert", "tensorflow", "tflite-runtime")
TFLITE_RUNTIME_PYTHON = Path(__file__).parents[2] / ".venv-tflite-runtime/bin/python"

_keys = itertools.count()
_process = None


def tflite_runtime_python():
    if not TFLITE_RUNTIME_PYTHON.exists():
        pytest.skip("needs .venv-tflite-runtime, which `make test` makes with Python 3.10 or 3.11")
    return TFLITE_RUNTIME_PYTHON


def _start_worker():
    return subprocess.Popen(
        [tflite_runtime_python(), worker.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": PACKAGE_PARENT},
    )


def stop_worker():
    """Returns its exit status, if it was running."""
    global _process
    process, _process = _process, None
    if process is None:
        return None
    process.kill()
    process.communicate()
    return process.returncode


def _request(runtime, function, *arguments):
    global _process
    if runtime != "tflite-runtime":
        return function(*arguments)
    _process = _process or _start_worker()
    try:
        _process.stdin.write(pickle.dumps((function.__name__, arguments), worker.PROTOCOL))
        _process.stdin.flush()
        result, error = pickle.load(_process.stdout)
    except (EOFError, BrokenPipeError):
        _process.wait()
        pytest.fail(f"tflite-runtime died with status {stop_worker()}")
    if error:
        raise error
    return result


class Runner:
    """One interpreter, kept between calls. Errors arrive as the runtime raised them.

    `model` is bytes or a path. `stock=True` leaves our library out. Other keywords go to
    `tflite_ops.Interpreter`: `num_threads`, `library`, `delegate_options` and so on.
    """

    def __init__(self, model, runtime="litert", *, isa=None, stock=False, **arguments):
        self._runtime = runtime
        self._key = next(_keys)
        if isa:
            arguments["delegate_options"] = {"isa": isa, **arguments.get("delegate_options", {})}
        model = os.fspath(model) if isinstance(model, str | Path) else bytes(model)
        _request(runtime, worker.open_model, self._key, runtime, model, stock, arguments)

    def __call__(self, inputs, signature=None):
        """A dict runs a signature and gives a dict; a list runs the main graph and gives a list."""
        return _request(self._runtime, worker.invoke, self._key, signature, inputs)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        _request(self._runtime, worker.close_model, self._key)


def run(model, inputs, runtime="litert", *, signature=None, **arguments):
    """One call of a new `Runner`."""
    with Runner(model, runtime, **arguments) as runner:
        return runner(inputs, signature)


def call_on(runtime, function, *arguments):
    """`function(runtime, *arguments)` where that runtime is installed.

    It travels as source, and sees only `np`, `tflite_ops` and what it imports itself.
    """
    source = textwrap.dedent(inspect.getsource(function))
    return _request(runtime, worker.call_source, source, function.__name__, (runtime, *arguments))
