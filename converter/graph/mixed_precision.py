"""Computes a network that has convolutions or pools in a half type in float32.

XNNPACK takes layers only in float32, and a cast after each step would cut its graph at every layer
and stop the stock converter's fusions. So the steps in between are not rounded either. A value is
rounded where anything else reads it, such as a comparison or the caller, and where it is cast to a
half and straight back.
"""

from __future__ import annotations

import copy
import re
from typing import Any

import tensorflow as tf

from . import graphs
from .graphs import Body, Output, attribute

_HALVES = (tf.float16.as_datatype_enum, tf.bfloat16.as_datatype_enum)
_FLOAT32 = tf.float32.as_datatype_enum
_LAYERS = re.compile(
    r"(Conv([23]D(BackpropInput(V2)?)?)?|DepthwiseConv2dNative|(Max|Avg)Pool(3D)?)"
)
_IDENTITIES = ("Identity", "IdentityN", "StopGradient")
# Those whose results change little when their inputs do.
# fmt: off
_STEPS = {
    "Abs", "Add", "AddN", "AddV2", "BatchMatMul", "BatchMatMulV2", "BatchToSpaceND", "BiasAdd",
    "BroadcastTo", "ClipByValue", "ConcatV2", "DepthToSpace", "Einsum", "Elu", "EnsureShape", "Erf",
    "Erfc", "Exp", "ExpandDims", "Expm1", "FusedBatchNormV2", "FusedBatchNormV3", "LRN",
    "LeakyRelu", "Log", "Log1p", "LogSoftmax", "MatMul", "Max", "Maximum", "Mean", "Min", "Minimum",
    "MirrorPad", "Mul", "Neg", "Pack", "Pad", "PadV2", "Pow", "RealDiv", "Relu", "Relu6", "Reshape",
    "ResizeBilinear", "ResizeNearestNeighbor", "ReverseV2", "Rsqrt", "SelectV2", "Selu", "Shape",
    "Sigmoid", "Slice", "Softmax", "Softplus", "Softsign", "SpaceToBatchND", "SpaceToDepth",
    "Split", "SplitV", "Sqrt", "Square", "SquaredDifference", "Squeeze",
    "StridedSlice", "Sub", "Sum", "Tanh", "Tile", "Transpose", "Unpack",
}
# fmt: on


def widen(graph: Any) -> None:
    """Edits a GraphDef. Each old node keeps its name and type, so that its readers may stay."""
    bodies = (graph.node, *(each.node_def for each in graph.library.function))
    if not any(_LAYERS.fullmatch(x.op) and _is_half(x) for nodes in bodies for x in nodes):
        return
    functions = _Functions(graph.library)
    _Widener(Body(graph.node, is_function=False), functions).widen()
    for function in functions.originals.values():
        functions.widen_inside(function)
    graph.library.function.extend(functions.wide.values())


def _is_half(node: Any) -> bool:
    return attribute(node, "T").type in _HALVES


class _Functions:
    def __init__(self, library: Any) -> None:
        self.originals = {each.signature.name: each for each in library.function}
        self._unedited = copy.deepcopy(self.originals)
        self.wide: dict[str, Any] = {}

    def widen_inside(self, function: Any) -> None:
        body = Body(function.node_def, is_function=True)
        _Widener(body, self).widen()
        for name, reference in list(function.ret.items()):
            function.ret[name] = body.relinked(reference)

    def with_wide_ends(self, name: str) -> str | None:
        """A copy that takes and returns float32 for each half, unless it stands for one op."""
        if any("implements" in key for key in self._unedited[name].attr):
            return None
        if name not in self.wide:
            function = self.wide[name] = copy.deepcopy(self._unedited[name])
            function.signature.name += "_float32"
            _cast_at_ends(function)
            self.widen_inside(function)
        return str(self.wide[name].signature.name)


def _cast_at_ends(function: Any) -> None:
    body, nodes, narrowed = Body(function.node_def, is_function=True), [*function.node_def], {}
    for each in function.signature.input_arg:
        if each.type in _HALVES:
            narrowed[each.name] = _cast(body, each.name, _FLOAT32, each.type, each.name)
            each.type = _FLOAT32
    for node in nodes:
        node.input[:] = [narrowed.get(each, each) for each in node.input]
    for each in function.signature.output_arg:
        if each.type in _HALVES:
            returned = function.ret.get(each.name)
            result = narrowed.get(returned, returned)
            function.ret[each.name] = _cast(body, result, each.type, _FLOAT32, each.name)
            each.type = _FLOAT32


