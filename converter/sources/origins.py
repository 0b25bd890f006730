"""Where in the source an op came from: its node, and the line of the user's code."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

_LIBRARY = re.compile(r"/(tensorflow/python|keras/src|tf_keras/src|jax/_src|tflite_ops)/|^<frozen")
# Frames outside one of these only asked for the model to be traced, and did not write the op.
_STARTS_TRACING = re.compile(r"/converter/sources/|keras/src/(export/|backend/\w+/(layer|export))")


class Node(NamedTuple):
    op: str
    name: str
    function: str = ""
    """Empty for the main graph."""
    is_result: bool = False


@dataclass(frozen=True)
class Origins:
    """Those of a .tflite file are empty."""

    nodes: Sequence[Node] = ()
    debug_infos: Callable[[], Mapping[str, Any]] = dict
    """GraphDebugInfo by function, or under "" for all. They are only read for an error."""

    def of_tensor(self, op: str, tensor: str) -> list[str]:
        """Describes the nodes behind the result of an operator in the file."""
        # A tensor has the names of the nodes that were fused into it, and a number if it repeats.
        parts = tensor.split(";")
        alike = [node for node in self.nodes if node.name in parts] or [
            node for node in self.nodes if parts[-1].removeprefix(node.name).isdigit()
        ]
        same_op = [node for node in self.nodes if _plain(node.op) == _plain(op)]
        # An output is named after the call that returns it.
        alike = [node for node in alike if not node.op.endswith("PartitionedCall")]
        results = [node for node in same_op if node.is_result]
        found = [node for node in alike if node in same_op] or alike or results or same_op
        return list(map(self._describe, found)) or [repr(tensor)]

    def of_node(self, name: str, function: str) -> str:
        """The graph rewrite has added to the name of the function."""
        found = (n for n in self.nodes if n.name == name and function.startswith(n.function))
        return self._describe(next(found, Node("", name)))

    def _describe(self, node: Node) -> str:
        line = self._line(node)
        return f"{node.name!r} ({line})" if line else repr(node.name)

    @cached_property
    def _infos(self) -> Mapping[str, Any]:
        return self.debug_infos()

    def _line(self, node: Node) -> str | None:
        for function, key in ((node.function, node.name), ("", f"{node.name}@{node.function}")):
            info = self._infos.get(function)
            if info is not None and key in info.name_to_trace_id:
                trace = info.traces_by_id.get(info.name_to_trace_id.get(key))
                frames = map(info.frames_by_id.get, trace.frame_id)
                return users_line((info.files[each.file_index], each.line) for each in frames)
        return None


def users_line(frames: Iterable[tuple[str, int]]) -> str | None:
    """The innermost line that is not a library's, of a stack that starts with the outermost."""
    found = None
    for file, line in frames:
        path = file.replace("\\", "/")
        if _STARTS_TRACING.search(path):
            found = None
        elif not _LIBRARY.search(path):
            found = f"{file}:{line}"
    return found


def _plain(op: str) -> str:
    """TensorFlow's TopKV2, the builtin TOPK_V2 and FlexTopKV2 are one op."""
    return op.removeprefix("Flex").replace("_", "").upper()
