"""Lookup tables, which are made where they are used."""

from .table import family

FAMILIES = [
    family("lookup tables", 0.4, ("int32", "int64"), """
        tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(
            [0, 1, 3, -2], [5.5, -1.0, 0.0, 2.0], {x}.dtype), {pick(-1.0, 0.0)}).lookup({x})
        tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(
            [2, 1, -1], [1, 0, 7], {x}.dtype, {x}.dtype), {pick(-1, 3)}).lookup({x})
        """),
]  # fmt: skip
