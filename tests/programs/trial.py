"""Converts one program, runs it on the runtimes and judges the answers."""

import signal
import sys
import traceback
from typing import NamedTuple

import tensorflow as tf
from support.runtimes import tflite_runtime_python

from tflite_ops import converter
from tools.runtime_server import RuntimeServer

from .generator import drafts
from .oracle import Oracle, Raised
from .program import UnfitStep
from .recipes import RECIPES


class Runtimes:
    """A server for each runtime, so that a crash or a hang is an answer like any other."""

    def __init__(self, names):
        self.names = names
        self._servers = {name: self._start(name) for name in names}

    @staticmethod
    def _start(name):
        python = tflite_runtime_python() if name == "tflite-runtime" else sys.executable
        return RuntimeServer(python, name)

    def answers(self, name, model, calls, **options):
        return self._servers[name].answers(model, calls, **options)

    def close(self):
        for server in self._servers.values():
            server.close()


class Fault(NamedTuple):
    runtime: str
    """Or "converter"."""
    kind: str
    details: str


class Verdict(NamedTuple):
    faults: tuple = ()
    refusal: str = ""


class Trial:
    """A program that TensorFlow can run and trace. Raises UnfitStep for any other."""

    def __init__(self, program):
        self.oracle = Oracle(program)
        errors = [isinstance(each, Raised) for each in self.oracle.values]
        if program.has_state and any(errors):
            # An error leaves open which assignments were made.
            program = program.keeping_calls(range(errors.index(True) + 1))
        self.program = program
        self._function = program.traced()

    @classmethod
    def of_seed(cls, seed, recipes=RECIPES):
        for program in drafts(seed, recipes):
            while program.inputs and program.outputs:
                try:
                    trial = cls(program)
                except UnfitStep as unfit:
                    program = program.without(unfit.step)
                    continue
                if trial.is_usable:
                    return trial
                break

    @property
    def is_usable(self):
        """TensorFlow answers a call, or rejects a bad index, in types that NumPy has."""
        answers = self.oracle.values[: len(self.program.calls)]
        return any(
            each.bad_outputs
            if isinstance(each, Raised)
            else all(each[name].dtype.name != "bfloat16" for name in self.program.outputs)
            for each in answers
        )

    def convert(self):
        return converter.convert(self._function, check=False)

    def verdict(self, runtimes, names=None):
        try:
            model = self.convert()
        except converter.ConversionError as error:
            return Verdict(refusal=str(error))
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            details = f"{error} (in {place.name})"
            return Verdict((Fault("converter", f"raw {type(error).__name__}", details),))
        return Verdict(self.faults(model, runtimes, names))

    def faults(self, model, runtimes, names=None):
        """The first on each runtime."""
        faults, program = [], self.program
        for name in runtimes.names if names is None else names:
            answers = runtimes.answers(
                name, model, program.calls, allocates_first=program.allocates_first
            )
            if fault := self._first_fault(answers):
                faults.append(Fault(name, *fault))
        return tuple(faults)

    def _first_fault(self, answers):
        for call, answer in enumerate(answers):
            if fault := self._fault(call, answer):
                return fault[0], f"call {call}: {fault[1]}"
            if isinstance(answer, str) and self.program.has_state:
                break  # The error is a right one, and leaves open which assignments were made.
        return None

    def _fault(self, call, answer):
        if isinstance(answer, int):
            is_hang = answer in (signal.SIGPROF, signal.SIGALRM)
            return "hang" if is_hang else "crash", signal.strsignal(answer)
        expected = self.oracle.values[call]
        if isinstance(expected, Raised):
            is_missed = isinstance(answer, dict) and any(
                answer[y].size for y in expected.bad_outputs
            )
            return ("no error", f"TensorFlow raises {expected.message}") if is_missed else None
        if isinstance(answer, str) and self.oracle.may_raise(call):
            return None
        fault = ("error", answer) if isinstance(answer, str) else self.oracle.mismatch(call, answer)
        return None if fault and self._is_as_in_a_graph(call, answer, fault[0]) else fault

    def _is_as_in_a_graph(self, call, answer, kind):
        """Eager TensorFlow makes up a shape for an empty list. A graph raises, or has another."""
        if kind not in ("error", "wrong shape") or not self.program.has_lists:
            return False
        try:
            outputs = self._function(*self.program.calls[call].values())
        except tf.errors.InvalidArgumentError:
            return kind == "error"
        if kind == "error" or any(answer[key].shape != outputs[key].shape for key in outputs):
            return False
        return self.oracle.mismatch(call, answer, skips_empty=True) is None
