"""A private copy of a SavedModel, which the converter is free to edit."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from google.protobuf import message, text_format
from tensorflow.core.framework.graph_debug_info_pb2 import GraphDebugInfo

from ..errors import ConversionError
from ..graph import graphs
from ..internals import SavedModel
from . import table_makers, variables
from .declarations import DEFAULT_SIGNATURE
from .origins import Node

FILE_NAMES = ("saved_model.pb", "saved_model.pbtxt")
FOLDERS = ("variables", "assets", "debug")
UNREADABLE = "cannot read the SavedModel's variables/ folder"
Transfer = Callable[[Path, Path], object]


class ScratchModel:
    """One graph of the SavedModel in `folder`, with the signatures to convert."""

    def __init__(
        self,
        folder: Path,
        tags: Sequence[str] | None = None,
        signature_keys: Sequence[str] | None = None,
    ) -> None:
        self.folder = folder
        self._tags = tags
        self.meta_graph = self.stored_meta_graph()
        self.tags = list(self.meta_graph.meta_info_def.tags)
        self.signature_keys = list(signature_keys or _signature_keys(self.meta_graph))
        if not self.signature_keys:
            raise ConversionError(
                "the SavedModel has no signature; save it with "
                "tf.saved_model.save(..., signatures=...), or convert one of its functions"
            )
        for key, signature in self.signatures.items():
            if signature is None:
                found = _signature_keys(self.meta_graph)
                raise ConversionError(f"the SavedModel has no signature {key!r}, only {found}")
            _check_signature(key, signature, self.meta_graph.graph_def)
        main, _ = _needed(self.meta_graph, self.output_references)
        variables.check_restored(self.meta_graph, main)

    def stored_meta_graph(self) -> Any:
        """Without the edits that are not yet written."""
        meta_graph = self._tagged_meta_graph()
        variables.restore_originals(meta_graph)
        _run_every_save(meta_graph)
        table_makers.make_plain(meta_graph.graph_def)
        return meta_graph

    def _tagged_meta_graph(self) -> Any:
        meta_graphs = _read(self.folder).meta_graphs
        if len(meta_graphs) == 1:
            return meta_graphs[0]
        wanted = set(self._tags or ["serve"])
        for each in meta_graphs:
            if set(each.meta_info_def.tags) == wanted:
                return each
        found = [sorted(each.meta_info_def.tags) for each in meta_graphs]
        raise ConversionError(
            f"the SavedModel has no graph tagged {sorted(wanted)}, only {found}; choose one with "
            "tf.lite.TFLiteConverter.from_saved_model(..., tags=...) and convert that"
        )

    @property
    def signatures(self) -> dict[str, Any]:
        return {key: self.meta_graph.signature_def.get(key) for key in self.signature_keys}

    @property
    def input_nodes(self) -> list[str]:
        inputs = (info for each in self.signatures.values() for info in each.inputs.values())
        return [info.name.partition(":")[0] for info in inputs]

    @property
    def output_references(self) -> list[str]:
        return [info.name for each in self.signatures.values() for info in each.outputs.values()]

    def nodes(self) -> list[Any]:
        """All that the signatures need, in the main graph and in functions."""
        return [node for nodes in self.bodies().values() for node in nodes]

    def bodies(self) -> dict[str, Sequence[Any]]:
        """Those nodes by function, and under "" the main graph's."""
        main, functions = _needed(self.meta_graph, self.output_references)
        return {"": main, **{name: each.node_def for name, each in functions.items()}}

    def named_nodes(self) -> list[Node]:
        """As `nodes`, but they stay as they are when the graph is edited."""
        found = []
        for function, nodes in self.bodies().items():
            # A function returns each result through an Identity.
            returned = {x.input[0].partition(":")[0] for x in nodes if x.op == "Identity"}
            found += [Node(x.op, x.name, function, x.name in returned) for x in nodes]
        return found

    def write(self) -> None:
        # The Python objects refer to functions that may be gone, and the converter ignores them.
        self.meta_graph.ClearField("object_graph_def")
        saved = SavedModel(saved_model_schema_version=1, meta_graphs=[self.meta_graph])
        (self.folder / FILE_NAMES[0]).write_bytes(saved.SerializeToString())


def _run_every_save(meta_graph: Any) -> None:
    """A tf.function silently drops a SaveV2 that has no control dependency, unlike a Save."""
    for function in meta_graph.graph_def.library.function:
        for node in function.node_def:
            if node.op == "SaveV2" and node.name not in function.control_ret.values():
                function.signature.control_output.append(node.name)
                function.control_ret[node.name] = node.name


