"""Runs a file and its source side by side, on the user's inputs or on generated ones."""

from __future__ import annotations

import math
import re
import tempfile
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import psutil

from ...model_file import Model, save
from ..errors import ConversionError
from ..samples import Sample
from . import inputs, malformed_inputs, scratch_files, table_keys, texts
from .child import Child, Failure, Limits
from .interpreter import Arrays, File
from .verdicts import CannotCheck, Difference

_LARGE_FILE = 2**23
_LOOPS = ("WHILE", "STABLEHLO_WHILE")
_LOOP_SECONDS = 5
_SPARE_MEMORY = 2e9
_MOST_OVERRUNS = 3
_LACKS_MEMORY = re.compile(
    r"overflow|memory|bad_alloc|failed to allocate|too (big|large)|more than \d+ values", re.I
)

Origin = Literal["examples", "calibration", "generated"]


class Outcome(NamedTuple):
    differences: Sequence[Difference] = ()
    failure: Failure | None = None
    """The file's, where the source has none."""
    rejection: Failure | None = None
    """The source's."""
    is_telling: bool = False
    """There was something to compare: not all was empty or NaN."""

    @property
    def is_wrong(self) -> bool:
        return bool(self.failure) or any(each.problem for each in self.differences)


class Trial(NamedTuple):
    call: Sample
    origin: Origin
    number: int
    """Among the given inputs."""
    outcome: Outcome


