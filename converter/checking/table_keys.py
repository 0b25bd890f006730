"""Puts integer keys of a model's tables among its made-up inputs, which would seldom hit one."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...model_file import Model, Tensor
from ...ops import tables
from ..samples import Sample

_IMPORTS = (tables.IMPORT, f"Flex{tables.IMPORT}", "HASHTABLE_IMPORT")
_READERS = (tables.FIND, f"Flex{tables.FIND}", "HASHTABLE_FIND", "WHILE", "IF")
_INTEGERS = ("int32", "int64")
_MOST_OF_A_TABLE = 64


def mixed_in(model: Model, call: Sample) -> Sample | None:
    """The call with keys in the inputs that may lead to a lookup, or None if it has no such."""
    imported = (x for each in model.operators() if each.name in _IMPORTS for x in each.inputs[1:2])
    keys = [_some(each) for each in imported if each.is_constant and each.dtype in _INTEGERS]
    signature = model.signatures[call.key]
    sources: set[Tensor] = set()
    for each in reversed(signature.subgraph.operators):
        if each.name in _READERS or not sources.isdisjoint(each.outputs):
            sources.update(each.inputs)
    names = [name for name, x in signature.inputs.items() if x in sources and x.dtype in _INTEGERS]
    if not (names and any(each.size for each in keys)):
        return None
    random, inputs = np.random.default_rng(0), dict(call.inputs)
    for name in names:
        old = inputs[name]
        known = random.choice(np.concatenate(keys), old.shape)
        inputs[name] = np.where(random.random(old.shape) < 0.8, known, old).astype(old.dtype)
    return Sample(call.key, inputs)


def _some(keys: Tensor) -> NDArray[Any]:
    flat = keys.array().ravel()
    return flat[:: 1 + flat.size // _MOST_OF_A_TABLE]