def debug_infos(folder: Path) -> Callable[[], dict[str, Any]]:
    """For `Origins`. A SavedModel has stack traces only if it was saved with save_debug_info."""
    file = folder / "debug" / "saved_model_debug_info.pb"
    content = file.read_bytes() if file.is_file() else b""

    def parsed() -> dict[str, Any]:
        try:
            return {"": GraphDebugInfo.FromString(content)}
        except message.DecodeError:
            return {}

    return parsed


def copy(source: Path, folder: Path, transfer: Transfer = shutil.copyfile) -> None:
    """Copies only what makes the model: people keep checkpoints and logs in the same folder."""
    saved = _read(source)
    (folder / FILE_NAMES[0]).write_bytes(saved.SerializeToString())
    has_variables = any(each.saver_def.restore_op_name for each in saved.meta_graphs)
    if has_variables and not (source / "variables" / "variables.index").is_file():
        nodes = (node for each in saved.meta_graphs for node in each.graph_def.node)
        if any(node.op.startswith("Var") for node in nodes):
            raise ConversionError(f"the SavedModel in {source} lacks its variables/ folder")
    for name in FOLDERS:
        for file in filter(Path.is_file, (source / name).rglob("*")):
            target = folder / file.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            transfer(file, target)


def _read(folder: Path) -> Any:
    binary, text = (folder / name for name in FILE_NAMES)
    if not binary.is_file() and not text.is_file():
        raise ConversionError(f"{folder} is not a SavedModel: it has no {binary.name}")
    damaged = ConversionError(f"{binary if binary.is_file() else text} is not a SavedModel's graph")
    try:
        if binary.is_file():
            saved = SavedModel.FromString(binary.read_bytes())
        else:
            saved = text_format.Parse(text.read_bytes(), SavedModel())
    except (message.DecodeError, text_format.ParseError, UnicodeDecodeError) as error:
        raise damaged from error
    if not saved.meta_graphs:
        raise damaged
    return saved


def _check_signature(key: str, signature: Any, graph: Any) -> None:
    for name, info in (*signature.inputs.items(), *signature.outputs.items()):
        if not info.name:
            raise ConversionError(
                f"{name!r} of the signature {key!r} is ragged or sparse, and a .tflite model has "
                "only plain tensors; convert the Keras model or a function, which takes the parts "
                "of such inputs and may return such outputs"
            )
    if signature.outputs:
        return
    # The stock converter keeps only what leads to an output, so it would lose the assignments.
    calls = [n for n in graph.node if n.op in graphs.CALLS]
    calls = [node for node in calls if not graphs.attribute(node, "Tout").list.type]
    functions = {each.signature.name: each for each in graph.library.function}
    called = graphs.reachable(calls, functions).values()
    nodes = [node for each in called for node in each.node_def]
    if graphs.writes_variables(nodes) or graphs.writes_tables(nodes):
        changed = "variables" if graphs.writes_variables(nodes) else "tables"
        raise ConversionError(
            f"the signature {key!r} returns nothing, so its changes to {changed} would be lost; "
            "make it return a tensor"
        )


def _signature_keys(meta_graph: Any) -> list[str]:
    keys = {key for key in meta_graph.signature_def if not key.startswith("__saved_model_")}
    # Keras exports its one endpoint under two names.
    if keys >= {"serve", DEFAULT_SIGNATURE}:
        serve, default = (_functions(meta_graph, key) for key in ("serve", DEFAULT_SIGNATURE))
        if serve and serve == default:
            keys.remove("serve")
    return sorted(keys)


def _functions(meta_graph: Any, key: str) -> set[str]:
    """Those that a signature calls, apart from its own wrapper."""
    outputs = meta_graph.signature_def.get(key).outputs.values()
    _, functions = _needed(meta_graph, [each.name for each in outputs])
    return {name for name in functions if "signature_wrapper" not in name}


def _needed(meta_graph: Any, references: Sequence[str]) -> tuple[list[Any], dict[str, Any]]:
    """The main graph's nodes and the functions that lead to these values."""
    graph = meta_graph.graph_def
    names = graphs.Body(graph.node, is_function=False).leading_to(references)
    nodes = [node for node in graph.node if node.name in names]
    functions = {each.signature.name: each for each in graph.library.function}
    return nodes, graphs.reachable(nodes, functions)
