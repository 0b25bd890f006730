"""Scatters as `convert` writes them, against TensorFlow on one thread.

python -m benchmarks.scatters

In float32 most of these are several builtins, so the native ops' figures say nothing of them.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tflite_ops import converter
from tflite_ops.bench import machine
from tflite_ops.bench.timing import Contender, Result, compare

from .native_ops import LARGE, SMALL, invoke, is_close, ratio_row, use_one_thread
from .rows import Row

_FUNCTIONS = {"update": tf.tensor_scatter_nd_update, "add": tf.tensor_scatter_nd_add}
# A model with `scatter_max` has native variables.
_METHODS = ("scatter_update", "scatter_add", "scatter_max")


class Case(NamedTuple):
    name: str
    shape: tuple[int, ...]
    depth: int
    updates: int

    def inputs(self) -> dict[str, Any]:
        random = np.random.default_rng(0)
        bounds, row = self.shape[: self.depth], self.shape[self.depth :]
        return {
            "tensor": random.random(self.shape, np.float32),
            "indices": random.integers(0, bounds, (self.updates, self.depth), np.int32),
            "updates": random.random((self.updates, *row), np.float32),
        }


def _cases(size: int) -> list[Case]:
    return [
        Case("10 values", (size,), 1, 10),
        Case("values", (size,), 1, size),
        Case("rows", (size // 16, 16), 1, size // 64),
        Case("points", (size // 100, 100), 2, size // 4),
    ]


def _converted(function: Any, inputs: dict[str, Any], *, is_dynamic: bool = False) -> Contender:
    specs = [
        tf.TensorSpec([None if is_dynamic else len(x), *x.shape[1:]], x.dtype, name)
        for name, x in inputs.items()
    ]
    content = converter.convert(tf.function(function, specs, autograph=False), check=False)
    return invoke("invoke", content, inputs)


def _into_tensor(label: str, function: Any, case: Case, *, is_dynamic: bool) -> Result:
    inputs = case.inputs()
    ours = _converted(lambda x, i, u: {"y": function(x, i, u)}, inputs, is_dynamic=is_dynamic)
    eager = Contender("TensorFlow", partial(function, *map(tf.constant, inputs.values())))
    return compare(label, [ours], [eager], partial(is_close, eager.result()))


def _into_variable(label: str, method: str, case: Case) -> Result:
    """The check reads the whole variable through a second model, since a read would be timed."""
    start, indices, updates = case.inputs().values()
    inputs = {"rows": indices[:, 0], "updates": updates}
    variable = tf.Variable(start)

    def step(rows: Any, updates: Any) -> Any:
        getattr(variable, method)(tf.IndexedSlices(updates, rows))
        return {"count": tf.size(rows)}

    def step_and_read(rows: Any, updates: Any) -> Any:
        step(rows, updates)
        return {"y": variable.read_value()}

    ours, reading = _converted(step, inputs), _converted(step_and_read, inputs)
    slices = tf.IndexedSlices(tf.constant(updates), tf.constant(inputs["rows"]))
    eager = Contender("TensorFlow", partial(getattr(variable, method), slices))
    eager.call()
    eager.call()  # Ours has also run once by now.
    if not is_close(variable.numpy(), reading.result()):
        raise RuntimeError(f"{label}: the result is wrong")
    return compare(label, [ours], [eager], lambda _: True)


def _tensors(size: int, *, is_dynamic: bool) -> Iterator[Result]:
    for name, function in _FUNCTIONS.items():
        for case in _cases(size):
            yield _into_tensor(
                f"{name} {case.name}, {size:,}", function, case, is_dynamic=is_dynamic
            )


def _variables(size: int) -> Iterator[Result]:
    for method in _METHODS:
        for case in _cases(size):
            if case.depth == 1:
                yield _into_variable(f"{method} {case.name}, {size:,}", method, case)


_GROUPS = {
    "fixed shapes": partial(_tensors, is_dynamic=False),
    "dynamic shapes": partial(_tensors, is_dynamic=True),
    "variables": _variables,
}


def measure() -> list[Row]:
    use_one_thread()
    return [
        ratio_row(f"Converted scatters against TensorFlow: {name}", [*of(SMALL)], [*of(LARGE)])
        for name, of in _GROUPS.items()
    ]


def main() -> None:
    machine.confine(1)
    for row in measure():
        print(f"{row.title}\n  {row.measured}")
        for each in row.results:
            print(f"  {each.label:36}{each.speedup:8.2f}x{each.seconds * 1e6:9.1f} µs")


if __name__ == "__main__":
    main()
