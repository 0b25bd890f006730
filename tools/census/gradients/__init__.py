"""The census of gradients: each case that is right forwards, under a `tf.GradientTape`."""

from .command import main

__all__ = ["main"]
