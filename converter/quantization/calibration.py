"""Runs the float model on the user's samples, and notes each tensor's range.

The stock calibrator cannot run our ops, stops at a NaN without saying where, and lets one infinity
become a scale.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import model_file
from ...inspection import inspect
from ...model_file import Model, Signature, Subgraph, Tensor
from ...registrar import Interpreter
from ...runtimes import interpreter_module
from ..errors import ConversionError
from ..lowering.builtins_only.lower import lower_what_can_be
from ..samples import read_samples

_MOST_VALUES_STUDIED = 4096


@dataclass
class Range:
    low: float = math.inf
    high: float = -math.inf
    is_finite: bool = True
    is_whole: bool = True
    sizes: list[float] = field(default_factory=list)
    """For each sample, the median magnitude of its values other than zero."""

    @property
    def is_empty(self) -> bool:
        return self.low > self.high

    def include(self, values: NDArray[Any]) -> None:
        if values.size:
            low, high = float(values.min()), float(values.max())
            self.is_finite &= math.isfinite(low) and math.isfinite(high)
            self.low, self.high = min(self.low, low), max(self.high, high)
            # An odd stride does not keep to one channel of 2^n.
            some = values.flat[:: values.size // _MOST_VALUES_STUDIED | 1]
            self.is_whole &= bool((some == np.rint(some)).all())
            if (sizes := np.sort(np.abs(some[some != 0]))).size:
                self.sizes.append(float(sizes[sizes.size // 2]))


def calibrate(model: Model, watched: Collection[Tensor], calibration: Any) -> dict[Tensor, Range]:
    """`watched` are computed tensors of the signatures' own subgraphs."""
    ranges = {tensor: Range() for tensor in watched}
    observed = _exposing(model, watched)
    interpreter = _interpreter(observed)
    unvisited = {key for key, signature in observed.signatures.items() if signature.outputs}
    samples = read_samples(model.signatures, calibration, "calibration")
    for number, (key, inputs) in enumerate(samples):
        try:
            signature = observed.signatures[key]
            results = interpreter.get_signature_runner(key)(**inputs) if signature.outputs else {}
        except (ValueError, RuntimeError) as error:
            raise ConversionError(f"calibration sample {number}: {error}") from error
        for name, values in results.items():
            if signature.outputs[name] in ranges:
                ranges[signature.outputs[name]].include(values)
        unvisited.discard(key)
    if unvisited:
        which = f" for the signatures {sorted(unvisited)}" if len(observed.signatures) > 1 else ""
        raise ConversionError(f"calibration gave no samples{which}")
    return ranges


def _exposing(model: Model, watched: Collection[Tensor]) -> Model:
    """A copy in which the watched tensors are outputs too. It shares the tensors."""
    copies = {each: dataclasses.replace(each) for each in model.subgraphs}
    signatures = {}
    for key, signature in model.signatures.items():
        subgraph: Subgraph = copies[signature.subgraph]
        exposed = [each for each in signature.subgraph.tensors if each in watched]
        subgraph.outputs = list(dict.fromkeys([*subgraph.outputs, *exposed]))
        outputs = {str(index): each for index, each in enumerate(subgraph.outputs)}
        signatures[key] = Signature(subgraph, signature.inputs, outputs if exposed else {})
    return Model(list(copies.values()), signatures)


def _interpreter(model: Model) -> Any:
    # As builtins, own ops need no library built for them, and most models need none at all.
    lower_what_can_be(model)
    report = inspect(model)
    if stuck := sorted({each.name for each in report.unrunnable}):
        raise ConversionError(f"cannot calibrate, since nothing here runs {', '.join(stuck)}")
    content = model_file.to_bytes(model)
    if report.library_ops:
        return Interpreter(model_content=content, runtime="litert")
    return interpreter_module("litert").Interpreter(model_content=content)
