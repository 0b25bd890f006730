"""Reads what a SavedModel's lookup tables hold once it is loaded.

TensorFlow itself fills them, so constants, asset files, datasets and checkpoints are all alike.
The stock converter then sees neither the entries nor the initializers.
"""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ...model_file import constant
from ...ops import tables
from ..errors import ConversionError, cause_of
from ..passes.tables import Entries
from ..sources import initializers
from ..sources.saved_model import ScratchModel
from . import constants, graphs
from .graphs import attribute


def take_out(model: ScratchModel) -> dict[str, Entries]:
    """By the tables' new shared names. One that starts with no entries is left out."""
    graph = model.meta_graph.graph_def
    in_main = [node for node in graph.node if node.op in tables.MAKERS]
    needed = model.nodes()
    used = defaultdict(list)
    for node in needed:
        if node.op in tables.MAKERS:
            used[_identity(node)].append(node)
    stored = {_identity(node): node for node in in_main if _identity(node) in used}
    held = dict(zip(stored, _read(model, list(stored.values())), strict=True))
    is_filled_later = any(map(initializers.fills_table, needed))
    contents = {}
    for number, (identity, nodes) in enumerate(used.items()):
        entries = held.get(identity)
        if entries is None and nodes[0].op == tables.STATIC and not is_filled_later:
            raise ConversionError(
                f"nothing fills the lookup table {nodes[0].name!r}; adapt its layer or give it a "
                "vocabulary, and in TensorFlow 1 save with main_op=tf.tables_initializer()"
            )
        # Interpreters that share a CPU context share names too, so a name follows the entries.
        checksum = (
            zlib.crc32(entries[1].data or b"", zlib.crc32(entries[0].data or b"")) if entries else 0
        )
        name = f"table_{number}_{checksum:08x}"
        for node in nodes:
            node.attr["container"].s, node.attr["shared_name"].s = b"", name.encode()
        if entries:
            contents[name] = entries
    if in_main:
        _drop_initializers(model, {node.name for node in in_main})
    return contents


def _identity(node: Any) -> tuple[bytes, bytes]:
    return attribute(node, "container").s, attribute(node, "shared_name").s or node.name.encode()


def _drop_initializers(model: ScratchModel, table_names: set[str]) -> None:
    main = graphs.Body(model.meta_graph.graph_def.node, is_function=False)
    needed = main.leading_to(model.output_references)
    variables = {name for name in needed if main.nodes[name].op in constants.VARIABLES}

    def is_wanted(last: str) -> bool:
        step = main.leading_to([last])
        return step.isdisjoint(table_names) and not step.isdisjoint(variables)

    initializers.keep(model.meta_graph, is_wanted)


def _read(model: ScratchModel, nodes: Sequence[Any]) -> list[Entries | None]:
    if not nodes:
        return []
    stored = model.stored_meta_graph()
    filling = initializers.node_names(stored)
    names = [*filling, *(node.name for node in nodes)]
    with constants.restored_session(stored, model.folder, names) as session:
        present = {op.name for op in session.graph.get_operations()}
        assets = initializers.assets(stored, model.folder).items()
        try:
            session.run(filling, {x: path for x, path in assets if x.partition(":")[0] in present})
        except tf.errors.OpError as error:
            cause = cause_of(error).replace(f"{model.folder}/", "")
            raise ConversionError(f"TensorFlow cannot fill a lookup table: {cause}") from error
        return [_export(session, session.graph.get_operation_by_name(x.name)) for x in nodes]


def _export(session: Any, table: Any) -> Entries | None:
    key_type, value_type = table.get_attr("key_dtype"), table.get_attr("value_dtype")
    if key_type.name not in tables.KEYS or value_type.name not in tables.VALUES:
        raise ConversionError(
            f"the lookup table {table.name!r} is from {key_type.name} to {value_type.name}; its "
            f"keys may be {', '.join(tables.KEYS)}, and its values {', '.join(tables.VALUES)}"
        )
    export = tf.raw_ops.LookupTableExportV2(
        table_handle=table.outputs[0], Tkeys=key_type, Tvalues=value_type
    )
    try:
        (keys, values), set_aside = session.run([export, list(table.inputs)])
    except (tf.errors.FailedPreconditionError, tf.errors.AbortedError):
        return None
    # A dense table gives its free buckets too.
    for each in set_aside:
        is_taken = (keys != np.array(each, keys.dtype).ravel()).any(axis=1)
        keys, values = keys[is_taken], values[is_taken]
    # TensorFlow's order differs from one process to the next, and the file should not.
    listed = keys.tolist()
    order = sorted(range(len(listed)), key=listed.__getitem__)
    if not order and table.type != tables.STATIC:
        return None
    return constant(keys[order], name=f"{table.name}/keys"), constant(
        values[order], name=f"{table.name}/values"
    )
