"""Runs models on one runtime, each in a fork of its own, so that a crash is just another answer.

It is also the script that does so in the runtime's venv, where it needs only NumPy.
"""

from __future__ import annotations

import gc
import os
import pickle
import resource
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tflite_ops
from tflite_ops.runtime.runtimes import interpreter_module

# NumPy 1 cannot read NumPy 2's arrays in protocol 5.
_PROTOCOL = 4
_CPU_SECONDS = 20
_WALL_SECONDS = 300
_BYTES = 4 << 30


class RuntimeServer:
    def __init__(self, python: str | Path, runtime: str, *, has_library: bool) -> None:
        package_parent = str(Path(tflite_ops.__file__).parents[1])
        self._process = subprocess.Popen(
            [python, __file__, runtime, *(["with our library"] if has_library else [])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": package_parent, "OPENBLAS_NUM_THREADS": "1"},
        )

    def answers(self, model: bytes, calls: Sequence[Mapping[str, Any]]) -> list[Any]:
        """The outputs of each call on one interpreter. An error's text ends the list early."""
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(pickle.dumps((model, calls), _PROTOCOL))
        self._process.stdin.flush()
        return list(pickle.load(self._process.stdout))

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


def _answers(load: Callable[[bytes], Any], model: bytes, calls: Sequence[Any]) -> Iterator[Any]:
    try:
        run = load(model).get_signature_runner()
        for call in calls:
            yield run(**call)
    except Exception as error:
        yield str(error)


def _in_a_fork(answers: Iterator[Any]) -> list[Any]:
    reading, writing = os.pipe()
    if not (child := os.fork()):
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
        signal.alarm(_WALL_SECONDS)
        resource.setrlimit(resource.RLIMIT_DATA, (_BYTES, _BYTES))
        with open(writing, "wb") as pipe:
            pickle.dump(list(answers), pipe)
        os._exit(0)
    os.close(writing)
    with open(reading, "rb") as reader:
        content = reader.read()
    if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        return [f"the process died: {signal.strsignal(abs(status))}"]
    return list(pickle.loads(content))


def _serve(runtime: Any, has_library: object = False) -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    stock = interpreter_module(runtime).Interpreter
    _loaded_once_for_all_forks = has_library and tflite_ops.load_delegate(runtime=runtime)

    def load(model: bytes) -> Any:
        if has_library:
            return tflite_ops.Interpreter(model_content=model, runtime=runtime)
        return stock(model_content=model)

    gc.freeze()
    while True:
        answers = _in_a_fork(_answers(load, *pickle.load(sys.stdin.buffer)))
        replies.write(pickle.dumps(answers, _PROTOCOL))
        replies.flush()


if __name__ == "__main__":
    _serve(*sys.argv[1:])
