"""Finds the lookup tables that functions have captured, so that nobody need name their owner."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from ...ops import tables
from ..internals import owner_of

_Resource: Any = tf.saved_model.experimental.TrackableResource


def with_captured(known: Iterable[Any], functions: Iterable[Any]) -> list[Any]:
    """The objects to save: the `known` ones, and one for each table that is captured."""
    captured = (x for each in functions for x in each.captured_inputs)
    handles = {id(x): x for x in captured if x.dtype == tf.resource and hasattr(x, "numpy")}
    found = list(filter(None, map(_to_save, handles.values())))
    # A vocabulary table is no more than the static table inside it, and another may be unused.
    replaced = tf.lookup.StaticHashTable, tf.lookup.StaticVocabularyTable
    return [*found, *(each for each in known if not isinstance(each, replaced))]


def _to_save(handle: Any) -> Any:
    owner = owner_of(handle)
    if isinstance(owner, tf.lookup.StaticHashTable):
        return _Snapshot(handle, owner.key_dtype, owner.value_dtype)
    if owner is None:
        return next(_snapshots_of_orphan(handle), None)
    return owner if isinstance(owner, _Resource) else None


def _snapshots_of_orphan(handle: Any) -> Any:
    """A table outlives its Python object, as one does that is made inside a function.

    Only a lookup's error tells its types, and only an insertion's that it is static.
    """
    for key, value in itertools.product(tables.KEYS[::-1], tables.VALUES):
        nothing = {"table_handle": handle, "keys": tf.zeros([0], key)}
        try:
            tf.raw_ops.LookupTableInsertV2(**nothing, values=tf.zeros([0], value))
        except tf.errors.UnimplementedError:
            yield _Snapshot(handle, key, value)
        except tf.errors.OpError:
            continue


class _Snapshot(_Resource):  # type: ignore[misc]
    """A static table with the entries that it has now: its file may have changed, or be gone."""

    def __init__(self, handle: Any, key_dtype: Any, value_dtype: Any) -> None:
        super().__init__()
        self._handle, self._types = handle, (key_dtype, value_dtype)
        try:
            keys, values = tf.raw_ops.LookupTableExportV2(
                table_handle=handle, Tkeys=key_dtype, Tvalues=value_dtype
            )
        except (tf.errors.FailedPreconditionError, tf.errors.AbortedError):
            keys = values = None  # The function fills it.
        self._keys, self._values = keys, values

    @property
    def resource_handle(self) -> Any:
        return self._handle

    def _create_resource(self) -> Any:
        key, value = self._types
        return tf.raw_ops.HashTableV2(key_dtype=key, value_dtype=value, shared_name=f"t{id(self)}")

    def _initialize(self) -> None:
        if self._keys is not None:
            tf.raw_ops.LookupTableImportV2(
                table_handle=self._handle, keys=self._keys, values=self._values
            )
