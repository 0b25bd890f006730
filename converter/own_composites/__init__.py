"""Puts the user's `@tflite_ops.composite` functions in the place of their ops."""
