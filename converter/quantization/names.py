"""The names by which users know the parts of a model."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable

from ...model_file import Model, Operator, Tensor
from ..errors import ConversionError
from .weights import large_weights
from .widths import Part

_MEANINGLESS = re.compile(r"|(Stateful)?PartitionedCall.*|arith\.constant.*|tfl\..*|Identity[_\d]*")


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
        """One that `keep_float` takes."""
        tensors = [part] if isinstance(part, Tensor) else self._own_tensors(part)
        if isinstance(part, Operator):
            tensors = [*large_weights(part).values(), *tensors]
        names = [node for each in tensors for node in self._nodes(each)]
        meaningful = (each for each in names if not _MEANINGLESS.fullmatch(each))
        return next(meaningful, names[0] if names else part.name)

    def operators(self, wanted: Iterable[str]) -> list[Operator]:
        paths = {
            each: [n for t in self._own_tensors(each, with_inputs=True) for n in self._nodes(t)]
            for each in self._model.operators()
        }
        found = []
        for name in wanted:
            exact = rf"(^|/){re.escape(name)}(/|$)"
            # Only if nothing has the very name, since "dense_1" may well be another layer.
            for pattern in (exact, rf"(^|/){re.escape(name)}(_\d+/|\d+$|:\d+$)"):
                matches = [
                    o for o in paths if name and any(re.search(pattern, p) for p in paths[o])
                ]
                if matches:
                    break
            else:
                known = {
                    part for each in paths.values() for p in each for part in (p, *p.split("/"))
                }
                close = difflib.get_close_matches(name, sorted(known))
                raise ConversionError(
                    f"keep_float names {name!r}, which is no layer or node of the converted model"
                    + (f"; the closest are {', '.join(map(repr, close))}" if close else "")
                )
            found += matches
        return found

    def _nodes(self, tensor: Tensor) -> list[str]:
        return [*([self._ends[tensor]] if tensor in self._ends else []), *tensor.name.split(";")]

    def _own_tensors(self, operator: Operator, *, with_inputs: bool = False) -> list[Tensor]:
        """Equal constants are merged, so one with several readers may bear another layer's name."""
        constants = [t for t in operator.inputs if t.is_constant and len(self._readers[t]) == 1]
        inputs = [t for t in operator.inputs if with_inputs and t in self._inputs]
        return [*operator.outputs, *constants, *inputs]
