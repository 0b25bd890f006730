"""Tries cases. They are converted in a fork, which TensorFlow or the converter may bring down."""

from __future__ import annotations

import functools
import gc
import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any, NamedTuple

from ..runtime_server import RuntimeServer
from . import judging
from .case import Case
from .contenders import CONTENDERS
from .results import FAILS, REFUSED, RIGHT, WRONG
from .walk import Entry

_CPU_SECONDS = 120
_MOST_CHARACTERS = 400


class Verdict(NamedTuple):
    outcome: str
    details: str = ""
    is_crash: bool = False
    """Of the converter, which died or raised something other than its refusal."""


def summary(details: str) -> str:
    return " ".join(details.split())[:_MOST_CHARACTERS]


class BadCase(Exception):
    """TensorFlow itself cannot run or trace it."""


class Converted(NamedTuple):
    model: bytes
    calls: list[dict[str, Any]]
    expected: list[list[dict[str, Any]]]


def _start_worker() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    os.dup2(2, 1)
    gc.freeze()


_latest_case = functools.lru_cache(1)(Case)


def _in_time(job: Callable[..., Any], *arguments: Any) -> Any:
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
    return job(*arguments)


def _convert(entry: Entry, name: str) -> Converted | Verdict:
    try:
        case = _latest_case(entry)
        expected = case.expected
        stock = case.stock_converter()
    except Exception as error:
        raise BadCase(f"{type(error).__name__}: {error}") from None
    model = converted_by(name, stock)
    return model if isinstance(model, Verdict) else Converted(model, case.calls, expected)


def converted_by(name: str, stock: Any) -> bytes | Verdict:
    contender = CONTENDERS[name]
    try:
        return contender.convert(stock)
    except contender.refusal as error:
        return Verdict(REFUSED, str(error))
    except Exception as error:
        return Verdict(REFUSED, f"{type(error).__name__}: {error}", is_crash=True)


def answers_of(server: RuntimeServer, converted: Converted) -> list[list[Any]] | Verdict:
    """For each call and each draw, the outputs by name."""
    draws = len(converted.expected[0])
    answers = server.answers(converted.model, [x for x in converted.calls for _ in range(draws)])
    for each in answers:
        if not isinstance(each, dict):
            return Verdict(FAILS, each if isinstance(each, str) else f"it died of signal {each}")
    return [answers[first : first + draws] for first in range(0, len(answers), draws)]


def _run(server: RuntimeServer, converted: Converted) -> Verdict:
    answers = answers_of(server, converted)
    if isinstance(answers, Verdict):
        return answers
    for got, expected in zip(answers, converted.expected, strict=True):
        if found := judging.difference(got, expected):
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

    def in_worker(self, job: Callable[..., Any], *arguments: Any) -> Any:
        """Its result, or a verdict if it brings the worker down."""
        try:
            return self._worker.submit(_in_time, job, *arguments).result()
        except BrokenProcessPool:
            self._worker.shutdown()
            self._worker = self._new_worker()
            return Verdict(REFUSED, "the converter died or hung", is_crash=True)

    def servers(self, contender: str) -> dict[str, RuntimeServer]:
        if contender not in self._servers:
            self._servers[contender] = CONTENDERS[contender].start_servers()
        return self._servers[contender]

    def verdict(self, entry: Entry, contender: str) -> Verdict:
        """The first of the contender's runtimes that is not right decides it."""
        converted = self.in_worker(_convert, entry, contender)
        if isinstance(converted, Verdict):
            return converted
        for runtime, server in self.servers(contender).items():
            outcome, details, _ = _run(server, converted)
            if outcome != RIGHT:
                return Verdict(outcome, f"on {runtime}: {details}")
        return Verdict(RIGHT)

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)
        for servers in self._servers.values():
            for server in servers.values():
                server.close()
