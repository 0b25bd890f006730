"""What a SavedModel runs once after its variables are restored, mostly to fill lookup tables."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tensorflow.core.protobuf.meta_graph_pb2 import AssetFileDef

from ...ops import tables

_SIGNATURE = "__saved_model_init_op"
MAIN_OP = "saved_model_main_op"
_OLD_COLLECTIONS = (MAIN_OP, "legacy_init_op")
_OLD_ASSETS = "saved_model_assets"


def node_names(meta_graph: Any) -> list[str]:
    if current := meta_graph.signature_def.get(_SIGNATURE):
        return [each.name for each in current.outputs.values()]
    old = filter(None, map(meta_graph.collection_def.get, _OLD_COLLECTIONS))
    return [name for each in old for name in each.node_list.value]


def assets(meta_graph: Any, folder: Path) -> dict[str, str]:
    """The path to feed to each tensor that names an asset file of the SavedModel in `folder`."""
    old = meta_graph.collection_def.get(_OLD_ASSETS)
    packed = old.any_list.value if old else ()
    listed = meta_graph.asset_file_def or [AssetFileDef.FromString(each.value) for each in packed]
    return {each.tensor_info.name: str(folder / "assets" / each.filename) for each in listed}


def keep(meta_graph: Any, is_wanted: Callable[[str], bool]) -> None:
    """Leaves the steps that are wanted, by the name of their last node."""
    nodes = {node.name: node for node in meta_graph.graph_def.node}

    def has_work(reference: str) -> bool:
        node = nodes[reference.lstrip("^").partition(":")[0]]
        if node.op != "NoOp":
            return is_wanted(node.name)
        node.input[:] = list(filter(has_work, node.input))
        return bool(node.input)

    if not list(filter(has_work, node_names(meta_graph))):
        meta_graph.signature_def.pop(_SIGNATURE, None)
        meta_graph.ClearField("asset_file_def")
        for name in (*_OLD_COLLECTIONS, _OLD_ASSETS):
            meta_graph.collection_def.pop(name, None)


def fills_table(node: Any) -> bool:
    return bool(node.op == tables.IMPORT or node.op.startswith("InitializeTable"))
