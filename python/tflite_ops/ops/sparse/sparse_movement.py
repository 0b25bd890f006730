"""The ops that sort, join, cut and fill in sparse tensors."""

from __future__ import annotations

from functools import partial

from ..drawing import Arguments, Draw
from ..native import native
from ..nodes import Node
from .draws import SparseOperand, unchecked

_mover = partial(native, source="sparse/moving.cc", moves_strings=True)
_INPUT, _PLAIN, _PIECES = SparseOperand("input_"), SparseOperand(), SparseOperand(shape="shapes")

_BUILTIN_TYPES = ("float32", "int32", "int64", "int8", "uint8")
_MOST_BUILTIN_AXES = 4


def _lacks_builtin(node: Node) -> bool:
    (rank,) = node.inputs[1].shape or (-1,)
    return node.outputs[0].dtype not in _BUILTIN_TYPES or not 0 < rank <= _MOST_BUILTIN_AXES


def _among_defaults(d: Draw, shape: list[int], *, is_sorted: bool = True) -> Arguments:
    indices, values, _ = _PLAIN.draw(d, shape, is_sorted=is_sorted).values()
    return {
        "sparse_indices": indices,
        "output_shape": shape,
        "sparse_values": values,
        "default_value": d.values([]),
    }


@native(
    "SparseToDense",
    "the values of a sparse tensor among defaults",
    source="sparse/to_dense.cc",
    ranks={
        "sparse_indices": (0, 2),
        "output_shape": 1,
        "sparse_values": (0, 1),
        "default_value": 0,
    },
    builtin="SPARSE_TO_DENSE",
    outdoes_builtin=True,
    moves_strings=True,
    whole=_lacks_builtin,
    timed=lambda d, n: _among_defaults(d, [n // 100, 100]),
)
def _to_dense(d: Draw) -> Arguments:
    shape = d.shape(1, 5)
    call = _among_defaults(d, shape, is_sorted=d.one_of(True, True, False))
    if len(shape) == 1 and d.flag():
        call["sparse_indices"] = call["sparse_indices"][:, 0]
    return call | {"sparse_values": d.values([])} if d.flag() else call


@_mover(
    "SparseReorder",
    "sorts a sparse tensor by its indices",
    ranks=_INPUT.ranks,
    differs=unchecked(_INPUT),
    timed=lambda d, n: _INPUT.draw(d, [n // 100, 300], is_sorted=False),
)
def _reorder(d: Draw) -> Arguments:
    return _INPUT.draw(d, d.shape(), is_sorted=d.one_of(True, False, False))


@_mover(
    "SparseConcat",
    "joins sparse tensors along an axis",
    ranks=_PIECES.ranks,
    differs=unchecked(_PIECES),
    timed=lambda d, n: _PIECES.draw_list(d, [[n // 100, 100]] * 3) | {"concat_dim": 1},
)
def _concat(d: Draw) -> Arguments:
    shape = d.shape()
    axis = d.axis(len(shape))
    at = axis % len(shape)
    shapes = [[*shape[:at], n, *shape[at + 1 :]] for n in d.between(0, 5, d.between(2, 4))]
    return _PIECES.draw_list(d, shapes) | {"concat_dim": axis}


@_mover(
    "SparseSlice",
    "the part of a sparse tensor within a box",
    ranks=_PLAIN.ranks | {"start": 1, "size": 1},
    differs=unchecked(_PLAIN),
    timed=lambda d, n: _PLAIN.draw(d, [n // 100, 300]) | {"start": [1, 50], "size": [n, 200]},
)
def _slice(d: Draw) -> Arguments:
    shape = d.shape()
    start, size = ([d.between(0, n // part + 1) for n in shape] for part in (3, 1))
    return _PLAIN.draw(d, shape, is_sorted=d.flag()) | {"start": start, "size": size}


@_mover(
    "SparseSplit",
    "cuts a sparse tensor into pieces of about one size",
    ranks=_PLAIN.ranks | {"split_dim": 0},
    differs=unchecked(_PLAIN),
    timed=lambda d, n: _PLAIN.draw(d, [n // 100, 300]) | {"split_dim": 1, "num_split": 4},
)
def _split(d: Draw) -> Arguments:
    shape = d.shape()
    cut = {"split_dim": d.axis(len(shape)), "num_split": d.between(1, 4)}
    return _PLAIN.draw(d, shape, is_sorted=d.flag()) | cut
