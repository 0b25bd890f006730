"""Measures the compiled kernels against independent references: `python -m tflite_ops.accuracy`."""
