"""Looks for the node at which a file and its source part ways."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from contextlib import closing, suppress
from typing import Any

from numpy.typing import NDArray

from ... import model_file
from ...model_file import Operator, Subgraph, Tensor
from ..samples import Sample
from ..sources.origins import Origins
from . import differences
from .against_tensorflow import AgainstTensorFlow
from .check import exposing
from .child import Child, Failure
from .interpreter import Arrays
from .trials import Trial
from .verdicts import CannotCheck

# Nobody has measured the sensitivity of the values inside, so they get more slack.
_SLACK = 10


def first_difference(
    trials: AgainstTensorFlow, trial: Trial, output: str, origins: Origins
) -> str | None:
    """A sentence, if the node can be found. `trial` is the latest."""
    signature = trials.model.signatures[trial.call.key]
    last = signature.outputs[output]
    makers = _leading_to(signature.subgraph, last)
    if not makers:
        return None
    inner = [each for each in makers if each is not last]
    with suppress(CannotCheck):
        names = {name for each in inner for name in _node_names(each)}
        got = _in_file(trials, trial, inner) if inner else {}
        expected = _in_source(trials, trial.call, names) if inner else {}
        verdicts = {}
        for index, tensor in enumerate(inner):
            namesakes = [(n, each) for n in _node_names(tensor) for each in expected.get(n, ())]
            verdicts[tensor] = _agrees(got.get(str(index)), [each for _, each in namesakes])
            if verdicts[tensor] is False:
                return _sentence("is", namesakes[0][0], makers[tensor], origins)
        name = trials.session.makers[trial.call.key][output]
        are_inputs_right = all(verdicts.get(each, True) for each in makers[last].inputs)
        where = "is" if are_inputs_right else "is at or shortly before"
        return _sentence(where, name, makers[last], origins)
    return None


def _sentence(where: str, name: str, operator: Operator, origins: Origins) -> str:
    node = origins.of_tensor(operator.name, name)[0]
    return f"The first node that differs {where} {node}, which became {operator.name}"


def _leading_to(subgraph: Subgraph, last: Tensor) -> dict[Tensor, Operator]:
    """The computed tensors that it needs, in the order in which they are made."""
    needed, found = {last}, []
    for each in reversed(subgraph.operators):
        if used := [tensor for tensor in each.outputs if tensor in needed]:
            needed.update(each.inputs)
            found += [(t, each) for t in used if t.dtype not in ("resource", "variant")]
    return dict(reversed(found))


def _node_names(tensor: Tensor) -> list[str]:
    """The stock converter joins the names of the nodes that it fused."""
    return tensor.name.split(";")


def _agrees(got: NDArray[Any] | None, namesakes: list[NDArray[Any]]) -> bool | None:
    """None if nothing in the source can be held against it."""
    if got is None:
        return None
    alike = [each for each in namesakes if (each.shape, each.dtype) == (got.shape, got.dtype)]
    tolerance = _SLACK * differences.default_tolerance(got)
    if not alike:
        return None
    return any(differences.largest_errors(got, each)[1] <= tolerance for each in alike)


def _in_file(trials: AgainstTensorFlow, trial: Trial, tensors: list[Tensor]) -> Arrays:
    model = exposing(trials.model, {trial.call.key: tensors})
    path = trials.graph.path.with_name("exposed.tflite")
    model_file.save(model, path)
    with closing(Child(dataclasses.replace(trials.file, source=path).opener(model))) as child:
        for call in trials.history if trials.session.has_state else [trial.call]:
            got = trials.in_child(child, trials.limits(trial.origin), "run", call)
    return {} if isinstance(got, Failure) else got


def _in_source(
    trials: AgainstTensorFlow, call: Sample, names: set[str]
) -> dict[str, list[NDArray[Any]]]:
    with closing(trials.graph.open(tapped=names)) as session:
        trials.catch_up(session, trials.history[:-1])
        results = session.run(trials.for_source(call))
    found = defaultdict(list)
    for label, values in ({} if isinstance(results, Failure) else results).items():
        found[label.partition("#")[0]].append(values)
    return found
