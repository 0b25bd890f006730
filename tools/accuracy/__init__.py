"""Measures the compiled kernels against independent references: `python -m tools.accuracy`."""
