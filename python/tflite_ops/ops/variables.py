"""The native ops on variables.

A model has them if it assigns to part of a variable, or has a variable of a type that TFLite's own
cannot hold. They are not timed alone: each scatter is the loop of a `TensorScatter` op.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any

from . import op_defs
from .drawing import Arguments, Draw
from .native import at_least, native
from .scatters import NUMBERS, POLICIES, REALS, updates
from .slicing import slice_update

_variable = partial(native, source="array/variables.cc")


def _with_ones(tf: Any, dtype: Any, shape: list[int], **names: Any) -> Any:
    """A handle alone shows nothing, so it is compared by what is written through it."""
    return tf.Variable(tf.ones(shape, dtype)).handle


def _with_optional_shape(name: str) -> op_defs.OpDef:
    """The stock converter leaves it out of a custom op, and only values have a shape here."""
    found = op_defs.find(name)
    assert found
    shape = replace(found.attributes["shape"], has_default=True, default=None)
    return replace(found, attributes={**found.attributes, "shape": shape})


@_variable(
    "VarHandleOp",
    "a variable, by its name",
    name="var_handle",
    own_definition=_with_optional_shape("VarHandleOp"),
    reference=_with_ones,
)
def _handle(d: Draw) -> Arguments:
    return {
        "container": d.one_of("", "a"),
        "shared_name": d.one_of("", f"v{d.between(0, 10**9)}"),
        "debug_name": d.one_of("", "weights"),
        "shape": d.shape(0),
        "allowed_devices": d.one_of([], ["CPU:0"]),
    }


@_variable("ReadVariableOp", "a variable's value", name="read_variable")
def _read(d: Draw) -> Arguments:
    return {"resource": d.values(d.shape(0))}


@_variable("AssignVariableOp", "gives a variable a value", name="assign_variable")
def _assign(d: Draw) -> Arguments:
    shape = d.shape(0)
    return {"resource": d.values(shape), "value": d.values(d.one_of(shape, d.shape(0)))}


def _has_too_few_updates(call: Arguments) -> str | None:
    wanted = call["indices"].size * math.prod(call["resource"].rows.shape[1:])
    is_short = call["updates"].ndim and call["updates"].size < wanted
    return "TensorFlow reads past the end of the updates" if is_short else None


_rows = partial(_variable, needs=("cast",), differs=_has_too_few_updates)
_ROUNDED: dict[str, Any] = {"roundings": 16}


@_rows("ResourceScatterUpdate", "replaces rows of a variable")
@_rows("ResourceScatterAdd", "adds to rows of a variable", **_ROUNDED)
@_rows("ResourceScatterSub", "subtracts from rows of a variable", **_ROUNDED)
@_rows("ResourceScatterMul", "multiplies rows of a variable", **_ROUNDED)
@_rows("ResourceScatterDiv", "divides rows of a variable", **_ROUNDED)
@_rows("ResourceScatterMin", "lowers rows of a variable to the updates", types={"dtype": REALS})
@_rows("ResourceScatterMax", "raises rows of a variable to the updates", types={"dtype": REALS})
def _into_rows(d: Draw) -> Arguments:
    height, row, outer = d.between(1, 6), d.shape(0, 2), d.between(0, 3, d.between(0, 2))
    return {
        "resource": d.values([height, *row]),
        "indices": d.integers(0, height - 1, outer),
        "updates": d.values(d.one_of([*outer, *row], [*outer, *row], []), 1, 0.1),
    }


_slices = partial(_variable, needs=("cast",), choices=POLICIES, ranks={"indices": at_least(2)})


@_slices("ResourceScatterNdUpdate", "replaces slices of a variable, by tuples of indices")
@_slices("ResourceScatterNdAdd", "adds to slices of a variable", types={"T": NUMBERS}, **_ROUNDED)
@_slices("ResourceScatterNdSub", "subtracts from such slices", types={"T": NUMBERS}, **_ROUNDED)
@_slices("ResourceScatterNdMin", "lowers such slices to the updates", types={"T": REALS})
@_slices("ResourceScatterNdMax", "raises such slices to the updates", types={"T": REALS})
def _into_slices(d: Draw) -> Arguments:
    call = updates(d)
    return {"ref": call.pop("tensor"), **call}


@_variable(
    "ResourceStridedSliceAssign",
    "assigns to a Python slice of a variable",
    ranks={"begin": 1, "end": 1, "strides": 1},
)
def _into_slice(d: Draw) -> Arguments:
    call = slice_update(d)
    return {"ref": call.pop("input"), **call}
