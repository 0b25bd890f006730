"""The gradients of other recipes and of weights, and the elementwise gradient ops on their own."""

import numpy as np

from ..open_cases import is_inexact, not_finite_in_blend
from ..program import Rounding
from .table import FLOATS, family


def not_finite_slope(seen):
    """At a pole the chain rule forms 0 * inf, which TensorFlow's own graph optimizer may drop."""
    return not all(np.isfinite(each).all() for each in seen.results if is_inexact(each))


def filter_of_no_pixels(seen):
    """TensorFlow leaves the gradient of a filter uninitialized if the image is empty."""
    return not all(each.size for each in seen.operands)


def gradients(name, weight, lines, by="{x}", open_cases=(), **traits):
    """Each line is a function of `u`, which is differentiated at `by`.

    A tape needs a statement, so this uses `tf.gradients`, which emits the same ops. The function
    must keep the type, since the oracle would not see the rounding of a narrower one.
    """
    recipes = family(name, weight, ("float32", "float64"), lines, **traits)
    return [
        each._replace(
            template="tf.function(lambda u: tf.convert_to_tensor("
            f"tf.gradients(tf.sin(tf.convert_to_tensor({each.template}, u.dtype)), u)[0]), "
            f"autograph=False)({by})",
            rounding=Rounding.LARGEST,
            open_cases=(not_finite_in_blend, not_finite_slope, *open_cases),
        )
        for each in recipes
    ]


FAMILIES = [
    family("elementwise gradients", 0.4, FLOATS, """
        tf.raw_ops.{code('Relu', 'Relu6', 'Softplus', 'Softsign')}Grad(gradients={same},
            features={x})
        tf.raw_ops.LeakyReluGrad(gradients={same}, features={x}, alpha={pick(0.2, 0.0, 1.5)})
        tf.raw_ops.{code('Elu', 'Selu')}Grad(gradients={same}, outputs={x})
        tf.raw_ops.{code('Tanh', 'Sigmoid', 'Sqrt', 'Rsqrt', 'Reciprocal')}Grad(y={x}, dy={same})
        """, rounding=Rounding.OPERANDS, open_cases=(not_finite_in_blend,), keeps_shape=True),
    gradients("gradients of anything", 4, "{anything('u')}"),
    gradients("gradients of chains", 1, """
        (lambda w: {anything('w')})({alike('u')})
        u * {y} + {alike('u')}
        """),
    gradients("gradients of what broadcasts", 1, """
        {x} {code('+', '-', '*')} u
        tf.where({mask}, u, {x})
        """, by="{y}"),
    gradients("gradients of dense weights", 0.5, """
        tf.nn.relu({x} @ u)
        tf.nn.bias_add({x}, u[:, 0])
        tf.gather(u, {indices(dims[:1], fixed(-1))})
        """, by="{weights(fixed(-1), size)}", ranks=(2, 3, 4)),
    gradients("gradients of filters", 1.5, """
        tf.nn.conv2d({x}, u, {several(2, 1, 1, 2)}, {padding})
        tf.nn.depthwise_conv2d({x}, u, {pick([1, 1, 1, 1], [1, 2, 2, 1])}, {padding})
        tf.nn.conv2d_transpose({x}, tf.linalg.matrix_transpose(u),
            tf.concat([tf.shape({x})[:3] * [1, 2, 2], tf.shape(u)[3:]], 0), 2, 'SAME')
        """, by="{weights(size, size, fixed(-1), size)}", ranks=(4,),
        open_cases=(filter_of_no_pixels,)),
]  # fmt: skip
