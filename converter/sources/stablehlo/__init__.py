"""Writes JAX's part of a graph in TensorFlow ops, so that it gets the same repairs.

jax2tf leaves one XlaCallModule node, which holds a StableHLO program. The stock converter takes
its functions apart, and keeps its scatters and sorts as ops that no runtime has.
"""

from .splicing import replace_modules

__all__ = ["replace_modules"]
