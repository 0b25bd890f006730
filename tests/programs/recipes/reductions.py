from ..open_cases import (
    argmax_of_only_nan,
    nan_at_infinity,
    nan_in_ordering,
    not_finite_in_blend,
    overflow_in_formula,
)
from ..program import Rounding
from .table import BOOL, FLOATS, NUMBERS, REALS, at_least, family

FAMILIES = [
    family("sums and means", 4, NUMBERS, """
        tf.reduce_sum({x}, {axes}, {flag})
        tf.reduce_mean({x}, {axes}, {flag})
        tf.reduce_prod({x}, {axes}, {flag})
        """, rounding=Rounding.OPERANDS),
    family("extremes", 4, REALS, """
        tf.reduce_max({x}, {axes}, {flag})
        tf.reduce_min({x}, {axes}, {flag})
        """),
    family("truth", 10, BOOL, """
        tf.reduce_all({x}, {axes}, {flag})
        tf.reduce_any({x}, {axes}, {flag})
        """),
    family("counts", 0.7, REALS + BOOL, "tf.math.count_nonzero({x}, {axes})"),
    family("places of extremes", 2, REALS + BOOL, """
        tf.argmax({x}, {axis}, tf.{code('int32', 'int64')})
        tf.argmin({x}, {axis}, tf.{code('int32', 'int64')})
        """, ranks=at_least(1), open_cases=(argmax_of_only_nan,)),
    family("scans", 2, NUMBERS, """
        tf.cumsum({x}, {axis}, {flag}, {flag})
        tf.math.cumprod({x}, {axis}, {flag}, {flag})
        {x} - tf.reduce_mean({x}, {axes}, True)
        """, ranks=at_least(1), rounding=Rounding.OPERANDS, keeps_shape=True),
    family("norms", 1, FLOATS, """
        tf.norm({x}, {pick(1, 2, 'euclidean')}, {axis}, {flag})
        tf.math.l2_normalize({x}, {axes}, {pick(1e-12, 1e-12, 1e-4, 1.0)})
        {x} * tf.math.rsqrt(tf.reduce_sum(tf.square({x}), {axes}, {flag}))
        {x} / tf.sqrt(tf.reduce_sum(tf.square({x}), {axes}, True))
        tf.linalg.normalize({x}, axis={axis})
        tf.clip_by_norm({x}, {pick(1.0, 5.0)})
        tf.nn.l2_loss({x})
        tf.reduce_sum({x}, {axis}, {flag}) / {pick(2, 3, 4)}
        tf.math.zero_fraction({x})
        """, ranks=at_least(1), rounding=Rounding.OPERANDS),
    family("softmax", 2, FLOATS, """
        tf.nn.softmax({x})
        tf.nn.softmax({x}, {axis})
        (e := tf.exp({x} - tf.reduce_max({x}, {axis}, True))) / tf.reduce_sum(e, {axis}, True)
        """, ranks=at_least(1), rounding=Rounding.OPERANDS, keeps_shape=True),
    family("softmax that can overflow", 2, FLOATS, """
        tf.exp({x}) / tf.reduce_sum(tf.exp({x}), {axis}, True)
        tf.math.log(tf.nn.softmax({x}))
        """, ranks=at_least(1), rounding=Rounding.LARGEST, open_cases=(overflow_in_formula,)),
    family("logarithms of sums", 1, FLOATS, """
        tf.nn.log_softmax({x}, {axis})
        tf.reduce_logsumexp({x}, {axes}, {flag})
        """, ranks=at_least(1), rounding=Rounding.LARGEST),
    family("cross-entropy", 1, FLOATS, """
        tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax({same}), {x})
        """, ranks=at_least(1), rounding=Rounding.LARGEST, open_cases=(nan_at_infinity,)),
    family("statistics", 1, FLOATS, """
        tf.math.reduce_variance({x}, {axes}, {flag})
        tf.math.reduce_std({x}, {axes}, {flag})
        tf.nn.moments({x}, {axis_list}, keepdims={flag})
        """, ranks=at_least(1), rounding=Rounding.OPERANDS),
    family("orderings", 1.2, REALS, """
        tf.sort({x}, {axis}, {pick('ASCENDING', 'DESCENDING')})
        tf.argsort({x}, {axis}, {pick('ASCENDING', 'DESCENDING')}, stable=True)
        tf.math.top_k({x}, {integer(0, 1, 1, 2, 3)})
        tf.math.top_k({x}, tf.minimum(2, tf.shape({x})[-1]))[{pick(0, 1)}]
        tf.raw_ops.Bucketize(input={x}, boundaries=[-1.0, 0.0, 0.5, 2.0])
        """, ranks=at_least(1), open_cases=(nan_in_ordering,)),
    family("segment sums", 1, REALS, """
        tf.math.segment_sum({x}, tf.sort({indices(dims[:1], 4, dtype='int32')}))
        tf.math.unsorted_segment_sum({x}, {indices(dims[:1], 3)}, {integer(3, 4)})
        tf.math.unsorted_segment_prod({x}, {indices(dims[:1], 3)}, 3)
        tf.math.unsorted_segment_mean({x}, {indices(dims[:1], 3)}, 3)
        """, ranks=at_least(1), rounding=Rounding.OPERANDS, checks_indices=True),
    family("segment extremes", 0.7, REALS, """
        tf.math.unsorted_segment_max({x}, {indices(dims[:1], 3)}, 3)
        tf.math.unsorted_segment_min({x}, {indices(dims[:1], 3)}, 4)
        """, ranks=at_least(1), open_cases=(nan_in_ordering,), checks_indices=True),
    family("rare functions", 0.3, FLOATS, """
        tf.math.reduce_euclidean_norm({x}, {axes})
        tf.math.nextafter({x}, {same})
        tf.math.lbeta(tf.abs({x}) + 1)
        """, ranks=at_least(1), rounding=Rounding.LARGEST, open_cases=(not_finite_in_blend,)),
]  # fmt: skip
