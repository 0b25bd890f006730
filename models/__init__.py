"""Example models. Each module has `build()`, a source for `convert`, and `example_inputs()`."""
