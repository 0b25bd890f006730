"""Runs a model that is still being converted, and reads any of its tensors."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from ...inspection import inspect
from ...model_file import Model, Tensor, to_bytes
from .. import compatibility
from ..checking.check import exposing
from ..checking.interpreter import File, OpenFile
from ..errors import ConversionError
from ..lowering.builtins_only.lower import lower_what_can_be
from ..passes import seeds
from ..passes.control_flow import repair_control_flow
from ..samples import Sample

Arrays = list[NDArray[Any]]
Watched = Mapping[str, Sequence[Tensor]]
"""By signature, the tensors whose values a call gives."""
Case = Sequence[Sample]
"""Calls in order. The last is measured, and the others bring a model's state up to it."""


class CannotRunError(ConversionError):
    pass


@dataclass(frozen=True, eq=False)
class Runnable:
    open: Callable[[], OpenFile]
    has_state: bool
    counts: Mapping[str, int]
    """Of the watched tensors, for each signature that has any outputs."""

    @classmethod
    def of(cls, model: Model, watched: Watched, runtimes: Sequence[str]) -> Runnable:
        model = exposing(model, watched)
        seeds.seed_every_op(model)
        is_random = any(map(seeds.is_random, model.operators()))
        compatibility.apply_floor(model, runtimes)
        # As builtins, own ops need no library built for them, and most models need none at all.
        lower_what_can_be(model)
        repair_control_flow(model)
        report = inspect(model)
        if stuck := sorted({each.name for each in report.unrunnable}):
            raise CannotRunError(f"cannot calibrate, since nothing here runs {', '.join(stuck)}")
        read = (tensor for each in model.operators() for tensor in each.inputs)
        return cls(
            File(to_bytes(model), is_bare=not report.library_ops).opener(model),
            is_random or any(t.dtype == "resource" or t.stored.isVariable for t in read),
            {key: len(watched[key]) for key, each in model.signatures.items() if each.outputs},
        )


class Host:
    """Runs one model at a time, in this process or in a child."""

    def load(self, model: Runnable) -> None:
        vars(self).clear()  # Frees the last one first.
        self._model, self._file = model, model.open()

    def call(self, sample: Sample, **more: NDArray[Any]) -> Arrays:
        if sample.key not in self._model.counts:
            return []
        results = self._file.run(Sample(sample.key, sample.inputs | more))
        return [results[str(index)] for index in range(self._model.counts[sample.key])]

    def run(self, cases: Sequence[Case], more: Mapping[str, NDArray[Any]]) -> list[Arrays]:
        """From the first state, with `more` inputs for every call."""
        if self._model.has_state:
            self.load(self._model)
        return [[self.call(sample, **more) for sample in case][-1] for case in cases]
