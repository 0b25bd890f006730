"""Compares any .tflite file with a TensorFlow source, by the trials that `convert` makes."""

from __future__ import annotations

import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from ... import model_file
from ..errors import ConversionError
from ..samples import Sample
from .against_tensorflow import AgainstTensorFlow
from .check import complaint
from .first_difference import first_difference
from .interpreter import File
from .reference import save_source
from .session import Graph
from .verdicts import CannotCheck, Difference


def verify(
    source: Any,
    file: File,
    keys: Collection[str],
    examples: Sequence[Sample],
    tolerance: float | None,
    loading: Mapping[str, Any],
) -> tuple[list[Difference], str | None]:
    """Each output's worst difference, and what `convert` would say of the first wrong call."""
    model = model_file.load(file.source)
    worst: dict[tuple[str, str], Difference] = {}
    first_complaint = None
    with tempfile.TemporaryDirectory() as folder:
        saved = save_source(source, Path(folder), **loading)
        graph = Graph.set_aside(saved)
        for key in keys:
            _check_names(key, model, graph)
        try:
            with closing(AgainstTensorFlow(file, model, graph, tolerance)) as trials:
                for trial in trials.run(examples, "examples", keys):
                    if trial.outcome.failure:
                        raise ConversionError(complaint(trial, model, "TensorFlow"))
                    wrong = [each.output for each in trial.outcome.differences if each.problem]
                    if wrong and not first_complaint:
                        node = first_difference(trials, trial, wrong[0], saved.origins)
                        first_complaint = complaint(trial, model, "TensorFlow", node)
                    for each in trial.outcome.differences:
                        place = each.signature, each.output
                        worst[place] = max(worst.get(place, each), each, key=_badness)
                if not first_complaint:
                    trials.require_settled_signs()
        except CannotCheck as reason:
            raise ConversionError(f"cannot compare, since {reason}; give input files") from reason
    return list(worst.values()), first_complaint


def _badness(difference: Difference) -> tuple[bool, float]:
    return bool(difference.problem), difference.relative


def _check_names(key: str, model: model_file.Model, graph: Graph) -> None:
    if key not in graph.inputs:
        raise ConversionError(
            f"the source has no signature {key!r}, only {', '.join(graph.inputs)}"
        )
    signature = model.signatures[key]
    if signature.inputs.keys() != graph.inputs[key].keys():
        raise ConversionError(
            f"the source does not take the model's inputs {sorted(signature.inputs)}, but "
            f"{sorted(graph.inputs[key])}"
        )
    if signature.outputs.keys() != graph.outputs[key].keys():
        raise ConversionError(
            f"the source's outputs are {sorted(graph.outputs[key])}, the model's "
            f"{sorted(signature.outputs)}"
        )
