"""Runs models on one runtime, each in a fork of its own, so that a crash is just another answer.

This file is also the script that does so in the runtime's venv, where it needs only NumPy.
"""

from __future__ import annotations

import gc
import os
import pickle
import resource
import signal
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import tflite_ops
from tflite_ops.runtime.runtimes import interpreter_module

# NumPy 1 cannot read NumPy 2's arrays in protocol 5.
_PROTOCOL = 4
_WALL_SECONDS = 300
_BYTES = 4 << 30


class RuntimeServer:
    def __init__(self, python: str | Path, runtime: str, *, has_library: bool = True) -> None:
        package_parent = str(Path(tflite_ops.__file__).parents[1])
        self._process = subprocess.Popen(
            [python, __file__, runtime, "ours" if has_library else "stock"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": package_parent, "OPENBLAS_NUM_THREADS": "1"},
        )

    def answers(
        self,
        model: bytes,
        calls: Sequence[Any],
        *,
        allocates_first: bool = False,
        cpu_seconds: float = 5,
    ) -> list[Any]:
        """For each call the outputs or the error's text, and last the signal if the fork died."""
        assert self._process.stdin and self._process.stdout
        request = cpu_seconds, model, calls, allocates_first
        self._process.stdin.write(pickle.dumps(request, _PROTOCOL))
        self._process.stdin.flush()
        return list(pickle.load(self._process.stdout))

    def close(self) -> None:
        self._process.communicate()


def _load(new: Callable[..., Any], model: bytes, allocates_first: bool) -> Any:
    interpreter = new(model_content=model)
    if allocates_first:
        try:
            interpreter.allocate_tensors()
        except RuntimeError:
            # It takes each dynamic size as 1, which the model need not accept.
            return _load(new, model, allocates_first=False)
    return interpreter.get_signature_runner()


def _answers(
    new: Callable[..., Any], model: bytes, calls: Sequence[Any], allocates_first: bool
) -> Iterator[Any]:
    try:
        run = _load(new, model, allocates_first)
    except Exception as error:
        yield from [f"on loading: {error}"] * len(calls)
        return
    for call in calls:
        try:
            yield run(**call)
        except Exception as error:
            yield str(error)


def _in_a_fork(new: Callable[..., Any], cpu_seconds: float, *request: Any) -> list[Any]:
    reading, writing = os.pipe()
    if not (child := os.fork()):
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        signal.alarm(_WALL_SECONDS)
        resource.setrlimit(resource.RLIMIT_DATA, (_BYTES, _BYTES))
        with open(writing, "wb", buffering=0) as pipe:
            for answer in _answers(new, *request):
                pipe.write(pickle.dumps(answer, _PROTOCOL))
        os._exit(0)
    os.close(writing)
    answers = []
    with open(reading, "rb") as reader:
        while reader.peek(1):
            answers.append(pickle.load(reader))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return [*answers, -status] if status else answers


def _serve(runtime: Any, kernels: str) -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    new = interpreter_module(runtime).Interpreter
    if kernels == "ours":
        new = partial(tflite_ops.Interpreter, runtime=runtime)
        _loaded_once_for_all_forks = tflite_ops.load_delegate(runtime=runtime)
    gc.freeze()
    with open(0, "rb") as requests:
        while requests.peek(1):
            replies.write(pickle.dumps(_in_a_fork(new, *pickle.load(requests)), _PROTOCOL))
            replies.flush()


if __name__ == "__main__":
    _serve(*sys.argv[1:])
