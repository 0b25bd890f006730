"""The ops that are not elementwise. Their kernels are hand-written, in `tflite_ops/kernels`."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from ..language import dtypes as dt
from ..language.dtypes import DType
from .native import NativeOp
from .registry import register

_INEXACT = (*dt.FLOATS, *dt.COMPLEX)
_NARROW_FLOATS = (*dt.HALVES, dt.float32)


def _ops_in(
    source: str, dtypes: Sequence[DType] = dt.ALL, needs: tuple[str, ...] = (), **shared: Any
) -> Callable[..., NativeOp]:
    def define(custom_name: str, summary: str, **facts: Any) -> NativeOp:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", custom_name.removesuffix("V2"))
        facts = {"name": words.lower(), "dtypes": tuple(dtypes), "needs": needs} | shared | facts
        return register(NativeOp(custom_name=custom_name, source=source, summary=summary, **facts))

    return define


_view = _ops_in("array/views.cc")
_view("StridedSlice", "Python's indexing with slices", builtin="STRIDED_SLICE")
_view("Slice", "a block, by its corner and size")
_view("ReverseV2", "reverses some axes")
_view("Transpose", "permutes the axes")
_view("ConjugateTranspose", "permutes the axes, and conjugates")
_view("BroadcastTo", "broadcasts to a shape")
_view("Tile", "repeats a tensor along each axis")

_pieces = _ops_in("array/pieces.cc")
_pieces("Pack", "stacks tensors along a new axis", builtin="PACK")
_pieces("ConcatV2", "joins tensors along an axis")
_pieces("Unpack", "unstacks an axis")
_pieces("Split", "cuts into equal pieces")
_pieces("SplitV", "cuts into pieces of given sizes")

_fill = _ops_in("array/fills.cc")
_fill("Fill", "one value in a given shape")
_fill("ZerosLike", "zeros in a tensor's shape")
_fill("OnesLike", "ones in a tensor's shape")
_fill("Pad", "pads with a constant", aliases=("PadV2",))
_fill("Size", "the number of elements")

_gather = _ops_in("array/gather.cc")
_gather("GatherV2", "picks slices along an axis")
_gather("GatherNd", "picks slices by tuples of indices")

_ops_in("array/roll.cc")("Roll", "rotates along some axes")

_add = _ops_in("reduce/add.cc", _INEXACT, needs=("add",))
_add("AddN", "the sum of several tensors")
_add("BiasAdd", "adds a vector along the channels")

_reduce = _ops_in("reduce/reduce.cc", _INEXACT, needs=("cast",), replaces_builtin=True)
_reduce("Sum", "the sum over some axes", name="reduce_sum", builtin="SUM")
_reduce("Mean", "the mean over some axes", name="reduce_mean", builtin="MEAN")
_reduce(
    "Prod",
    "the product over some axes",
    name="reduce_prod",
    builtin="REDUCE_PROD",
    replaces_builtin=False,
)
_extremum = _ops_in("reduce/reduce.cc", dt.FLOATS, needs=("cast",), replaces_builtin=True)
_extremum("Max", "the largest over some axes", name="reduce_max", builtin="REDUCE_MAX")
_extremum("Min", "the smallest over some axes", name="reduce_min", builtin="REDUCE_MIN")
_position = _ops_in(
    "reduce/reduce.cc", (*dt.FLOATS, *dt.WIDE_INTEGERS), needs=("cast",), replaces_builtin=True
)
_position("ArgMax", "the index of the largest along an axis", builtin="ARG_MAX")
_position("ArgMin", "the index of the smallest along an axis", builtin="ARG_MIN")

_scan = _ops_in("reduce/scan.cc", _INEXACT, needs=("cast",))
_scan("Cumsum", "the running sum along an axis")
_scan("Cumprod", "the running product along an axis", dtypes=(*_INEXACT, *dt.WIDE_INTEGERS))

_product = _ops_in("linalg/matmul.cc", _INEXACT, needs=("cast",))
_product("MatMul", "the product of two matrices")
_product(
    "BatchMatMulV2",
    "products of matrices, in batches that broadcast",
    aliases=("BatchMatMul", "BatchMatMulV3"),
    builtin="BATCH_MATMUL",
)
_product("FullyConnected", "a dense layer", dtypes=_NARROW_FLOATS, builtin="FULLY_CONNECTED")

_ops_in("image/patches.cc")("ExtractImagePatches", "the pixels under a sliding window, as channels")
_pool = _ops_in("nn/pool3d.cc", _NARROW_FLOATS, needs=("cast",))
_pool("MaxPool3D", "the largest under a window in three dimensions")
_pool("AvgPool3D", "the mean under a window in three dimensions")
_ops_in("image/crop_and_resize.cc", (*dt.FLOATS, *dt.INTEGERS), needs=("cast",))(
    "CropAndResize", "boxes of images, resampled to one size"
)
_ops_in("image/non_max_suppression.cc", (dt.float32,))(
    "CombinedNonMaxSuppression", "the best boxes of each class that do not overlap"
)

_list = _ops_in("lists/lists.cc")
_list("EmptyTensorList", "a list with no elements")
_list("TensorListReserve", "a list of elements that are not set")
_list("TensorListFromTensor", "a list of a tensor's rows")
_list("TensorListScatterV2", "a list with a tensor's rows at given indices")
_list("TensorListSplit", "a list of a tensor's pieces")
_list("TensorListSetItem", "a list with one element replaced")
_list("TensorListScatterIntoExistingList", "a list with some elements replaced")
_list("TensorListPushBack", "a list with one more element")
_list("TensorListPopBack", "a list without its last element, and that element")
_list("TensorListResize", "a list cut or extended to a length")
_list("TensorListGetItem", "one element of a list")
_list("TensorListStack", "a list's elements, stacked")
_list("TensorListGather", "some of a list's elements, stacked")
_list("TensorListConcatV2", "a list's elements, joined along their first axis")
_list("TensorListLength", "the length of a list")
_list("TensorListElementShape", "the shape declared for a list's elements")
