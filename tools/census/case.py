"""Makes an entry's text a TensorFlow function, with its inputs and TensorFlow's answers."""

from __future__ import annotations

import ast
import functools
import inspect
import tempfile
import types
import zlib
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from . import inputs, tables
from .walk import Entry, function_named

_RANDOM_DRAWS = 300


def _weights(*shape: int) -> Any:
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def _sparse(dense: Any) -> Any:
    """Its positive elements."""
    where = tf.where(dense > 0)
    return tf.SparseTensor(where, tf.gather_nd(dense, where), tf.shape(dense, tf.int64))


def _after(effect: Any, result: Any) -> Any:
    with tf.control_dependencies([effect] if isinstance(effect, tf.Operation) else []):
        return tf.identity(result)


def _text_file(text: str) -> str:
    path = Path(_scratch().name) / f"{zlib.crc32(text.encode())}.txt"
    path.write_text(text, encoding="utf-8")
    return str(path)


_scratch = functools.cache(tempfile.TemporaryDirectory)


def _remembering(table: Any, keys: Any, values: Any) -> Any:
    """It leaves a mutable table empty."""
    table.insert(keys[1:], values[1:])
    found = table.lookup(keys), table.size()
    table.remove(keys)
    return found


_HELPERS = {
    "tf": tf,
    "ops": keras.ops,
    "layers": keras.layers,
    "weights": _weights,
    "sparse": _sparse,
    "ragged": tf.RaggedTensor.from_tensor,
    "after": _after,
    "text_file": _text_file,
    "remembering": lambda table: types.MethodType(_remembering, table),
}


def stock_converter_of(traced: Any, owner: Any) -> Any:
    # The stock converter freezes only the variables that it finds, and misses Keras's.
    owner.captured = list(traced.variables)
    return tf.lite.TFLiteConverter.from_concrete_functions([traced], owner)


class Case:
    def __init__(self, entry: Entry) -> None:
        keras.utils.set_random_seed(0)
        tf.random.set_seed(None)
        self._draws = _RANDOM_DRAWS if entry.is_random else 1
        self._needs_graph = entry.is_random or entry.text.startswith(tables.IN_A_GRAPH)
        text = entry.text.removeprefix(tables.RANDOM).removeprefix(tables.IN_A_GRAPH)
        text, _, reference = text.partition(tables.EQUALS)
        tree: Any = ast.parse(text, mode="eval")
        self._scope = {**_HELPERS, "f": function_named(entry.name)}
        self._owner = tf.Module()
        if inspect.isclass(self._scope["f"]):
            # A layer or a table is made once. A layer is called as for inference.
            made = self._evaluate(ast.Expression(tree.body.func), {})
            self._owner.made = getattr(made, "__self__", made)
            is_layer = isinstance(made, keras.Layer)
            self._scope["f"] = functools.partial(made, training=False) if is_layer else made
            tree.body.func = ast.copy_location(ast.Name("f", ast.Load()), tree.body)
        self._tree, self._reference = tree, reference or tree
        named = {each.id for each in ast.walk(tree) if isinstance(each, ast.Name)}
        self._inputs = sorted(named & inputs.INPUTS.keys() | ({"x"} if "n" in named else set()))
        self.calls = [
            {name: inputs.draw(name, batch) for name in self._inputs} for batch in inputs.BATCHES
        ]

    def _evaluate(self, tree: Any, values: dict[str, Any]) -> Any:
        return eval(compile(tree, "<case>", "eval"), self._scope | values)

    def _apply(self, tree: Any, *tensors: Any) -> dict[str, Any]:
        values = dict(zip(self._inputs, tensors, strict=True))
        if "x" in values:
            values["n"] = tf.shape(values["x"])[0]
        results = tf.nest.flatten(self._evaluate(tree, values), expand_composites=True)
        tensors = tuple(tf.convert_to_tensor(each) for each in results if each is not None)
        return {f"output_{position}": each for position, each in enumerate(tensors)}

    def _specs(self) -> list[Any]:
        return [
            tf.TensorSpec(
                x.shape if name in inputs.STATIC else [None, *x.shape[1:]],
                tf.as_dtype(x.dtype),
                name,
            )
            for name, x in self.calls[0].items()
        ]

    @functools.cached_property
    def _traced(self) -> Any:
        function = tf.function(lambda *given: self._apply(self._tree, *given), autograph=False)
        return function.get_concrete_function(*self._specs())

    def stock_converter(self) -> Any:
        return stock_converter_of(self._traced, self._owner)

    @functools.cached_property
    def expected(self) -> list[list[dict[str, Any]]]:
        """For each call and each draw, the outputs by name."""
        eager = functools.partial(self._apply, self._reference)
        function = self._traced if self._needs_graph else eager

        def answer(tensors: list[Any]) -> dict[str, Any]:
            return {
                name: np.asarray(y.numpy(), y.dtype.as_numpy_dtype)
                for name, y in function(*tensors).items()
            }

        given = [list(map(tf.constant, call.values())) for call in self.calls]
        return [[answer(tensors) for _ in range(self._draws)] for tensors in given]
