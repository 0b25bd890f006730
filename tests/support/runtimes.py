"""One way to run a model on any runtime. tflite-runtime needs numpy<2, so it has a worker.

The name of a board in `boards.BOARDS` is a runtime too, whose worker runs under qemu. So is
`wine.WINE`.
"""

import inspect
import itertools
import os
import pickle
import subprocess
import textwrap
from pathlib import Path

import pytest

from . import wine, worker
from .boards import BOARDS, python_command
from .commands import PACKAGE_PARENT
from .compiled_models import assert_compiled_model_agrees

RUNTIMES = ("litert", "tensorflow", "tflite-runtime")
TFLITE_RUNTIME_PYTHON = Path(__file__).parents[2] / ".venv-tflite-runtime/bin/python"

_keys = itertools.count()
_workers = {}


def tflite_runtime_python():
    if not TFLITE_RUNTIME_PYTHON.exists():
        pytest.skip("needs .venv-tflite-runtime, which `make test` makes with Python 3.10 or 3.11")
    return TFLITE_RUNTIME_PYTHON


def _start_worker(runtime):
    if runtime == wine.WINE:
        python, environment = ["wine", wine.venv() / "Scripts/python.exe"], wine.environment()
    else:
        python = python_command(runtime) if runtime in BOARDS else [tflite_runtime_python()]
        environment = os.environ | {"PYTHONPATH": PACKAGE_PARENT}
    return subprocess.Popen(
        [*python, worker.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # Python does not start under Wine with a file there, which is what pytest has.
        stderr=subprocess.DEVNULL if runtime == wine.WINE else None,
        env=environment,
    )


def _stop_worker(runtime):
    process = _workers.pop(runtime)
    process.kill()
    process.communicate()
    return process.returncode


def stop_workers():
    for runtime in list(_workers):
        _stop_worker(runtime)


def _stock_name(runtime):
    if runtime == wine.WINE:
        return "litert"
    return BOARDS[runtime].runtime if runtime in BOARDS else runtime


def _request(runtime, function, *arguments):
    if runtime not in ("tflite-runtime", wine.WINE, *BOARDS):
        return function(*arguments)
    if runtime not in _workers:
        _workers[runtime] = _start_worker(runtime)
    process = _workers[runtime]
    try:
        process.stdin.write(pickle.dumps((function.__name__, arguments), worker.PROTOCOL))
        process.stdin.flush()
        result, error = pickle.load(process.stdout)
    except (EOFError, BrokenPipeError):
        process.wait()
        pytest.fail(f"{runtime} died with status {_stop_worker(runtime)}")
    if error:
        raise error
    return result


class Runner:
    """One interpreter, kept between calls. Errors arrive as the runtime raised them.

    `model` is bytes or a path. `stock=True` leaves our library out, and on LiteRT repeats each call
    under a bare CompiledModel. Other keywords go to
    `tflite_ops.Interpreter`: `num_threads`, `library`, `delegate_options` and so on.
    """

    def __init__(self, model, runtime="litert", *, isa=None, stock=False, **arguments):
        self._runtime = runtime
        self._key = next(_keys)
        if isa:
            arguments["delegate_options"] = {"isa": isa, **arguments.get("delegate_options", {})}
        model = os.fspath(model) if isinstance(model, str | Path) else bytes(model)
        self._bare_model = model if stock and runtime == "litert" else None
        _request(
            runtime, worker.open_model, self._key, _stock_name(runtime), model, stock, arguments
        )

    def __call__(self, inputs, signature=None):
        """A dict runs a signature and gives a dict; a list runs the main graph and gives a list."""
        outputs = _request(self._runtime, worker.invoke, self._key, signature, inputs)
        if self._bare_model:
            assert_compiled_model_agrees(self._bare_model, signature, inputs)
        return outputs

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
    arguments = (_stock_name(runtime), *arguments)
    return _request(runtime, worker.call_source, source, function.__name__, arguments)
