"""Lookup tables, static and mutable.

They are timed in whole models, since one op alone has no table to work on.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from .drawing import Arguments, Draw
from .native import native

KEYS = ("int32", "int64", "string")
VALUES = ("bool", "int32", "int64", "float32", "float64", "string")

STATIC, DENSE = "HashTableV2", "MutableDenseHashTableV2"
OF_SCALARS, OF_VECTORS = "MutableHashTableV2", "MutableHashTableOfTensorsV2"
MAKERS = (STATIC, OF_SCALARS, OF_VECTORS, DENSE)
FIND, SIZE, EXPORT = "LookupTableFindV2", "LookupTableSizeV2", "LookupTableExportV2"
IMPORT, INSERT, REMOVE = "LookupTableImportV2", "LookupTableInsertV2", "LookupTableRemoveV2"
WRITERS = (IMPORT, INSERT, REMOVE)

_table = partial(native, source="tables/tables.cc")
# The stock converter drops `value_shape`, and has builtins of its own for some tables.
_maker = partial(_table, whole=True, types={"key_dtype": KEYS, "value_dtype": VALUES})
_keyed = partial(_table, types={"Tin": KEYS, "Tout": VALUES})


def _pair_types(d: Draw, key: str, value: str) -> None:
    """TensorFlow has each of our types, but not in every pair."""
    keys, values = d.types.get(key) or d.one_of(*KEYS), d.types.get(value) or "float32"
    d.types |= {key: {"bool": "string", "int64": "int64", "string": "int64"}.get(values, keys)}
    d.types |= {value: values}


def _new_table(d: Draw) -> Arguments:
    _pair_types(d, "key_dtype", "value_dtype")
    return {"container": d.one_of("", "a"), "shared_name": f"t{d.between(0, 10**9)}"}


@_maker(STATIC, "a table that is filled once")
@_maker(OF_SCALARS, "a table that can change")
def _of_scalars(d: Draw) -> Arguments:
    return _new_table(d)


@_maker(OF_VECTORS, "such a table whose values are vectors")
def _of_vectors(d: Draw) -> Arguments:
    return _new_table(d) | {"value_shape": [d.between(1, 4)]}


@_maker(
    DENSE,
    "such a table that sets two keys aside, and whose keys may be vectors",
    types={"key_dtype": KEYS, "value_dtype": VALUES[:-1]},
    ranks={"empty_key": (0, 1), "deleted_key": (0, 1)},
)
def _dense(d: Draw) -> Arguments:
    table, shape = _new_table(d), d.one_of([], [1], [3])
    aside = (b"empty", b"deleted") if d["key_dtype"] == "string" else (-1, -2)
    empty, deleted = (d.np.full(shape, each, object) for each in aside)
    return table | {
        "empty_key": empty if d["key_dtype"] == "string" else empty.tolist(),
        "deleted_key": deleted if d["key_dtype"] == "string" else deleted.tolist(),
        "value_shape": d.one_of([], [d.between(1, 4)]),
        "initial_num_buckets": d.one_of(4, 16),
        "max_load_factor": d.one_of(0.5, 0.75),
    }


def _on_table(d: Draw, key: str = "Tin", value: str = "Tout") -> tuple[Arguments, list[int]]:
    """A table, as the keys and values that were inserted into it, and the shape of a value."""
    _pair_types(d, key, value)
    count, row = d.one_of(0, 3, 20, 200), d.one_of([], [], [1], [3])
    contents = d.values([count], of=key), d.values([count, *row], of=value)
    return {"table_handle": (*contents, d[key], d[value])}, row


@_keyed(FIND, "the values of keys, or a default", whole=True)
def _find(d: Draw) -> Arguments:
    (table, row), shape = _on_table(d), d.shape(0, 3)
    defaults = d.values(d.one_of(row, [*shape, *row]), of="Tout")
    return table | {"keys": d.values(shape, of="Tin"), "default_value": defaults}


@_keyed(INSERT, "adds or replaces entries")
@_keyed(IMPORT, "replaces all the entries")
def _write(d: Draw) -> Arguments:
    (table, row), shape = _on_table(d), d.shape(1, 2)
    return table | {"keys": d.values(shape, of="Tin"), "values": d.values(shape + row, of="Tout")}


@_table(REMOVE, "removes keys", types={"Tin": KEYS})
def _remove(d: Draw) -> Arguments:
    return _on_table(d)[0] | {"keys": d.values(d.shape(0, 2), of="Tin")}


@_table(SIZE, "the number of entries")
def _size(d: Draw) -> Arguments:
    return _on_table(d)[0]


def _in_order_of(ours: list[Any], theirs: list[Any]) -> list[Any]:
    order = ours[0].argsort()[theirs[0].argsort().argsort()]
    return [each[order] for each in ours]


@_table(
    EXPORT,
    "all the keys and values, in an order of its own",
    types={"Tkeys": KEYS, "Tvalues": VALUES},
    whole=True,
    aligned=_in_order_of,
)
def _export(d: Draw) -> Arguments:
    return _on_table(d, "Tkeys", "Tvalues")[0]
