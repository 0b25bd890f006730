"""Random numbers from a seed. Their parameters are exact, so that no rounding flips a choice."""

from ..program import Rounding
from .table import ANY, FLOATS, at_least, family

FAMILIES = [
    family("uniform numbers", 0.6, FLOATS, """
        tf.random.stateless_uniform(tf.shape({x}), {integers([2], 0, 1, -7)}, dtype={x}.dtype)
        tf.random.stateless_uniform(tf.shape({x}), {integers([2], 0, 3)}, -2, 5, tf.int32)
        tf.random.stateless_poisson(tf.shape({x}), {integers([2], 0, 3)}, {pick(0.5, 30.0)})
        tf.random.stateless_binomial(tf.shape({x}), {integers([2], 0, 3)}, 40.0, {pick(0.1, 0.7)})
        """),
    family("normal numbers", 0.6, FLOATS, """
        tf.random.stateless_normal(tf.shape({x}), {integers([2], 0, 1, -7)}, dtype={x}.dtype)
        tf.random.stateless_truncated_normal(tf.shape({x}), {integers([2], 0, 3)}, dtype={x}.dtype)
        tf.random.stateless_gamma(tf.shape({x}), {integers([2], 0, 3)}, {pick(0.5, 1.0, 4.0)})
        tf.nn.experimental.stateless_dropout({x}, 0.25, {integers([2], 0, 3)})
        """, rounding=Rounding.RESULT),
    family("shuffles", 0.6, ANY, """
        tf.random.experimental.stateless_shuffle({x}, {integers([2], 0, 1, -7)})
        """, ranks=at_least(1), keeps_shape=True),
]  # fmt: skip
