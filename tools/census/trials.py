"""Tries cases. They are converted in a fork, which TensorFlow or the converter may bring down."""

from __future__ import annotations

import functools
import gc
import multiprocessing
import os
import signal
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any, NamedTuple

from ..runtime_server import RuntimeServer
from . import judging
from .case import Case
from .contenders import CONTENDERS
from .results import FAILS, REFUSED, RIGHT, WRONG
from .walk import Entry

_CPU_SECONDS = 120


class Verdict(NamedTuple):
    outcome: str
    details: str = ""
    is_crash: bool = False
    """Of the converter, which died or raised something other than its refusal."""


class BadCase(Exception):
    """TensorFlow itself cannot run or trace it."""


class _Converted(NamedTuple):
    model: bytes
    calls: list[dict[str, Any]]
    expected: list[list[dict[str, Any]]]


def _start_worker() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    os.dup2(2, 1)
    gc.freeze()


_latest_case = functools.lru_cache(1)(Case)


def _convert(entry: Entry, name: str) -> _Converted | Verdict:
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
    contender = CONTENDERS[name]
    try:
        case = _latest_case(entry)
        expected = case.expected
        stock = case.stock_converter()
    except Exception as error:
        raise BadCase(f"{type(error).__name__}: {error}") from None
    try:
        return _Converted(contender.convert(stock), case.calls, expected)
    except contender.refusal as error:
        return Verdict(REFUSED, str(error))
    except Exception as error:
        return Verdict(REFUSED, f"{type(error).__name__}: {error}", is_crash=True)


def _run(server: RuntimeServer, converted: _Converted) -> Verdict:
    draws = len(converted.expected[0])
    answers = server.answers(converted.model, [x for x in converted.calls for _ in range(draws)])
    for each in answers:
        if not isinstance(each, dict):
            return Verdict(FAILS, each if isinstance(each, str) else f"it died of signal {each}")
    for position, expected in enumerate(converted.expected):
        if found := judging.difference(answers[position * draws :][:draws], expected):
            return Verdict(WRONG, found)
    return Verdict(RIGHT)


class Trials:
    """The calling process must have run no TensorFlow op, whose threads a fork would lose."""

    def __init__(self, start_method: str = "fork") -> None:
        self._context = multiprocessing.get_context(start_method)
        self._worker = self._new_worker()
        self._servers: dict[str, dict[str, RuntimeServer]] = {}

    def _new_worker(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, self._context, _start_worker)

    def verdict(self, entry: Entry, contender: str) -> Verdict:
        """The first of the contender's runtimes that is not right decides it."""
        try:
            converted = self._worker.submit(_convert, entry, contender).result()
        except BrokenProcessPool:
            self._worker.shutdown()
            self._worker = self._new_worker()
            return Verdict(REFUSED, "the converter died or hung", is_crash=True)
        if isinstance(converted, Verdict):
            return converted
        if contender not in self._servers:
            self._servers[contender] = CONTENDERS[contender].start_servers()
        for runtime, server in self._servers[contender].items():
            outcome, details, _ = _run(server, converted)
            if outcome != RIGHT:
                return Verdict(outcome, f"on {runtime}: {details}")
        return Verdict(RIGHT)

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)
        for servers in self._servers.values():
            for server in servers.values():
                server.close()
