"""Where a pattern of the stock converter would change a result.

Each rule looks at a node, and gives the positions of the inputs that the stock converter must not
look behind. The rewrite puts an opaque op there, which is taken out of the file again. So a rule
that fires needlessly costs at most a fusion.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ..values import Value
from . import arithmetic, layers, movement
from .kinds import ADD, BINARY, CLAMPS, CONVOLUTIONS, DIVIDE, EXTREMA, ORDERINGS, PRODUCTS, RESHAPES

RULES: dict[Callable[[Value], Iterable[int]], tuple[str, ...]] = {
    arithmetic.constant_that_broadcasts: BINARY,
    arithmetic.constant_that_we_miss: ("Mul", *DIVIDE, *EXTREMA),
    arithmetic.dynamic_sizes_taken_as_equal: BINARY,
    arithmetic.constant_before_transposed: ("Sub", *DIVIDE, *ADD),
    arithmetic.division_by_constant: DIVIDE,
    arithmetic.zero_divided: DIVIDE,
    arithmetic.extreme_bound: EXTREMA,
    arithmetic.clamp_of_integers: EXTREMA,
    arithmetic.regrouped_sum: ADD,
    arithmetic.l2_normalization: ("Mul", *DIVIDE),
    arithmetic.slope_that_broadcasts: ("Mul",),
    arithmetic.negated_ordering: ("LogicalNot",),
    arithmetic.ordering_of_booleans: ORDERINGS,
    arithmetic.selection_of_rows: ("Select",),
    arithmetic.constant_selection: ("Select", "SelectV2"),
    layers.constant_before_layer: (*PRODUCTS, *CONVOLUTIONS),
    layers.constant_after_layer: (*ADD, "Sub", "Mul"),
    layers.clamp_after_product: CLAMPS,
    layers.operands_of_product: PRODUCTS,
    layers.scale_of_zero: ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"),
    layers.dilation: ("BatchToSpaceND",),
    movement.slice_past_the_end: ("StridedSlice",),
    movement.tile_of_dynamic_size: ("Tile",),
    movement.stack_of_slices: ("Pack",),
    movement.concatenation_of_unstacked: ("ConcatV2",),
    movement.squeeze_of_transposed: ("Squeeze",),
    movement.two_transposes: ("Transpose", *PRODUCTS),
    movement.broadcast_to_higher_rank: ("BroadcastTo",),
    movement.reshape_of_broadcast: RESHAPES,
    movement.reshape_of_reshape: ("Reshape",),
    movement.part_of_broadcast: ("Real", "Imag", "ComplexAbs"),
    movement.stack_of_unstacked: ("Pack",),
    movement.gather_of_cast: ("Gather", "GatherV2"),
    movement.transform_of_cast: ("FFT",),
    movement.cast_of_one_hot: ("Cast",),
    movement.shape_of_fill: ("Shape",),
}


def inputs_to_hide(node: Value) -> list[int]:
    return sorted({i for rule, ops in RULES.items() if node.op in ops for i in rule(node)})
