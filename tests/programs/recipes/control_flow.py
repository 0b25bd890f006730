"""Loops, branches, lists and variables. `alike` and `anything` put other recipes inside them."""

from ..program import Rounding
from .table import ANY, NUMBERS, at_least, family

FAMILIES = [
    family("branches", 2, ANY, """
        tf.cond({condition}, lambda: {alike(x)}, lambda: {alike(x)})
        tf.cond({condition}, lambda: {x}, lambda: {alike(x)})
        tf.cond({condition}, lambda: {x}, lambda: {same})
        tf.switch_case({integer(0, 1, 2, 7, -1)},
            [lambda: {alike(x)}, lambda: {x}, lambda: {alike(x)}])
        """, keeps_shape=True),
    family("uneven branches", 1.2, ANY, """
        tf.cond({condition}, lambda: ({x}, {same}), lambda: ({same}, {x}))
        tf.cond({condition}, lambda: ({x}, {x}), lambda: ({alike(x)}, {c}))
        tf.cond({condition}, lambda: tf.reshape({anything(x)}, [-1]), lambda: tf.reshape({x}, [-1]))
        tf.cond({condition}, lambda: {(inner := anything(x))}, lambda: tf.zeros_like({inner}))
        tf.cond(tf.size({x}) > 0, lambda: tf.reshape({x}, [-1])[0], lambda: {scalar})
        tf.cond(tf.size({x}) % 2 < 1, lambda: tf.reshape({x}, [-1, 2]),
            lambda: tf.reshape({x}, [-1, 1]))
        """),
    family("loops", 2, ANY, """
        tf.while_loop(lambda i, a: i < {trips}, lambda i, a: (i + 1, {alike('a')}), (0, {x}))[1]
        tf.while_loop(lambda a, b: True, lambda a, b: ({alike('a')}, b), ({x}, {y}),
            maximum_iterations={trips})[0]
        """, keeps_shape=True),
    family("loops that move values", 1, ANY, """
        tf.while_loop(lambda i, a, b: i < {trips}, lambda i, a, b: (i + 1, b, a), (0, {x}, {same}))
        tf.while_loop(lambda i, a, b: i < {trips}, lambda i, a, b: (i + 1, {alike('b')}, a),
            (0, {x}, {same}))[1:]
        tf.while_loop(lambda i, a, b: i < {trips}, lambda i, a, b: (i + 1, {alike('a')}, b),
            (0, {x}, {y}))[1:]
        tf.while_loop(lambda i, a, b: i < {trips}, lambda i, a, b: (i + 1, (t := {alike('a')}), t),
            (0, {x}, {same}))[1:]
        tf.while_loop(lambda i, a, b, d: i < {trips}, lambda i, a, b, d: (i + 1, b, d, a),
            (0, {x}, {same}, {alike(x)}))[1:]
        tf.while_loop(lambda i, k, a: i < {trips}, lambda i, k, a: (i + 1, i, {same}),
            (0, -1, {x}))[1:]
        tf.while_loop(lambda i, a, b: i < {trips}, lambda i, a, b: (i + 1, {alike('a')}, a),
            (0, {x}, {x}))[{pick(1, 2)}]
        """),
    family("loops that resize", 1.2, ANY, """
        tf.while_loop(lambda i, a: i < {trips}, lambda i, a: (i + 1, tf.concat([a, {alike(x)}], 0)),
            (0, {x}[:{pick(0, 1, None)}]), (tf.TensorShape([]), tf.TensorShape({[None] * rank})))[1]
        tf.while_loop(lambda a, b: tf.shape(a)[0] > {pick(0, 1)}, lambda a, b: (a[1:], a),
            ({x}, {x}), (tf.TensorShape({[None] * rank}),) * 2)
        """, ranks=at_least(1)),
    family("loops that add", 1.2, NUMBERS, """
        tf.while_loop(lambda i, a, b: i < {trips}, lambda i, a, b: (i + 1, a + b, a),
            (0, {x}, {same}))[1:]
        tf.while_loop(lambda i, a: i < tf.shape({x})[0], lambda i, a: (i + 1, a + {x}[i]),
            (0, tf.zeros(tf.shape({x})[1:], {dtype})))[1]
        tf.scan(lambda a, row: {alike('a', dims[1:])} + row, {x}, reverse={flag})
        tf.scan(lambda s, row: (row + s[0] - s[1], s[0]), {x}, ({tensor(dims[1:])},) * 2)
        tf.fold{code('l', 'r')}(lambda a, row: a * {scalar} + row, {x}, {tensor(dims[1:])})
        """, ranks=at_least(1), rounding=Rounding.OPERANDS),
    family("lists", 1.2, ANY, """
        tf.map_fn(lambda row: {alike('row', dims[1:])}, {x})
        tf.map_fn(lambda row: {anything('row', dims[1:])}, {x})
        tf.map_fn(lambda rows: rows[::-1], ({x}, {same}))
        tf.vectorized_map(lambda row: {alike('row', dims[1:])}, {x})
        tf.while_loop(lambda i, t: i <= {trips}, lambda i, t: (i + 1, t.write(i, {alike(x)})),
            (0, tf.TensorArray({dtype}, 0, True)))[1].{code('stack', 'concat')}()
        tf.while_loop(lambda i, t: i < 3,
            lambda i, t: (i + 1, t.write(i + 1, (lambda a: {alike('a')})(t.read(i)))),
            (0, tf.TensorArray({dtype}, 4, clear_after_read=False).write(0, {x})))[1].stack()
        tf.TensorArray({dtype}, 2).write(1, {x}).write(0, {same}).stack()
        """, ranks=at_least(1)),
    family("reads of lists", 0.7, ANY, """
        tf.TensorArray({dtype}, tf.shape({x})[0]).unstack({x})
            .read({integer(0, 0, 1, 9)})
        tf.TensorArray({dtype}, tf.shape({x})[0], clear_after_read=False).unstack({x})
            .gather({integers([2], 0, 0, 1)})
        """, ranks=at_least(1), checks_indices=True),
    family("variables", 1.5, ANY, """
        tf.identity({state}.assign({x}))
        ({state}.read_value(), tf.identity({state}.assign({alike(x)})))
        ({state}.read_value(), {state}.assign({x}))[0]
        tf.cond({condition}, lambda: tf.identity({state}.assign({x})), {state}.read_value)
        """),
    family("accumulators", 1.5, NUMBERS, """
        tf.identity({state}.assign_{code('add', 'sub')}({x}))
        {x} * {variable([])}.assign_add(1)
        {x} + {variable(dims[-1:])}
        tf.identity({variable([])}.assign_add(tf.reduce_sum({x})))
        tf.identity({state}.assign({state} * {scalar} + {x}))
        tf.while_loop(lambda i, a: i < {trips},
            lambda i, a: (i + 1, a + {variable([])}.assign_add({scalar})), (0, {x}))[1]
        """, rounding=Rounding.OPERANDS),
]  # fmt: skip