def _references(body: Body, node: Any) -> list[str]:
    references = graphs.result_references(node, node.name)
    return references if body.is_function else [f"{node.name}:{k}" for k in range(len(references))]


def _cast(body: Body, reference: str, source: int, target: int, prefix: str) -> str:
    cast, _ = body.add(f"{prefix}/cast", [reference])
    cast.op = "Cast"
    cast.attr["SrcT"].type, cast.attr["DstT"].type = source, target
    value = body.output(reference)
    if value.node in body.nodes:
        recorded = attribute(body.nodes[value.node], "_output_shapes").list.shape
        if shapes := recorded[value.position : value.position + 1]:
            cast.attr["_output_shapes"].list.shape.extend(shapes)
    return _references(body, cast)[0]


class _Widener:
    def __init__(self, body: Body, functions: _Functions) -> None:
        self._body, self._functions = body, functions
        self._computed: dict[Output, str] = {}
        """The float32 value that stands for a half result."""
        self._sources: dict[Output, str] = {}
        """Likewise for any other half value, such as a cast or a variable."""

    def widen(self) -> None:
        for node in self._body.in_order():
            if node.op == "Cast":
                self._visit_cast(node)
            elif node.op in _IDENTITIES:
                self._pass_on(node)
            elif node.op in graphs.CALLS:
                self._visit_call(node)
            elif (node.op in _STEPS or _LAYERS.fullmatch(node.op)) and _is_half(node):
                self._widen(node, T={"type": _FLOAT32})
        self._body.relink()

    def _pass_on(self, node: Any) -> None:
        for position, given in enumerate(self._body.inputs(node)):
            for known in (self._computed, self._sources):
                if given in known:
                    known[Output(node.name, position)] = known[given]

    def _visit_cast(self, node: Any) -> None:
        source, target = attribute(node, "SrcT").type, attribute(node, "DstT").type
        computed = self._computed.get(self._body.output(node.input[0]))
        if source == target:
            self._pass_on(node)
        elif source == _FLOAT32 and target in _HALVES and not attribute(node, "Truncate").b:
            self._sources[Output(node.name)] = node.input[0]
        elif computed and target == _FLOAT32:
            self._body.replace(node, "Identity", [computed], T={"type": _FLOAT32})

    def _visit_call(self, node: Any) -> None:
        inputs, results = graphs.type_codes(node)
        if not results or {*inputs, *results}.isdisjoint(_HALVES):
            return
        if name := self._functions.with_wide_ends(attribute(node, "f").func.name):
            wide = {
                side: {"list": {"type": [_FLOAT32 if each in _HALVES else each for each in types]}}
                for side, types in (("Tin", inputs), ("Tout", results))
            }
            self._widen(node, f={"func": {"name": name}}, **wide)

    def _widen(self, node: Any, **changes: Any) -> None:
        wide, _ = self._body.add(f"{node.name}/float32", node.input)
        wide.op = node.op
        wide.attr.MergeFrom(node.attr)
        for name, value in changes.items():
            wide.attr[name].CopyFrom(tf.compat.v1.AttrValue(**value))
        (inputs, types), (wide_inputs, wide_types) = map(graphs.type_codes, (node, wide))
        for position, (old, new) in enumerate(zip(inputs, wide_inputs, strict=True)):
            if old != new:
                wide.input[position] = self._widened(node.input[position], old, wide.name)
        results = _references(self._body, wide)
        for position, (old, new) in enumerate(zip(types, wide_types, strict=True)):
            if old != new:
                self._computed[Output(node.name, position)] = results[position]
                results[position] = _cast(self._body, results[position], new, old, node.name)
        self._body.replace(node, "IdentityN", results, T={"list": {"type": types}})

    def _widened(self, reference: str, half: int, reader: str) -> str:
        value = self._body.output(reference)
        if value not in self._computed and value not in self._sources:
            self._sources[value] = _cast(self._body, reference, half, _FLOAT32, reader)
        return self._computed.get(value) or self._sources[value]
