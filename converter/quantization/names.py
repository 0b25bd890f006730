"""The names by which users know the parts of a model."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from ...model_file import Model, Operator, Tensor
from ..errors import ConversionError
from .weights import large_weights
from .widths import Part

_MEANINGLESS = re.compile(r"|(Stateful)?PartitionedCall.*|(arith|tfl)\..*|(Identity|Const)[_\d]*")

Paths = Mapping[Operator, Sequence[str]]


def _has_numbered_scopes(paths: Sequence[str]) -> bool:
    """Keras 3 used to number every scope: "dense_1" for "dense", and "dense_1_2" for "dense_1"."""
    layers = [each.split("/")[1] for each in paths if each.count("/") > 1]
    all_have_one = all(re.search(r"_\d+$", each) for each in layers)
    return all_have_one and any(re.search(r"_\d+_\d+$", each) for each in layers)


def _without_numbers(paths: Paths) -> Paths:
    return {o: [re.sub(r"_\d+/", "/", path) for path in each] for o, each in paths.items()}


def _matching(name: str, places: Sequence[Paths]) -> list[Operator]:
    # A number after the name counts only as a last resort, since "dense_1" may be another layer.
    for ending in (r"/|$", r"_\d+/|\d+$|:\d+$") if name else ():
        pattern = re.compile(rf"(^|/){re.escape(name)}({ending})")
        for paths in places:
            if found := [each for each in paths if any(map(pattern.search, paths[each]))]:
                return found
    every = (path for paths in places for each in paths.values() for path in each)
    known = {part for path in every for part in (path, *path.split("/"))}
    close = difflib.get_close_matches(name, sorted(known))
    raise ConversionError(
        f"keep_float names {name!r}, which is no layer or node of the converted model"
        + (f"; the closest are {', '.join(map(repr, close))}" if close else "")
    )


class Names:
    """The stock converter joins the nodes that made a tensor with ";", and may add a number."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._ends = {
            tensor: name
            for signature in model.signatures.values()
            for name, tensor in (*signature.outputs.items(), *signature.inputs.items())
        }
        self._inputs = {t for each in model.signatures.values() for t in each.inputs.values()}
        self._readers = {t: each for g in model.subgraphs for t, each in g.consumers().items()}

    def of(self, part: Part) -> str:
        tensors = [part] if isinstance(part, Tensor) else self._own_tensors(part)
        if isinstance(part, Operator):
            tensors = [*large_weights(part).values(), *tensors]
        names = [node for each in tensors for node in self._nodes(each)]
        meaningful = (each for each in names if not _MEANINGLESS.fullmatch(each))
        return next(meaningful, names[0] if names else part.name)

    def operators(self, wanted: Iterable[str], result_nodes: Sequence[str]) -> list[Operator]:
        """`result_nodes` made the source's outputs. The file may have lost their names."""
        paths = {
            each: [n for t in self._own_tensors(each, with_inputs=True) for n in self._nodes(t)]
            for each in self._model.operators()
        }
        last = (o for o in paths if any(t in self._ends for t in o.outputs))
        places: list[Paths] = [paths, dict.fromkeys(last, result_nodes)]
        if _has_numbered_scopes([path for each in places for row in each.values() for path in row]):
            places[:0] = map(_without_numbers, list(places))
        return [each for name in wanted for each in _matching(name, places)]

    def _nodes(self, tensor: Tensor) -> list[str]:
        names = [*([self._ends[tensor]] if tensor in self._ends else []), *tensor.name.split(";")]
        if tensor.is_constant and all(map(_MEANINGLESS.fullmatch, names)):
            results = (y for each in self._readers.get(tensor, ()) for y in each.outputs)
            names += [f"{self.of(y)}/constant" for y in islice(results, 1)]
        return names

    def _own_tensors(self, operator: Operator, *, with_inputs: bool = False) -> list[Tensor]:
        """Equal constants are merged, so one with several readers may bear another layer's name."""
        constants = [t for t in operator.inputs if t.is_constant and len(self._readers[t]) == 1]
        inputs = [t for t in operator.inputs if with_inputs and t in self._inputs]
        return [*operator.outputs, *constants, *inputs]
