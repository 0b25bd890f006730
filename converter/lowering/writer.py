"""Makes operators of the terms that were built on a file's tensors."""

from __future__ import annotations

import copy
import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...inspection import stock
from ...language.terms import Step, Term
from ...model_file import Operator, Tensor, builtin_options, constant, operator, schema
from ...model_file.schema import BUILTIN_CODES, DTYPE_CODES, members
from ...model_file.strings import string_constant
from ..ordering import dependencies_first

_ENUMERATORS = DTYPE_CODES | members(schema.Padding) | members(schema.MirrorPadMode)
# Indices and masks that depend only on fixed sizes are stored, up to this many elements.
_MOST_FOLDED = 16384
_EXACT_TYPES = ("bool", "int32", "int64")
_FOLDS: dict[str, Callable[..., Any]] = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "MINIMUM": np.minimum,
    "MAXIMUM": np.maximum,
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "LOGICAL_AND": np.logical_and,
    "LOGICAL_OR": np.logical_or,
    "LOGICAL_NOT": np.logical_not,
    "SELECT_V2": np.where,
    "CAST": np.asarray,
    "RANGE": np.arange,
    "RESHAPE": np.reshape,
    "EXPAND_DIMS": lambda x, axis: np.expand_dims(x, int(axis)),
}


def write(results: Term | Sequence[Term], outputs: Sequence[Tensor]) -> list[Operator]:
    """The operators that compute the results into these tensors."""
    places: dict[Term, Tensor] = {}
    for result, output in zip(
        [results] if isinstance(results, Term) else results, outputs, strict=True
    ):
        # TFLite has no identity op.
        is_own = result.step is not None and result not in places
        places[result if is_own else result.reshape_like(result)] = output
    writer = _Writer(outputs[0].name, places)
    writer.tensors_for(list(places))
    return writer.operators


def write_before(
    old: Operator, inputs: Mapping[int, Term], also: Sequence[Term] = (), **changes: Any
) -> list[Operator]:
    """`old` with other inputs at these positions, after the operators for them and for `also`."""
    writer = _Writer(old.outputs[0].name, {})
    tensors = dict(zip(inputs, writer.tensors_for([*inputs.values(), *also]), strict=False))
    new = [tensors.get(position, each) for position, each in enumerate(old.inputs)]
    is_changed = inputs or changes
    return [
        *writer.operators,
        dataclasses.replace(old, inputs=new, **changes) if is_changed else old,
    ]


class _Writer:
    """Leaves out what no result needs, and computes equal steps once."""

    def __init__(self, prefix: str, places: Mapping[Term, Tensor]) -> None:
        self._prefix = prefix
        self._places = {(each.step, each.position): tensor for each, tensor in places.items()}
        self._results: dict[Step, list[Tensor]] = {}
        self._by_meaning: dict[object, list[Tensor]] = {}
        self._constants: dict[object, Tensor] = {}
        self.operators: list[Operator] = []

    def tensors_for(self, terms: Sequence[Term]) -> list[Tensor]:
        for each in dependencies_first(terms, lambda x: x.operands):
            if each.step and each.step not in self._results:
                self._results[each.step] = self._compute(each.step, each)
        return list(map(self._tensor, terms))

    def _tensor(self, term: Term) -> Tensor:
        if term.step:
            return self._results[term.step][term.position]
        return term.tensor or self._constant(term.value, term.dtype, term.quantization)

    def _constant(self, value: Any, dtype: str, quantization: Any = None) -> Tensor:
        name = f"{self._prefix}/constant_{len(self._constants)}"
        new = string_constant(value, name) if dtype == "string" else constant(value, dtype, name)
        new.quantization = quantization
        return self._constants.setdefault((dtype, new.shape, new.data, quantization), new)

    def _compute(self, step: Step, result: Term) -> list[Tensor]:
        inputs = list(map(self._tensor, step.operands))
        places = [self._places.get((step, position)) for position in range(len(step.results))]
        meaning = (step.name, repr(step.options), step.results, result.quantization, *inputs)
        if not any(places):
            if meaning in self._by_meaning:
                return self._by_meaning[meaning]
            if folded := self._folded(step, inputs):
                return [folded]
        name = f"{self._prefix}/{step.name.lower()}_{len(self.operators)}"
        outputs = []
        for position, (place, (dtype, shape)) in enumerate(zip(places, step.results, strict=True)):
            scales = result.quantization if dtype == result.dtype else None
            label = f"{name}:{position}" if position else name
            outputs.append(place or Tensor(label, dtype, shape, quantization=scales))
        self.operators.append(_operator(step, inputs, outputs))
        self._by_meaning[meaning] = outputs
        return outputs

    def _folded(self, step: Step, inputs: Sequence[Tensor]) -> Tensor | None:
        dtype, shape = step.results[0]
        is_small = shape is not None and -1 not in shape and 0 < math.prod(shape) <= _MOST_FOLDED
        is_exact = all(x.is_constant and x.dtype in _EXACT_TYPES for x in inputs)
        if step.name not in _FOLDS or not (is_small and is_exact):
            return None
        return self._constant(_FOLDS[step.name](*(each.array() for each in inputs)), dtype)


def _operator(step: Step, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Operator:
    if step.name not in BUILTIN_CODES:
        return operator(step.name, inputs, outputs, step.options)
    fields = {
        name: _ENUMERATORS[value] if isinstance(value, str) else value
        for name, value in step.options.items()
    }
    # A kernel takes all its types at any version that its runtime has.
    version = fields.pop("version", None) or stock.table()[stock.NEWEST, step.name].versions[0]
    options = copy.copy(fields.pop("table", None))
    if fields:
        options = options or builtin_options(step.name)
        if unknown := fields.keys() - set(getattr(options, "__dict__", ())):
            raise TypeError(f"{step.name} has no option {min(unknown)!r}")
        vars(options).update(fields)
    return operator(step.name, inputs, outputs, options, version=version)
