from ..open_cases import nan_in_ordering
from ..program import Rounding
from .table import ANY, BOOL, FLOATS, INTEGERS, NUMBERS, REALS, at_least, family

FAMILIES = [
    family("scattered extremes", 0.5, REALS, """
        tf.tensor_scatter_nd_max({x}, {indices([3, 1], dims[0])}, {tensor([3, *dims[1:]])})
        tf.tensor_scatter_nd_min({x}, {indices([3, rank], *dims)}, {tensor([3])})
        """, ranks=at_least(1), keeps_shape=True, checks_indices=True),
    family("scattered differences", 0.5, NUMBERS, """
        tf.tensor_scatter_nd_sub({x}, {indices([2, 2, rank], *dims)}, {tensor([2, 2])})
        """, ranks=at_least(1), rounding=Rounding.OPERANDS, keeps_shape=True, checks_indices=True),
    family("slice updates", 0.5, ANY, """
        tf.raw_ops.TensorStridedSliceUpdate(input={x}, begin=[{pick(0, 1, -1)}], end=[{pick(0, 3)}],
            strides=[{pick(1, 2, -1)}], value={tensor(pick([], dims[1:]))}, end_mask={pick(0, 1)})
        """, ranks=at_least(1), keeps_shape=True),
    family("dealing and merging", 0.5, ANY, """
        tf.dynamic_partition({x}, {indices(dims[:1], 3, dtype='int32')}, 3)
        tf.dynamic_stitch([tf.range(tf.shape({x})[0]), {indices([2], dims[0], dtype='int32')}],
            [{x}, {tensor([2, *dims[1:]])}])
        """, ranks=at_least(1), checks_indices=True),
    family("assignments in part", 0.3, REALS, """
        tf.identity({state}[{slices}].assign({scalar}))
        tf.identity({state}.scatter_max(tf.IndexedSlices({x}, {indices(dims[:1], dims[0])})))
        tf.identity({state}.scatter_update(tf.IndexedSlices({x}, {indices(dims[:1], dims[0])})))
        tf.identity({state}.scatter_nd_update({indices([2, rank], *dims)}, {tensor([2])}))
        """, ranks=at_least(1)),
    family("runs", 0.4, NUMBERS, """
        tf.math.segment_mean({x}, tf.sort({indices(dims[:1], 4)}))
        tf.math.segment_prod({x}, tf.sort({indices(dims[:1], 4)}))
        """, ranks=at_least(1), rounding=Rounding.OPERANDS, checks_indices=True),
    family("extremes of runs", 0.4, REALS, """
        tf.math.segment_max({x}, tf.sort({indices(dims[:1], 4)}))
        tf.math.segment_min({x}, tf.sort({indices(dims[:1], 4)}))
        """, ranks=at_least(1), checks_indices=True),
    family("bins", 0.4, REALS, """
        tf.math.bincount({indices(dims, 5)}, {x}, maxlength={pick(None, 3)})
        tf.math.bincount({indices(dims, 5)}, minlength={size}, axis=-1, binary_output={flag})
        """, ranks=(1, 2), rounding=Rounding.OPERANDS, checks_indices=True),
    family("histograms", 0.4, REALS, "tf.histogram_fixed_width({x}, [-2, 3], {integer(1, 4, 5)})"),
    family("searches", 0.4, REALS, """
        tf.searchsorted(tf.sort({x}), {same}, {pick('left', 'right')}, tf.{code('int32', 'int64')})
        tf.math.top_k({x}, tf.cast({integer(0, 1, 2)}, tf.int64), index_type=tf.int64)
        """, ranks=at_least(1), open_cases=(nan_in_ordering,)),
    family("targets", 1, ("float32",), """
        tf.math.in_top_k({indices(dims[:1], dims[1], dtype='int32')}, {x}, {integer(1, 2)})
        """, ranks=(2,)),
    family("matches", 0.5, ("float32", "float64", *INTEGERS, *BOOL), """
        tf.unique_with_counts(tf.reshape({x}, [-1]))
        tf.raw_ops.UniqueWithCountsV2(x={x}, axis=[{axis}], out_idx=tf.int64)
        tf.raw_ops.ListDiff(x=tf.reshape({x}, [-1]), y={tensor([size])})
        """, ranks=at_least(1)),
    family("sets", 0.7, INTEGERS, """
        tf.sets.{code('union', 'intersection', 'difference')}({x}, {same}).values
        tf.sets.size(tf.sets.union({x}, tf.sparse.from_dense({same})))
        """, ranks=at_least(2)),
    family("on integers", 0.7, INTEGERS, """
        tf.raw_ops.PopulationCount(x={x})
        tf.unravel_index(tf.reshape(tf.cast({x}, tf.int64) % 24, [-1]), [2, 3, 4])
        tf.math.invert_permutation(tf.argsort(tf.reshape({x}, [-1]), stable=True))
        """),
    family("running logarithms", 0.5, FLOATS, """
        tf.math.cumulative_logsumexp({x}, {axis}, {flag}, {flag})
        """, ranks=at_least(1), rounding=Rounding.LARGEST, keeps_shape=True),
]  # fmt: skip
