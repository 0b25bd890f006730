"""Keeps an object in a process of its own, where it may crash, hang or use up memory.

`multiprocessing` would run the user's script again, or fork TensorFlow's threads.
"""

from __future__ import annotations

import math
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import IO, Any, Literal, NamedTuple

import psutil

_POLL_SECONDS = 0.02
_ENDED = object()


class Limits(NamedTuple):
    seconds: float = math.inf
    """Of CPU time, which a busy machine does not stretch."""
    memory: float = math.inf


@dataclass(frozen=True)
class Failure:
    kind: Literal["error", "crash", "time", "memory", "open"]
    message: str


class Child:
    """Holds `factory(*arguments)`, which a call makes anew if the process has ended."""

    def __init__(self, factory: Callable[..., Any], *arguments: Any) -> None:
        self._recipe = factory, arguments
        self._process: subprocess.Popen[bytes] | None = None
        self._is_new = False

    def call(self, limits: Limits, method: str, *arguments: Any) -> Any:
        """The method's result, or a Failure. Raises OSError if no process can be started."""
        if self._process is None:
            self.start()
        if self._is_new:
            self._is_new = False
            if self._replies.get() is _ENDED:
                self.close()
                raise OSError(f"{sys.executable} cannot import tflite_ops")
            made = self._reply(Limits(memory=limits.memory))
            if isinstance(made, Failure):
                self.close()
                return made
        self._send((method, arguments))
        return self._reply(limits)

    def start(self) -> None:
        """It does not wait, so the caller can work meanwhile."""
        self._process = subprocess.Popen(
            [sys.executable or "", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )
        self._replies: SimpleQueue[Any] = SimpleQueue()
        self._reader = _read_in_background(self._process.stdout, self._replies.put)
        self._is_new = True
        self._send(self._recipe)

    def _send(self, request: Any) -> None:
        assert self._process and self._process.stdin
        with suppress(OSError):  # If it has died, its reader says so.
            _write(self._process.stdin, request)

    def _reply(self, limits: Limits) -> Any:
        assert self._process
        watched = psutil.Process(self._process.pid)
        start = _usage(watched).seconds
        while True:
            with suppress(Empty):
                reply = self._replies.get(timeout=_POLL_SECONDS)
                if reply is not _ENDED:
                    return reply
                failure = Failure("crash", f"it crashed with {_ending(self._process.wait())}")
                break
            usage = _usage(watched)
            if usage.memory > limits.memory:
                failure = Failure("memory", f"it needs over {limits.memory / 1e9:.1f} GB of memory")
                break
            if usage.seconds - start > limits.seconds:
                failure = Failure("time", f"it did not finish in {limits.seconds:.0f} s")
                break
        self.close()
        return failure

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(OSError), process:
                process.kill()
                assert process.stdin
                with suppress(OSError):
                    process.stdin.close()
                self._reader.join()


def _usage(process: psutil.Process) -> Limits:
    """With its children: in a Windows venv, python.exe only launches the real one."""
    with suppress(psutil.Error):
        family = [process, *(process.children() if os.name == "nt" else ())]
        return Limits(
            sum(sum(each.cpu_times()[:2]) for each in family),
            sum(each.memory_info().rss for each in family),
        )
    return Limits(0, 0)


def _ending(status: int) -> str:
    return signal.Signals(-status).name if status < 0 else f"the exit status {status}"


def _write(stream: IO[bytes], value: Any) -> None:
    pickle.dump(value, stream, pickle.HIGHEST_PROTOCOL)
    stream.flush()


def _read_in_background(stream: Any, deliver: Callable[[Any], None]) -> threading.Thread:
    def read() -> None:
        try:
            with suppress(EOFError, pickle.UnpicklingError):
                while True:
                    deliver(pickle.load(stream))
        finally:
            deliver(_ENDED)

    thread = threading.Thread(target=read, daemon=True)
    thread.start()
    return thread


def serve() -> None:
    """The child's side. It ends with its parent, even in the middle of an endless loop."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Keeps what a runtime prints out of the replies.
    # On Windows, a library that looks at the standard input as it loads waits for any read of it.
    incoming = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    requests: SimpleQueue[Any] = SimpleQueue()
    _read_in_background(
        incoming, lambda each: os._exit(1) if each is _ENDED else requests.put(each)
    )
    _write(replies, None)
    held = None
    while True:
        what, arguments = requests.get()
        try:
            if held is None:
                held, reply = what(*arguments), None
            else:
                reply = getattr(held, what)(*arguments)
        except MemoryError:
            reply = Failure("memory", "it ran out of memory")
        except Exception as error:
            reply = Failure("error", " ".join(str(error).split()))
        _write(replies, reply)
