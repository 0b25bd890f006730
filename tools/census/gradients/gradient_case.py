"""Makes a case a function from the gradients of its results to those of its inputs and weights."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import tensorflow as tf

from ..case import Case
from ..walk import Entry


class NoGradient(Exception):
    """TensorFlow gives none in a tf.function with a dynamic batch."""


def _is_inexact(tensor: Any) -> bool:
    return bool(tensor.dtype.is_floating or tensor.dtype.is_complex)


class GradientCase(Case):
    """`calls` also have a random gradient for each result that is not an integer."""

    def __init__(self, entry: Entry) -> None:
        super().__init__(entry)
        self._input_specs = super()._specs()
        for number, call in enumerate(self.calls):
            random = np.random.default_rng(number)
            given = list(map(tf.constant, call.values()))
            for name, y in self._forwards(given).items():
                real, imaginary = random.uniform(-1, 1, (2, *y.shape))
                if _is_inexact(y):
                    values = real + 1j * imaginary if y.dtype.is_complex else real
                    call[f"d_{name}"] = np.asarray(values, y.dtype.as_numpy_dtype)
        if len(self.calls[0]) == len(self._inputs):
            raise NoGradient("no result is a float")

    def _forwards(self, given: list[Any]) -> Any:
        if not self._needs_graph:
            return self._apply(self._reference, *given)
        return tf.function(functools.partial(self._apply, self._tree), autograph=False)(*given)

    def _specs(self) -> list[Any]:
        def spec(name: str) -> Any:
            first, second = (call[name] for call in self.calls)
            sizes = zip(first.shape, second.shape, strict=True)
            return tf.TensorSpec([m if m == n else None for m, n in sizes], first.dtype, name)

        return [*self._input_specs, *map(spec, list(self.calls[0])[len(self._inputs) :])]

    def _apply(self, tree: Any, *tensors: Any) -> dict[str, Any]:
        """The gradients, if it is given those of the results."""
        given, upstream = tensors[: len(self._inputs)], tensors[len(self._inputs) :]
        if not upstream:
            return super()._apply(tree, *given)
        sources = list(filter(_is_inexact, given))
        plain = self._scope["weights"]

        def watched(*shape: int) -> Any:
            sources.append(tf.constant(plain(*shape)))
            tape.watch(sources[-1])
            return sources[-1]

        self._scope["weights"] = watched
        try:
            with tf.GradientTape() as tape:
                tape.watch(sources)
                results = list(filter(_is_inexact, super()._apply(tree, *given).values()))
        finally:
            self._scope["weights"] = plain
        layer = getattr(self._owner, "made", None)
        sources += [each.value for each in getattr(layer, "trainable_weights", ())]
        found = enumerate(tape.gradient(results, sources, list(upstream)) if sources else ())
        gradients = {f"gradient_{k}": tf.convert_to_tensor(x) for k, x in found if x is not None}
        if not gradients:
            raise NoGradient("no result depends smoothly on a float")
        return gradients

    @property
    def traced(self) -> Any:
        return self._traced

    @functools.cached_property
    def expected(self) -> list[list[dict[str, Any]]]:
        # Eager TensorFlow takes other paths, and gives None for some gradients that are zeros here.
        self._needs_graph = self._reference is self._tree
        return super().expected
