"""What the stock converter's patterns look for, and near misses that they must leave alone."""

from ..open_cases import (
    nan_in_ordering,
    nan_into_fused_clamp,
    nan_out_of_fused_clamp,
    not_finite_filter,
    overflow_in_formula,
)
from ..program import Rounding
from .table import ANY, BOOL, FLOATS, NUMBERS, REALS, at_least, family

FAMILIES = [
    family("fused moves", 0.6, ANY, """
        tf.transpose(tf.reshape(tf.transpose({x}, {permutation}), {shape[::-1]}), {permutation})
        tf.reshape(tf.transpose(tf.reshape({x}, {shape[::-1]}), {permutation}), {shape})
        tf.transpose(tf.reshape(tf.transpose({x}, {permutation}), [{fixed(axis)}, -1]))
        tf.squeeze(tf.transpose({x}[..., None], {[rank, *permutation]}), 0)
        tf.transpose((lambda a: {alike('a', dims[::-1])})(tf.transpose({x})))
        tf.reshape((lambda a: {alike('a', [count])})(tf.reshape({x}, [-1])), {shape})
        tf.concat(tf.unstack({x}, {fixed(axis)}, {axis}), {pick(0, -1, 1)})
        tf.stack([{x}[..., i] for i in {several(fixed(-1), *range(fixed(-1) or 1))}], {axis})
        tf.stack([{x}[i] for i in range({fixed(0)})], {axis})
        tf.gather_nd({x}, {[[i] for i in range(pick(0, 0, 1), fixed(0))][::pick(1, 1, -1, 2)]})
        tf.gather_nd({x}, tf.range({size})[:, None, None] + tf.range({size})[:, None])
        tf.gather_nd({x}, {[[[i], [i + 1]] for i in range(0, fixed(0) - 1, pick(1, 2))]})
        tf.cast(tf.gather({x}, {indices([size], dims[0])}), tf.float32)
        tf.cast(tf.broadcast_to({x}, [2, *{shape}]), tf.float32)
        tf.reshape(tf.broadcast_to({x}[:, None], {[shape[0], size, *shape[1:]]}),
            {[-1, *shape[1:]]})
        tf.strided_slice({x}, {[0] * rank}, {shape}, {several(rank, 1, 1, 1, 2)})
        tf.where({constant(pick([], dims), 'bool')}, {x}, {y})
        tf.where({mask}, tf.where({mask}, {x}, {c}), tf.zeros_like({x}))
        """, ranks=at_least(1)),
    family("fused arithmetic", 0.6, NUMBERS, """
        ({x} + {c})[{slices}] + {constant(pick([], [1]))}
        tf.broadcast_to({y}, {shape}) {code('+', '*', '-')} {y}
        tf.broadcast_to({y}, tf.shape({x})) {code('+', '*', '-')} {x}
        tf.tile({x}[..., :1], {[1] * (rank - 1) + [fixed(-1)]}) {code('+', '*', '-')} {y}
        tf.reshape({x}, [1, *{shape}]) {code('+', '*', '-')} {y}
        tf.reshape({x}, [-1, {fixed(-1)}]) {code('+', '*')} {weights(*pick([], [1], dims[-1:]))}
        tf.reshape({x}, [-1]) {code('+', '*', '-')} tf.reshape({same}, [-1])
        tf.transpose({x}, {(order := permutation)}) {code('+', '*', '-')}
            tf.transpose({same}, {pick(order, order, permutation)})
        {x} {code('+', '-')} tf.zeros_like({y})
        tf.zeros_like({y}) - {x}
        {x} + ({y} - {same}) * 0
        {x} + ({same} - {same})
        tf.reshape(tf.reduce_{code('sum', 'mean', 'prod')}({x}, {axis}), {pick([-1], [1, -1])})
        tf.expand_dims(tf.reduce_sum({x}, {axis}), {pick(axis, 0, -1)})
        tf.cumsum({x}[..., :1], -1, {flag}, {flag})
        tf.scatter_nd({[[i] for i in range(fixed(0))]}, {x}, {[fixed(0) + pick(0, 1), *shape[1:]]})
        tf.raw_ops.SelectV2(condition={mask}, t={x}, e={c}) * {c}
        """, ranks=at_least(1), rounding=Rounding.OPERANDS),
    family("fused products", 0.8, FLOATS, """
        tf.reshape(tf.reshape({x}, [-1, {fixed(-1)}]) @ {weights(fixed(-1), (n := size))},
            {pick([*shape[:-1], n], [*shape[-2::-1], n], [-1], [n, -1])})
        tf.reshape({x} @ {weights(fixed(-1), (n := size))}, [-1, {pick(1, n)}])
            + {constant(pick([], [n], [1, n]))}
        tf.reshape({x}, [-1, {(n := pick(fixed(-2), count, 1))}]) @ {weights(n, size)}
        tf.reshape({x}, [{fixed(0)}, -1]) @ {weights(count // (fixed(0) or 1), size)}
        tf.transpose({x}, {(order := permutation)}) @ {tensor([dims[order[-1]], size])}
        {tensor([size, dims[(order := permutation)[-2]]])} @ tf.transpose({x}, {order})
        tf.transpose({x} @ {tensor([*dims[:-2], dims[-1], size])}, {permutation})
        tf.reshape(tf.transpose({x}, {(order := permutation)}), [{fixed(order[0])}, -1])
            @ {tensor([count // (fixed(order[0]) or 1), size])}
        {x}[..., :1] @ {weights(1, size)} + {scalar}
        {x} @ tf.ones([{fixed(-1)}, {pick(1, 1, 2)}], {dtype})
        tf.ones([1, {fixed(-2)}], {dtype}) @ {x}
        ({x} @ {weights(fixed(-1), (n := size))} + {constant([n])}) {code('*', '/', '+', '-')}
            {constant(pick([n], [], [1, 1, 1, n], [fixed(-2), 1], [fixed(-2), n]))}
        {constant(pick([(n := size)], []))} {code('-', '/')} {x} @ {weights(fixed(-1), n)}
        ({c} {code('-', '/')} {x}) @ {weights(fixed(-1), size)}
        tf.where({mask}, tf.where({mask}, {x}, 0) @ {weights(fixed(-1), fixed(-1))}, 0)
        tf.one_hot({integers(dims[:1], 0, 1, 2, 2, 3, -1)}, 3, dtype={dtype}) @ {weights(3, size)}
        """, ranks=at_least(2), rounding=Rounding.OPERANDS),
    family("fused clamps", 0.6, FLOATS, """
        tf.nn.{code('relu', 'relu6')}({x} @ {weights(fixed(-1), size)}) {code('*', '+')} {scalar}
        tf.nn.relu({x} + {c}) {code('+', '*')} {c}
        tf.nn.relu({x} {code('+', '*')} {c}) @ {weights(fixed(-1), size)}
        tf.nn.relu(tf.math.squared_difference({x}, {y}))
        tf.clip_by_value({x} {code('+', '*', '/')} {y}, {pick(-1, 0)}, 1)
        tf.nn.relu(tf.concat([{x}, {same}], {axis}))
        tf.where({x} > {pick(0, 0, 1)}, {x}, {x} * {c})
        tf.where({x} {code('>', '>=')} {pick(0, 0, 1)}, {x}, tf.math.expm1({x}))
        1 / ({pick(1, 1, 2)} + tf.exp(-{x}))
        """, ranks=at_least(1), rounding=Rounding.OPERANDS, open_cases=(nan_out_of_fused_clamp,)),
    family("clamps in either order", 0.6, REALS, """
        tf.minimum(tf.maximum({x}, {c}), {c})
        tf.maximum({c}, tf.minimum({c}, {x}))
        """, open_cases=(nan_into_fused_clamp,)),
    family("fused convolutions", 1.2, FLOATS, """
        tf.nn.relu6(tf.nn.conv2d({x}, {weights(size, 2, fixed(-1), (n := size))}, 1, 'SAME'))
            {code('*', '+', '/')} {constant(pick([n], []))}
        tf.nn.conv2d({x}, {weights(1, 1, fixed(-1), (n := size))}, 1, 'SAME') {code('*', '+', '/')}
            {constant(pick([n], [fixed(2), 1], [fixed(1), 1, 1], [fixed(2), n]))}
        tf.nn.conv2d(tf.pad({x}, [[{pick(0, 0, 1)}, 0], {(m := several(2, 0, 1, 1))}, {m}, [0, 0]],
            constant_values={pick(0, 0, 1)}), {weights((n := size), n, fixed(-1), 2)},
            {pick(1, 2)}, {padding}, dilations={pick(1, 1, 2)})
        tf.nn.depthwise_conv2d(tf.pad({x}, [[0, 0], {(m := several(2, 0, 1, 1))}, {m}, [0, 0]]),
            {weights((n := size), n, fixed(-1), 1)}, {pick([1] * 4, [1, 2, 2, 1])}, 'VALID')
        tf.nn.depthwise_conv2d({x} {code('+', '*', '-', '/')} {c}, {weights(2, 2, fixed(-1), 2)},
            [1, 1, 1, 1], {padding})
        tf.nn.conv2d_transpose({x}, {weights(2, size, 3, fixed(-1))},
            {[fixed(0), 2 * fixed(1), 2 * fixed(2), 3]}, 2) {code('*', '+', '-', '/')}
            {constant(pick([3], [], [1], [1, 1, 1, 3]))}
        tf.nn.{code('relu', 'relu6')}(tf.nn.avg_pool2d({x}, 2, 1, 'SAME'))
        tf.transpose(tf.nn.conv2d({x}, {weights(1, 1, fixed(-1), 2)}, 1, 'SAME'), [0, 3, 1, 2])
            + {constant(pick([2, 1, 1], [1, 2, 1, 1], [fixed(2)]))}
        tf.batch_to_space(tf.nn.conv2d(tf.space_to_batch({x}, [2, 2],
            {[[(n := pick(0, 1, 2)), n + fixed(1) % 2], [n, n + fixed(2) % 2]]}),
            {weights(size, size, fixed(-1), 2)}, 1, {padding}), [2, 2],
            {pick([[0, 0], [0, 0]], [[0, 1], [0, 1]], [[1, 1], [1, 1]])})
        """, ranks=(4,), rounding=Rounding.OPERANDS,
        open_cases=(nan_out_of_fused_clamp, not_finite_filter)),
    family("fused softmax", 0.5, FLOATS, """
        tf.arg{code('max', 'min')}(tf.nn.{code('softmax', 'log_softmax')}({x}), {axis})
        tf.nn.softmax({x} - tf.reduce_max({x}, {axis}, True))
        tf.exp({x}) / tf.reduce_sum(tf.exp({x}), -1, {flag})
        {x} - tf.math.log(tf.reduce_sum(tf.exp({x}), {axis}, True))
        (d := {x} - tf.reduce_max({x}, {axis}, True))
            - tf.math.log(tf.reduce_sum(tf.exp(d), {pick(axis, -1)}, True))
        """, ranks=at_least(1), rounding=Rounding.LARGEST, open_cases=(overflow_in_formula,)),
    family("fused orderings", 0.5, REALS, """
        tf.math.top_k({x}, {pick(2, 3)})[{pick(0, 1)}][..., {code(':1', '1:2', ':2', '1:')}]
        tf.slice(tf.math.top_k({x}, 2)[0], {[0] * rank}, {several(rank, 1, 1, -1)})
        """, ranks=at_least(1), open_cases=(nan_in_ordering,)),
    family("fused comparisons", 3, BOOL, """
        tf.cast({x}, tf.{code('int32', 'float32')}) {code('<', '<=', '>', '>=', '==', '!=')}
            {pick(0, 0, 1)}
        tf.where({x}, {constant(pick([], dims), 'bool')}, {constant(pick([], [1, 1]), 'bool')})
        """),
    family("spelled one-hot", 2, ("int32",), """
        tf.cast({x}[..., None] == {pick([0, 1, 2], [1, 2, 3], [0, 2, 1], [0])},
            tf.{code('float32', 'int32', 'bool')})
        tf.cast(tf.one_hot({x}, 3, {pick(1, 7)}, {pick(0, -2)}), tf.{code('float32', 'bool')})
        """),
]  # fmt: skip
