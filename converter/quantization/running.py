"""Runs a model that is still being converted, and reads any of its tensors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from ... import model_file
from ...inspection import inspect
from ...model_file import Model, Operator, Tensor, schema
from ...runtime.registrar import Interpreter
from ...runtime.runtimes import interpreter_module
from .. import compatibility
from ..checking.check import copy_of
from ..errors import ConversionError
from ..lowering.builtins_only.lower import lower_what_can_be
from ..passes.control_flow import repair_control_flow
from ..samples import Sample

Arrays = list[NDArray[Any]]
Watched = Mapping[str, Sequence[Tensor]]
"""By signature, the tensors whose values a call gives."""
Case = Sequence[Sample]
"""Calls in order. The last is measured, and the others bring a model's state up to it."""


class CannotRunError(ConversionError):
    pass


def _is_random(operator: Operator) -> bool:
    return isinstance(operator.options, schema.RandomOptionsT)


def has_state(model: Model) -> bool:
    return any(
        _is_random(each) or t.dtype == "resource" or t.stored.isVariable
        for each in model.operators()
        for t in each.inputs
    )


@dataclass(frozen=True, eq=False)
class Runnable:
    content: bytes
    needs_library: bool
    has_state: bool
    counts: Mapping[str, int]
    """Of the watched tensors, for each signature that has any outputs."""

    @classmethod
    def of(cls, model: Model, watched: Watched, runtimes: Sequence[str]) -> Runnable:
        model, watched = copy_of(model, watched)
        for key, signature in model.signatures.items():
            # Even with nothing to watch, a call may change the state.
            signature.outputs = {str(i): t for i, t in enumerate(watched[key])} or signature.outputs
            signature.subgraph.outputs = [
                *dict.fromkeys([*signature.subgraph.outputs, *watched[key]])
            ]
        # With a seed, the float and the quantized model draw the same numbers.
        for seed, each in enumerate(filter(_is_random, model.operators()), 1):
            each.options.seed = seed
        compatibility.apply_floor(model, runtimes)
        # As builtins, own ops need no library built for them, and most models need none at all.
        lower_what_can_be(model)
        repair_control_flow(model)
        report = inspect(model)
        if stuck := sorted({each.name for each in report.unrunnable}):
            raise CannotRunError(f"cannot calibrate, since nothing here runs {', '.join(stuck)}")
        counts = {key: len(watched[key]) for key, each in model.signatures.items() if each.outputs}
        return cls(model_file.to_bytes(model), bool(report.library_ops), has_state(model), counts)


class Host:
    """Runs one model at a time, in this process or in a child."""

    def load(self, model: Runnable) -> None:
        self._model = model
        self._interpreter = None  # Frees the last one first.
        if model.needs_library:
            self._interpreter = Interpreter(model_content=model.content, runtime="litert")
        else:
            self._interpreter = interpreter_module("litert").Interpreter(
                model_content=model.content
            )

    def call(self, sample: Sample, **more: NDArray[Any]) -> Arrays:
        if self._interpreter is None or sample.key not in self._model.counts:
            return []
        results = self._interpreter.get_signature_runner(sample.key)(**sample.inputs, **more)
        return [results[str(index)] for index in range(self._model.counts[sample.key])]

    def run(self, cases: Sequence[Case], more: Mapping[str, NDArray[Any]]) -> list[Arrays]:
        """From the first state, with `more` inputs for every call."""
        if self._model.has_state:
            self.load(self._model)
        return [[self.call(sample, **more) for sample in case][-1] for case in cases]
