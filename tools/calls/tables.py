"""A call of a table op, as a short program: make a table, run the op, and look at the result."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tflite_ops.ops import op_defs, tables
from tflite_ops.ops.drawing import Arguments, Draw
from tflite_ops.ops.record import Record

from .call import Call, Refused, VariableOf, cast, type_name

Result = tuple[str, int]
"""A type and a rank."""
Apply = Callable[[str, Sequence[Any], Arguments, Sequence[Result]], Sequence[Any]]
"""Runs an op on handles and arrays, with attributes, or adds it to a model."""

_HANDLE: list[Result] = [("resource", 0)]
_numbers = itertools.count()


@dataclass(frozen=True)
class TableOf(VariableOf):
    """A table, by the values that were inserted for `keys`. As a result, by what it finds."""

    keys: Any = None


@dataclass(frozen=True)
class TableCall(Call):
    @classmethod
    def drawn(cls, op: Record, draw: Draw, arguments: Arguments) -> Call:
        given = draw.attributes | arguments
        inputs: list[Any] = []
        for each in op.definition.inputs:
            value = given.pop(each.name)
            if each.type == "resource":
                keys, values, key_type, value_type = value
                inputs.append(TableOf(cast(values, value_type), cast(keys, key_type)))
            else:
                inputs.append(cast(value, draw.types[each.type]))
        return cls(op, inputs, given, dict(draw.types))

    def program(self, apply: Apply) -> Sequence[Any]:
        name = self.op.custom_name
        if name in tables.MAKERS:
            table = self._some_entries()
            (handle,) = apply(name, self.inputs, self.attributes | dict(self.types), _HANDLE)
            fill = tables.IMPORT if name == tables.STATIC else tables.INSERT
            apply(fill, [handle, table.keys[1:], table.rows[1:]], {}, [])
            return _find(apply, handle, table.keys, table.rows)
        table, *others = self.inputs
        row = list(table.rows.shape[1:])
        key_type, value_type = type_name(table.keys), type_name(table.rows)
        facts: Arguments = {"key_dtype": key_type, "value_dtype": value_type}
        facts |= {"value_shape": row} if row else {}
        (handle,) = apply(tables.OF_VECTORS if row else tables.OF_SCALARS, [], facts, _HANDLE)
        apply(tables.INSERT, [handle, table.keys, table.rows], {}, [])
        results: list[Result] = {
            tables.FIND: [(value_type, len(row) + sum(x.ndim for x in others[:1]))],
            tables.SIZE: [("int64", 0)],
            tables.EXPORT: [(key_type, 1), (value_type, table.rows.ndim)],
        }.get(name, [])
        return apply(name, [handle, *others], {}, results) or _find(
            apply, handle, np.concatenate([table.keys, others[0].ravel()]), table.rows
        )

    def _some_entries(self) -> TableOf:
        draw = Draw(0, self.types, {}, "value_dtype")
        rows = cast(draw.values([9, *self.attributes.get("value_shape", [])]), draw["value_dtype"])
        shape = self.inputs[0].shape if self.inputs else ()
        numbers = np.arange(9 * math.prod(shape))
        keys = numbers.astype(bytes) if draw["key_dtype"] == "string" else numbers
        return TableOf(rows, cast(keys, draw["key_dtype"]).reshape(9, *shape))

    def in_tensorflow(self) -> Callable[[], Any]:
        return partial(self.program, _in_tensorflow)

    def expected(self) -> list[Any]:
        try:
            results = self.in_tensorflow()()
        except (tf.errors.OpError, ValueError) as error:
            raise Refused(str(error).strip()[:400]) from None
        arrays = [cast(each.numpy(), each.dtype.name) for each in results]
        shows_table = self.op.custom_name in (*tables.MAKERS, *tables.WRITERS)
        return [*map(TableOf, arrays)] if shows_table else arrays

    def blank_results(self) -> list[Any]:
        return []


def _find(apply: Apply, handle: Any, keys: Any, rows: Any) -> Sequence[Any]:
    dtype = type_name(rows)
    default = cast(np.full(rows.shape[1:], b"none" if dtype == "string" else 0), dtype)
    return apply(tables.FIND, [handle, keys, default], {}, [(dtype, rows.ndim)])


def _in_tensorflow(
    name: str, inputs: Sequence[Any], attributes: Arguments, results: Sequence[Result]
) -> Sequence[Any]:
    definition = op_defs.find(name)
    assert definition
    given = {
        each.name: x if tf.is_tensor(x) else tf.constant(x, type_name(x), x.shape)
        for each, x in zip(definition.inputs, inputs, strict=True)
    }
    given |= {key: x for key, x in attributes.items() if not (inputs and key == "key_dtype")}
    if name in tables.MAKERS:
        given["shared_name"] = f"drawn_{next(_numbers)}"  # TensorFlow keeps a table by its name.
    if name == tables.EXPORT:
        given |= {"Tkeys": results[0][0], "Tvalues": results[1][0]}
    return [*tf.nest.flatten(getattr(tf.raw_ops, name)(**given))][: len(results)]
