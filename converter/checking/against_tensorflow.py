"""Trials of a file beside the TensorFlow graph that it was made from."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain

import numpy as np

from ...model_file import Model, Tensor
from ..samples import Sample
from . import differences, judging, signs
from .child import Child, Failure
from .interpreter import Arrays, File
from .randomness import random_tensors
from .session import Graph, Session
from .trials import Origin, Outcome, Trials, may_be_dangerous
from .verdicts import CannotCheck

# A tie goes the other way in about half of them.
_MOST_NOISY_RUNS = 20
_OPEN = Outcome(
    rejection=Failure(
        "open",
        "a NaN reaches a pool, a sort or a ReLU, the sizes of == do not broadcast, "
        "a matrix is singular to within rounding, or a convolution is empty",
    )
)


class AgainstTensorFlow(Trials):
    def __init__(
        self, file: File, model: Model, graph: Graph, tolerance: float | None = None
    ) -> None:
        """A `tolerance` on the relative error takes the place of the model's sensitivity."""
        super().__init__(file, model)
        self.graph, self._tolerance = graph, tolerance
        self._guarded = Child(Session, graph)
        try:
            self.session = graph.open()
        except BaseException:
            self.close()
            raise
        self._random = random_tensors(self.model)
        self.decided_by_signs: set[str] = set()
        """The outputs that differ from TensorFlow's, and depend on the signs of eigenvectors."""

    def _compare(self, call: Sample, got: Arrays | Failure, origin: Origin) -> Outcome:
        limits = self.limits(origin)
        seconds = limits.seconds if origin == "generated" else math.inf
        if not isinstance(got, Failure):
            seconds *= 20  # The file's loops ended, and TensorFlow's are slower.
        if may_be_dangerous(got) and origin == "generated":
            expected = self.in_child(self._guarded, limits, "run", self.for_source(call))
        else:
            expected = self.session.run(self.for_source(call), seconds)
        if isinstance(expected, Failure):
            return Outcome(rejection=expected)
        if isinstance(got, Failure):
            if origin == "generated" and got.kind == "error" and self._is_open(call, seconds):
                return _OPEN
            return Outcome(failure=got, is_telling=True)
        tensors = self.model.signatures[call.key].outputs
        # Somebody who gives a NaN wants to see it come through.
        are_inputs_numbers = not any(differences.is_nan(x).any() for x in call.inputs.values())
        outputs = {
            name: judging.Judged(
                each,
                expected[name],
                self._tolerance,
                is_random=tensors[name] in self._random,
                may_be_more_exact=are_inputs_numbers,
            )
            for name, each in _real(got, tensors).items()
        }
        if self._tolerance is None:
            judging.widen(outputs, self._noisy_runs(call, seconds))
        if self._tolerance is None and self.session.has_open_signs:
            # A batch has thousands of signs, and each must go the other way at least once.
            turned = (self._noisy_runs(call, seconds, is_turned=True) for _ in range(2))
            runs = self._noisy_runs(call, seconds), chain.from_iterable(turned)
            self.decided_by_signs |= signs.widen(outputs, *runs)
        found = [each.difference(call.key, name) for name, each in outputs.items()]
        is_in_doubt = are_inputs_numbers and any(each.problem for each in found)
        if is_in_doubt and self._is_open(call, seconds):
            return _OPEN
        is_telling = any(not differences.is_nan(each).all() for each in expected.values())
        return Outcome(found, is_telling=is_telling or not expected)

    def require_settled_signs(self) -> None:
        if self.decided_by_signs:
            raise CannotCheck(
                f"the output {min(self.decided_by_signs)!r} depends on the signs or the order of "
                "eigenvectors or singular vectors, which are arbitrary and not all TensorFlow's"
            )

    def for_source(self, call: Sample) -> Sample:
        return Sample(call.key, _real(call.inputs, self.model.signatures[call.key].inputs))

    @cached_property
    def _noisy(self) -> Session:
        return self.graph.open("noisy")

    @cached_property
    def _turned(self) -> Session:
        return self.graph.open("turned")

    @cached_property
    def _strict(self) -> Session:
        return self.graph.open("strict")

    def _is_open(self, call: Sample, seconds: float) -> bool:
        self.catch_up(self._strict, self.history, seconds)
        result = self._strict.run(self.for_source(call), seconds)
        return isinstance(result, Failure) and result.kind == "error"

    def _noisy_runs(
        self, call: Sample, seconds: float, is_turned: bool = False
    ) -> Iterator[Arrays]:
        session = self._turned if is_turned else self._noisy
        failures = []
        for _ in range(_MOST_NOISY_RUNS):
            self.catch_up(session, self.history, seconds)
            results = session.run(self.for_source(call), seconds)
            if not isinstance(results, Failure):
                yield results
                continue
            failures.append(results)
            if results.kind == "time" or len(failures) == _MOST_NOISY_RUNS:
                if self._is_open(call, seconds):
                    return
                raise CannotCheck(
                    f"outputs differ, and rounding alone makes the source fail: {results.message}"
                )

    def catch_up(self, session: Session, calls: list[Sample], seconds: float = math.inf) -> None:
        if session.has_state:
            session.reset()
            for each in calls:
                session.run(self.for_source(each), seconds)

    def _replay(self) -> None:
        self.catch_up(self.session, self.history)

    def close(self) -> None:
        super().close()
        self._guarded.close()
        for each in vars(self).values():
            if isinstance(each, Session):
                each.close()


def _real(arrays: Arrays, tensors: Mapping[str, Tensor]) -> Arrays:
    """The source has floats where the file has quantized inputs and outputs."""
    return {
        name: scaling.real(x).astype(np.float32) if (scaling := tensors[name].quantization) else x
        for name, x in arrays.items()
    }
