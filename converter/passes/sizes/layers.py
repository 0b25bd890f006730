"""The sizes of the results of a network's ops, forwards and backwards."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

from ....model_file import Operator
from .formulas import Size
from .subgraph import MISMATCHES, Sizes, broadcast, fixed, name_of, require

# fmt: off
_LIKE_THE_FIRST = {
    "ADD_N", "CAST", "CUMSUM", "FusedBatchNormGradV3", "FusedBatchNormV3", "HARD_SWISH",
    "L2_NORMALIZATION", "LOG_SOFTMAX", "MaxPool3DGrad", "MaxPoolGrad", "REVERSE_V2", "SOFTMAX",
    "ZEROS_LIKE",
}
_BROADCASTING = {
    "EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "LOGICAL_AND", "LOGICAL_NOT",
    "LOGICAL_OR", "NOT_EQUAL", "PRELU", "SELECT_V2",
}
_KEEP_THE_BATCH = {
    "AVERAGE_POOL_2D", "AvgPool3D", "CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D",
    "MaxPool3D", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "ResizeBilinearGrad",
    "ResizeNearestNeighborGrad",
}
_SIZES_FIRST = {
    "AvgPool3DGrad", "AvgPoolGrad", "CONV_3D_TRANSPOSE", "DepthwiseConv2dNativeBackpropInput",
    "FILL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM", "RandomStandardNormal", "RandomUniform",
    "StatelessRandomNormalV2", "StatelessRandomUniformV2", "StridedSliceGrad", "TRANSPOSE_CONV",
}
# fmt: on
_REDUCTIONS = ("MEAN", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "SUM")


class LayerSizes(Sizes):
    def _follow(self, op: Operator) -> None:
        super()._follow(op)
        if op.name in ("SPLIT", "SPLIT_V", "UNPACK"):
            with contextlib.suppress(*MISMATCHES):
                self._follow_pieces(op)

    def _follow_pieces(self, op: Operator) -> None:
        x = self.of(op.inputs[op.name == "SPLIT"])
        if op.name == "UNPACK":
            axis = range(len(x))[op.options.axis]
        else:
            axis = range(len(x))[self.integers(op.inputs[0 if op.name == "SPLIT" else 2])[0]]
        for each in op.outputs:
            own = () if op.name == "UNPACK" else self.of(each)[axis : axis + 1]
            self._learn_sizes(each, [*x[:axis], *own, *x[axis + 1 :]])

    def _result_sizes(self, op: Operator) -> Sequence[Size]:
        name, options = name_of(op), op.options
        if name in _SIZES_FIRST or name == "BROADCAST_TO":
            return list(self.value(op.inputs[name == "BROADCAST_TO"]).flat)
        if name in _BROADCASTING:
            return broadcast([self.of(each) for each in op.inputs])
        if name == "RESHAPE":
            return super()._result_sizes(op)
        x = list(self.of(op.inputs[0]))
        if name in _LIKE_THE_FIRST:
            return x
        if name in _KEEP_THE_BATCH:
            return [x[0], *self.of(op.outputs[0])[1:]]
        if name in _REDUCTIONS and options:
            axes = {range(len(x))[axis] for axis in self.integers(op.inputs[1])}
            kept = (axis for axis in range(len(x)) if options.keepDims or axis not in axes)
            return [1 if axis in axes else x[axis] for axis in kept]
        match name:
            case "TRANSPOSE":
                return [x[axis] for axis in self.integers(op.inputs[1])]
            case "TILE":
                return [m * n for m, n in zip(x, self.value(op.inputs[1]).flat, strict=True)]
            case "SLICE":
                sides = zip(x, *(self.value(each).flat for each in op.inputs[1:]), strict=True)
                return [self._sliced(*each) for each in sides]
            case "CONCATENATION" if options:
                x[options.axis] = sum(self.of(each)[options.axis] for each in op.inputs)
                return x
            case "PACK" if options:
                x.insert(options.axis % (len(x) + 1), len(op.inputs))
                return x
            case "FULLY_CONNECTED" if options:
                rows, depth = self.of(op.inputs[1])
                require(options.keepNumDims or (len(x) == 2 and x[-1] == depth))
                return [*x[:-1], rows]
            case "BATCH_MATMUL" if options:
                y = self.of(op.inputs[1])
                matrix = x[-1 if options.adjX else -2], y[-2 if options.adjY else -1]
                return [*broadcast([x[:-2], y[:-2]]), *matrix]
            case "ONE_HOT" | "OneHot" if (
                getattr(options, "axis", op.attributes.get("axis", -1)) == -1
            ):
                return [*x, self.value(op.inputs[1]).item()]
        return super()._result_sizes(op)

    @staticmethod
    def _sliced(size: Size, start: Size, length: Size) -> Size:
        """A length that is computed may turn out to be -1, which takes the rest."""
        require(isinstance(length, int) or (length, start) == (size, 0))
        return size - start if length == -1 else length

    def _result_values(self, op: Operator) -> Sequence[Any]:
        name = name_of(op)
        if name == "FLOOR_MOD":
            x, y = (self.value(each) for each in op.inputs)
            require(all(fixed(y.flat)) and fixed(x.flat))
            return [x % y]
        if name == "SLICE":
            (start,), (length,) = (self.integers(each) for each in op.inputs[1:])
            return [self.value(op.inputs[0])[start : None if length < 0 else start + length]]
        return super()._result_values(op)