class Trials(ABC):
    """Both sides keep their state from call to call. A subclass supplies the source."""

    def __init__(self, file: File, model: Model) -> None:
        self._scratch = ExitStack()
        self.file, self.model = file, model = self.confined(file, model)
        self.history: list[Sample] = []
        """The calls that the source has taken."""
        self._size = file.size
        self._has_loops = any(each.name in _LOOPS for each in model.operators())
        self._child = Child(file.opener(model))
        with suppress(OSError):  # The first call reports it.
            self._child.start()
        self._is_disturbed = False
        self._source_seconds = 0.0

    @abstractmethod
    def _compare(self, call: Sample, got: Arrays | Failure, origin: Origin) -> Outcome:
        """Runs the source, and judges what the file gave."""

    @abstractmethod
    def _replay(self) -> None:
        """Puts the source in the state that `history` alone leads to."""

    def confined(self, file: File, model: Model) -> tuple[File, Model]:
        """If it saves or restores, a copy that does so in a scratch folder."""
        copy = scratch_files.with_one_path(model)
        if copy is None:
            return file, model
        folder = Path(self._scratch.enter_context(tempfile.TemporaryDirectory()))
        save(copy, folder / "model.tflite")
        return replace(file, source=folder / "model.tflite", scratch=folder), copy

    def close(self) -> None:
        self._child.close()
        self._scratch.close()

    def limits(self, origin: Origin) -> Limits:
        """A made-up input may be taken for a size, or keep a loop from ending."""
        available = psutil.virtual_memory().available
        if origin != "generated":
            return Limits(self._loop_seconds(), 0.9 * available)
        return Limits(self._loop_seconds(), min(available / 2, _SPARE_MEMORY + 4 * self._size))

    def _loop_seconds(self) -> float:
        return _LOOP_SECONDS + self._size / 5e6 if self._has_loops else math.inf

    def run(
        self, given: Sequence[Sample], origin: Origin, keys: Collection[str]
    ) -> Iterator[Trial]:
        """Raises CannotCheck at the end if nothing was learnt about one of the signatures."""
        told: set[str] = set()
        reasons: dict[str, str] = {}
        saving, others, restoring = scratch_files.stages(self.model, keys)
        first = [each for each in enumerate(given) if each[1].key not in restoring]
        last = [each for each in enumerate(given) if each[1].key in restoring]
        latest: dict[str, Trial] = {}
        for trial in self._in_turns(first, origin, saving + others, told, reasons):
            latest[trial.call.key] = trial
            yield trial
        if restoring and not scratch_files.has_save(self.model):
            raise CannotCheck(f"the signature {restoring[0]!r} restores a file that nothing saves")
        if restoring:
            # A restore shows only in what it undoes, and in the calls that follow it.
            repeated = [latest[key] for key in others if key in latest]
            yield from map(self._again, repeated)
            yield from self._in_turns(last, origin, restoring, told, reasons)
            yield from map(self._again, repeated)
        for key in keys:
            if key not in told:
                which = f" for the signature {key!r}" if len(self.model.signatures) > 1 else ""
                raise CannotCheck(f"no inputs of use were found{which}: {reasons[key]}")

    def _again(self, trial: Trial) -> Trial:
        return trial._replace(outcome=self._try(trial.call, trial.origin))

    def _in_turns(
        self,
        numbered: list[tuple[int, Sample]],
        origin: Origin,
        keys: Collection[str],
        told: set[str],
        reasons: dict[str, str],
    ) -> Iterator[Trial]:
        counts = Counter(each.key for _, each in numbered)
        # State shows only in a second call.
        numbered += [(number, call) for number, call in numbered if counts[call.key] == 1]
        for number, call in numbered:
            outcome = self._try(call, origin)
            if outcome.rejection and outcome.rejection.kind == "error" and origin == "examples":
                raise ConversionError(
                    f"the source itself fails on example {number}: {outcome.rejection.message}"
                )
            reasons[call.key] = _why_not(outcome)
            told.update([call.key] if outcome.is_telling else [])
            yield Trial(call, origin, number, outcome)
        covered = set(reasons) if origin == "examples" else told
        searches = {key: self._search(key, told, reasons) for key in keys if key not in covered}
        # In turns, so that what one signature writes shows in another.
        while searches:
            for key, search in list(searches.items()):
                if trial := next(search, None):
                    yield trial
                else:
                    del searches[key]

    def _search(self, key: str, told: set[str], reasons: dict[str, str]) -> Iterator[Trial]:
        tensors = self.model.signatures[key].inputs
        has_strings = any(each.dtype == "string" for each in tensors.values())
        words = texts.words_of(self.model) if has_strings else []
        search = inputs.search(tensors, words, is_large=self._size > _LARGE_FILE)
        overruns = 0
        reasons.setdefault(key, "")
        with suppress(StopIteration):
            drawn = next(search)
            while overruns < _MOST_OVERRUNS:
                call, is_telling = Sample(key, drawn), False
                for each in filter(None, (call, table_keys.mixed_in(self.model, call))):
                    outcome = self._try(each, "generated")
                    reasons[key] = reasons[key] or _why_not(outcome)
                    is_telling |= outcome.is_telling
                    if outcome.rejection:
                        overruns += outcome.rejection.kind not in ("error", "open")
                    else:
                        told.update([key] if outcome.is_telling else [])
                        yield Trial(each, "generated", 0, outcome)
                drawn = search.send(is_telling)

    def _try(self, call: Sample, origin: Origin) -> Outcome:
        outcome = self._once(call, origin)
        if outcome.is_wrong and self._is_disturbed:
            # A call that failed halfway may have left the two sides in different states.
            self._start_again(origin)
            outcome = self._once(call, origin)
        if outcome.failure and outcome.failure.kind == "time":
            # TensorFlow did finish, so the file gets a fair share of the time that it took.
            self._start_again(origin)
            outcome = self._once(call, origin, extra_seconds=20 * self._source_seconds)
        if outcome.rejection:
            self._is_disturbed = True
        else:
            self.history.append(call)
        return outcome

    def _once(self, call: Sample, origin: Origin, extra_seconds: float = 0) -> Outcome:
        """The file goes first, where it can do no harm, and so shows if the inputs are safe."""
        seconds, memory = self.limits(origin)
        got = self.in_child(self._child, Limits(seconds + extra_seconds, memory), "run", call)
        if isinstance(got, Failure) and (
            got.kind == "memory"
            or (origin == "generated" and malformed_inputs.are_to_blame(call, got))
        ):
            return Outcome(rejection=got)
        start = time.monotonic()
        outcome = self._compare(call, got, origin)
        self._source_seconds = time.monotonic() - start
        return outcome

    def _start_again(self, origin: Origin) -> None:
        self._child.close()
        for each in self.history:
            self.in_child(self._child, Limits(memory=self.limits(origin).memory), "run", each)
        self._replay()
        self._is_disturbed = False

    @staticmethod
    def in_child(child: Child, limits: Limits, method: str, *arguments: object) -> Arrays | Failure:
        try:
            result: Arrays | Failure = child.call(limits, method, *arguments)
        except OSError as error:
            raise CannotCheck(f"no child process could be started: {error}") from error
        return result


def may_be_dangerous(got: Arrays | Failure) -> bool:
    """Whether inputs on which the file gave this might bring down the process that runs them."""
    return isinstance(got, Failure) and (
        got.kind == "crash" or bool(_LACKS_MEMORY.search(got.message))
    )


def _why_not(outcome: Outcome) -> str:
    if outcome.rejection is None:
        return "the source gives nothing but NaN or empty outputs"
    return outcome.rejection.message
