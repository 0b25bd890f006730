"""Whatever paths a model is given or makes up, a check saves and restores only a scratch file."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection

from ...model_file import Model
from ...model_file.strings import string_constant
from ...ops.checkpoints import RESTORES, SAVES
from ..passes import checkpoints

NAME = "checkpoint"


def with_one_path(model: Model) -> Model | None:
    """A copy whose Save and Restore ops all use `NAME`, if it has any. It shares the tensors."""
    if not any(map(checkpoints.is_among, model.operators())):
        return None
    copies = {}
    for graph in model.subgraphs:
        path = string_constant(NAME.encode())
        operators = [
            dataclasses.replace(each, inputs=[path, *each.inputs[1:]])
            if checkpoints.is_among(each)
            else each
            for each in graph.operators
        ]
        copies[graph] = dataclasses.replace(graph, operators=operators)
    signatures = {
        key: dataclasses.replace(each, subgraph=copies[each.subgraph])
        for key, each in model.signatures.items()
    }
    return dataclasses.replace(model, subgraphs=[*copies.values()], signatures=signatures)


def has_save(model: Model) -> bool:
    return any(checkpoints.is_among(each, SAVES) for each in model.operators())


def stages(model: Model, keys: Collection[str]) -> tuple[list[str], list[str], list[str]]:
    """The signatures that save, those that do neither, and those that restore.

    A restore needs a save before it, whether or not that is among `keys`.
    """
    saving, restoring = (checkpoints.signatures_with(model, each) for each in (SAVES, RESTORES))
    last = [key for key in keys if key in restoring]
    first = [key for key in saving if key not in restoring and (last or key in keys)]
    return first, [key for key in keys if key not in (*saving, *restoring)], last
