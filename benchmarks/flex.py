"""Flex as a peer. TensorFlow 2.18 is the last that ships it, so it runs in a venv of its own."""

from __future__ import annotations

import pickle
import subprocess
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from tflite_ops.bench.timing import Contender

_VENV = Path(__file__).parents[1] / ".venv-flex"
_PYTHON = _VENV / "bin/python"
_WORKER = Path(__file__).with_name("flex_worker.py")
_REQUIREMENT = "tensorflow==2.18.1"


def install() -> Path:
    """Returns the venv's Python."""
    done = _VENV / _REQUIREMENT
    if not done.exists():
        print(f"Installing {_REQUIREMENT} into {_VENV}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", _VENV], check=True)
        subprocess.run([_PYTHON, "-m", "pip", "install", "-q", _REQUIREMENT], check=True)
        done.touch()
    return _PYTHON


class Flex:
    """The worker inherits this process's cores, and sleeps while the others are timed."""

    def __enter__(self) -> Flex:
        self._worker = subprocess.Popen(
            [install(), "-I", _WORKER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        return self

    def __exit__(self, *exception: object) -> None:
        self._worker.kill()
        self._worker.communicate()

    def ask(self, *request: Any) -> Any:
        assert self._worker.stdin and self._worker.stdout
        self._worker.stdin.write(pickle.dumps(request))
        self._worker.stdin.flush()
        return pickle.load(self._worker.stdout)

    def contender(
        self,
        model: bytes,
        inputs: Mapping[str, Any],
        threads: int = 1,
        signature: str | None = None,
    ) -> Contender:
        """Its result is the outputs by name. It replaces the previous contender.

        A `signature` is timed through its runner, and else `invoke` alone is.
        """
        if error := self.ask("open", model, dict(inputs), threads, signature):
            raise NotImplementedError(f"Flex cannot run the model: {error}")
        return _Remote(self)


class _Remote(Contender):
    def __init__(self, flex: Flex) -> None:
        super().__init__("Flex", partial(flex.ask, "result"))
        self._flex = flex

    def time(self, repeats: int) -> float:
        return float(self._flex.ask("time", repeats))
