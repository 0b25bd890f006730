"""The TensorList ops, behind recurrent layers, `tf.TensorArray`, `tf.map_fn` and `tf.scan`.

They are timed in recurrent models, since one alone has no list to work on.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from . import op_defs
from .drawing import Arguments, Draw
from .native import Drawer, at_least, native
from .op_defs import Attribute, OpDef
from .record import PLAIN_TYPES

_list = partial(native, source="lists/lists.cc")
_SHAPE = {"element_shape": (0, 1)}
# The gradient of a nested loop keeps the inner loop's lists in a list.
_NESTING = {"element_dtype": (*PLAIN_TYPES, "variant")}


def _rows(d: Draw, least: int = 0, least_rank: int = 0) -> Any:
    return d.values([d.between(least, 5), *d.between(1, 3, d.between(least_rank, 2))])


def _misfit(shape: Any, declared: Any) -> str | None:
    if getattr(declared, "ndim", 1) != 1:
        return None
    fits = len(shape) == len(declared) and all(
        n in (-1, m) for m, n in zip(shape, declared, strict=True)
    )
    return None if fits else "TensorFlow lets these ops write elements of another shape"


def _places(d: Draw, count: int, size: int) -> Any:
    return d.random.permutation(size)[:count]


@_list("EmptyTensorList", "a list with no elements", ranks=_SHAPE | {"max_num_elements": 0})
def _empty(d: Draw) -> Arguments:
    return {"element_shape": d.between(1, 3, 2), "max_num_elements": d.between(-1, 3)}


@_list(
    "TensorListReserve", "a list of elements that are not set", ranks=_SHAPE | {"num_elements": 0}
)
def _reserve(d: Draw) -> Arguments:
    return {"element_shape": d.between(1, 3, 2), "num_elements": d.between(0, 4)}


@_list(
    "TensorListFromTensor",
    "a list of a tensor's rows",
    ranks=_SHAPE | {"tensor": at_least(1)},
)
def _from_tensor(d: Draw) -> Arguments:
    rows = _rows(d)
    return {"tensor": rows, "element_shape": rows.shape[1:]}


@_list(
    "TensorListScatterV2",
    "a list with a tensor's rows at given indices",
    ranks=_SHAPE | {"tensor": at_least(1), "num_elements": 0},
    differs=lambda x: _misfit(x["tensor"].shape[1:], x["element_shape"]),
)
def _scatter(d: Draw) -> Arguments:
    rows = _rows(d)
    return {
        "tensor": rows,
        "indices": _places(d, len(rows), 7),
        "element_shape": rows.shape[1:],
        "num_elements": d.one_of(-1, 7),
    }


@_list(
    "TensorListSplit",
    "a list of a tensor's pieces",
    ranks=_SHAPE | {"tensor": at_least(1), "lengths": 1},
    differs=lambda x: _misfit(
        [*x["lengths"].ravel()[:1], *x["tensor"].shape[1:]], x["element_shape"]
    ),
)
def _split(d: Draw) -> Arguments:
    count, length, width = d.between(1, 3, 3)
    rows = d.values([count * length, width])
    return {"tensor": rows, "element_shape": [-1, width], "lengths": [length] * count}


@_list("TensorListSetItem", "a list with one element replaced", ranks={"index": 0})
def _set_item(d: Draw) -> Arguments:
    rows = _rows(d, 1)
    index = d.between(0, len(rows) - 1 + 3 * d["resize_if_index_out_of_bounds"])
    return {"input_handle": rows, "index": index, "item": d.values(rows.shape[1:])}


def _is_unlike_tensorflow(arguments: Arguments) -> str | None:
    rows, indices = arguments["input_handle"].rows, arguments["indices"].ravel().tolist()
    if not {*range(len(rows), max(indices, default=0))} <= {*indices}:
        return "TensorFlow puts float32 in the gaps, and aborts on reading one"
    return _misfit(arguments["tensor"].shape[1:], rows.shape[1:])


@_list(
    "TensorListScatterIntoExistingList",
    "a list with some elements replaced",
    ranks={"tensor": at_least(1), "indices": 1},
    differs=_is_unlike_tensorflow,
)
def _scatter_into(d: Draw) -> Arguments:
    rows, count = _rows(d, 2), d.between(0, 3)
    new = d.values([count, *rows.shape[1:]])
    return {"input_handle": rows, "tensor": new, "indices": _places(d, count, len(rows) + 1)}


@_list("TensorListPushBack", "a list with one more element", types=_NESTING)
def _push(d: Draw) -> Arguments:
    rows = _rows(d)
    return {"input_handle": rows, "tensor": d.values(rows.shape[1:])}


@_list("TensorListPopBack", "a list without its last element, and that element", types=_NESTING)
def _pop(d: Draw) -> Arguments:
    return {"input_handle": _rows(d, 1), "element_shape": -1}


@_list("TensorListResize", "a list cut or extended to a length", ranks={"size": 0})
def _resize(d: Draw) -> Arguments:
    return {"input_handle": _rows(d), "size": d.between(0, 7)}


@_list("TensorListGetItem", "one element of a list")
def _get_item(d: Draw) -> Arguments:
    rows = _rows(d, 1)
    return {"input_handle": rows, "index": d.between(0, len(rows) - 1), "element_shape": -1}


@_list("TensorListStack", "a list's elements, stacked", ranks=_SHAPE)
def _stack(d: Draw) -> Arguments:
    rows = _rows(d)
    shape = d.one_of(-1, rows.shape[1:])
    return {"input_handle": rows, "element_shape": shape, "num_elements": d.one_of(-1, len(rows))}


@_list("TensorListGather", "some of a list's elements, stacked", ranks=_SHAPE)
def _gather(d: Draw) -> Arguments:
    rows = _rows(d, 1)
    indices = d.between(0, len(rows) - 1, d.between(0, 4))
    return {"input_handle": rows, "indices": indices, "element_shape": rows.shape[1:]}


@_list("TensorListConcatV2", "a list's elements, joined along their first axis", ranks=_SHAPE)
def _concat(d: Draw) -> Arguments:
    rows = _rows(d, least_rank=1)
    return {"input_handle": rows, "element_shape": rows.shape[1:], "leading_dims": []}


@_list("TensorListLength", "the length of a list")
@_list("TensorListElementShape", "the shape declared for a list's elements")
def _any_list(d: Draw) -> Arguments:
    return {"input_handle": _rows(d)}


def _on_lists(
    name: str, summary: str, inputs: str, **attributes: Attribute
) -> Callable[[Drawer], Drawer]:
    """TensorFlow's op of this name on lists. A file may also have it under that name."""
    attributes["T"] = Attribute("type", True, "variant", choices=("variant",))
    operands = op_defs.arguments(inputs), op_defs.arguments("output_handle:variant")
    return _list(
        f"TensorList{name}",
        summary,
        own_definition=OpDef(f"TensorList{name}", *operands, attributes),
        types={"T": ("variant",)},
        needs=("cast",),
        reference=lambda tf, lists, **_: getattr(tf.raw_ops, name).__wrapped__(lists),
    )


@_on_lists("ZerosLike", "a list with zeros in the place of each element", "input_handle:variant")
def _zeroed(d: Draw) -> Arguments:
    return {"input_handle": _rows(d)}


@_on_lists("AddN", "the sum of several lists", "inputs:N*variant", N=Attribute("int", least=1))
def _added(d: Draw) -> Arguments:
    """Whole numbers have one sum in any order."""
    shape = _rows(d).shape
    return {"inputs": [d.values(shape, spread=9).round() for _ in range(d.between(1, 3))]}
