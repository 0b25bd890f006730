"""Edits a SavedModel's graph so that the stock converter keeps our ops whole.

The stock converter turns a call of a function that is marked `tfl_fusable_op` into one custom op,
without looking inside. That also hides the op from its constant folding, so an op on constants is
folded here. Each call gets a function of its own, as shapes and constants differ between calls.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from ...ops import registry
from ...ops.definition import Op
from .. import spellings, tensors
from ..errors import ConversionError
from ..internals import FunctionDef, op_definition
from ..sources.saved_model import ScratchModel
from ..uses import Attributes, Use, mark, read_mark
from . import constants, graphs, stock_rules, switch_case
from .constants import Constant
from .graphs import Body, Output, attribute

# The attributes in which a wrapped op's mark and its node's name reach the .tflite file.
MARK_ATTRIBUTE = "tflite_ops"
NODE_ATTRIBUTE = "node"

_PASS_THROUGH = ("Identity", "IdentityN", "StopGradient", "PreventGradient", "Snapshot")
_LOOPS = ("While", "StatelessWhile")
_BRANCHES = ("If", "StatelessIf")
_MULTIPLY = tf.function(lambda x, y: x * y, autograph=False)


def keep_ops_whole(model: ScratchModel) -> None:
    graph = model.meta_graph.graph_def
    main = Body(graph.node, is_function=False)
    needed = main.leading_to(model.output_references)
    nodes = [node for node in main.in_order() if node.name in needed]
    library = _Library(graph.library)

    known: dict[Output, Constant] = {}
    if not graphs.writes_variables(model.nodes()):
        variables = [node for node in nodes if node.op in constants.VARIABLES]
        known = {Output(name): c for name, c in constants.of_variables(model, variables).items()}
    _Rewriter(library, main, known, fed=model.input_nodes).rewrite(nodes)

    kept = graphs.reachable(graph.node, library.functions)
    graph.library.CopyFrom(type(graph.library)(function=kept.values()))


class _Library:
    def __init__(self, library: Any) -> None:
        self.functions = {each.signature.name: each for each in library.function}
        self._numbers = itertools.count()

    def copy(self, function: Any) -> Any:
        new = FunctionDef()
        new.CopyFrom(function)
        new.signature.name = f"{function.signature.name}_use{next(self._numbers)}"
        self.functions[new.signature.name] = new
        return new

    def add_traced(self, concrete_function: Any) -> Any:
        for each in concrete_function.graph.as_graph_def().library.function:
            self.functions.setdefault(each.signature.name, each)
        return concrete_function.function_def

    def wrapper(self, function: Any, node: Any, name: str, attributes: Attributes) -> str:
        """A copy of `function` that the stock converter makes the custom op `name`."""
        new = self.copy(function)
        implements = tf.compat.v1.NameAttrList(name=name)
        implements.attr["tfl_fusable_op"].b = True
        implements.attr[MARK_ATTRIBUTE].s = mark(name, attributes).encode()
        implements.attr[NODE_ATTRIBUTE].s = node.name.encode()
        new.attr["_implements"].func.CopyFrom(implements)
        return str(new.signature.name)

    def mark_of(self, node: Any) -> tuple[str, Attributes] | None:
        if node.op not in graphs.CALLS:
            return None
        implements = self.functions[attribute(node, "f").func.name].attr.get("_implements")
        return None if implements is None else read_mark(implements.s.decode(errors="replace"))


class _Rewriter:
    """Rewrites one body. `known` starts with its constant arguments or variables."""

    def __init__(
        self,
        library: _Library,
        body: Body,
        known: dict[Output, Constant],
        *,
        fed: Sequence[str] = (),
        callers: tuple[str, ...] = (),
    ) -> None:
        self._library = library
        self._body = body
        self._known = known
        self._fed = fed
        self._callers = callers
        self._references: dict[Output, str] = {}
        self._aliases: dict[Output, Output] = {}
        self._finder = spellings.Finder[Output](spellings.IN_PYTHON, self._scalar)

    def rewrite(self, nodes: Sequence[Any]) -> None:
        for node in nodes:
            if node.name not in self._fed:
                self._visit(node)
        self._body.relink()

    def constant(self, output: Output) -> Constant | None:
        return self._known.get(self._aliases.get(output, output))

    def _scalar(self, output: Output) -> float | None:
        constant = self.constant(output)
        return constant.scalar if constant else None

    def _visit(self, node: Any) -> None:
        if node.op in switch_case.CASES:
            switch_case.to_ifs(node, lambda name: self._library.copy(self._library.functions[name]))
        given = self._body.inputs(node)
        self._references.update(zip(given, node.input, strict=False))
        inputs = [self._aliases.get(each, each) for each in given]
        if node.op in _PASS_THROUGH:
            self._aliases |= {Output(node.name, i): each for i, each in enumerate(inputs)}
        elif marking := self._library.mark_of(node):
            self._visit_marked_call(node, inputs, *marking)
        elif node.op in self._library.functions:
            # TensorFlow 1 calls a function by using its name as the op.
            callee = tf.compat.v1.NameAttrList(name=node.op)
            self._visit_function(callee, [self._known.get(each) for each in inputs])
            node.op = callee.name
        elif any(graphs.callees(node)):
            self._visit_functions(node, inputs)
        elif _is_ours(node.op) and (use := _use_of(node, node.op, attributes_of(node))):
            self._visit_use(node, use, inputs, is_one_node=True)
        elif node.op == "Mul" and stock_rules.multiplies_by_zero(list(map(self.constant, inputs))):
            # On integers, for which we have no op.
            self._wrap(node, _MULTIPLY, inputs, graphs.dtypes(node)[0], "MUL", {})
        else:
            self._note_constant(node, inputs)

    def _note_constant(self, node: Any, inputs: Sequence[Output]) -> None:
        # In TensorFlow 1, a control input is what keeps a constant inside a loop or a branch.
        is_guarded = not self._body.is_function and len(inputs) < len(node.input)
        operands = [self._known[each] for each in inputs if each in self._known]
        if len(operands) < len(inputs) or is_guarded:
            return
        if constant := constants.of_node(node, operands):
            self._known[Output(node.name)] = constant

    def _visit_marked_call(
        self, node: Any, inputs: Sequence[Output], name: str, attributes: Attributes
    ) -> None:
        if use := _use_of(node, name, attributes):
            self._visit_use(node, use, inputs, is_one_node=False)
        else:
            # An own op that this process has not imported, which the final check will name.
            callee = attribute(node, "f").func
            function = self._library.functions[callee.name]
            callee.name = self._library.wrapper(function, node, name, attributes)

    def _visit_use(
        self, node: Any, use: Use, inputs: Sequence[Output], *, is_one_node: bool
    ) -> None:
        result, dtype = Output(node.name), use.signature.output.name
        if use.has_default_attributes and (
            found := self._finder.add(result, use.op.custom_name, inputs, dtype)
        ):
            spelling, x = found
            if whole := Use.find(spelling.op, [dtype], dtype, spelling.attributes):
                use, inputs, is_one_node = whole, [x], False
        operands = [self._known.get(each) for each in inputs]
        if is_one_node and stock_rules.stays_stock(use, operands):
            self._note_constant(node, inputs)
        elif all(operands):
            constant = Constant(use.evaluate, list(filter(None, operands)))
            self._known[result] = constant
            self._body.replace(
                node,
                "Const",
                [],
                dtype={"type": tf.as_dtype(dtype).as_datatype_enum},
                value={"tensor": tf.make_tensor_proto(constant.value)},
            )
        else:
            function = tensors.marked_function(use)
            types = [each.name for each in use.signature.inputs]
            self._wrap(node, function, inputs, types, use.op.custom_name, use.all_attributes)

    def _wrap(
        self,
        node: Any,
        function: Any,
        inputs: Sequence[Output],
        input_types: Sequence[str],
        name: str,
        attributes: Attributes,
    ) -> None:
        """Makes `node` a call of the tf.function, which reaches the file as the op `name`."""
        specs = [tf.TensorSpec(None, each) for each in input_types]
        traced = function.get_concrete_function(*specs)
        wrapper = self._library.wrapper(self._library.add_traced(traced), node, name, attributes)
        self._body.replace(
            node,
            "PartitionedCall",
            [self._references[each] for each in inputs],
            Tin={"list": {"type": [spec.dtype.as_datatype_enum for spec in specs]}},
            Tout={"list": {"type": [traced.outputs[0].dtype.as_datatype_enum]}},
            f={"func": {"name": wrapper}},
        )

    def _visit_functions(self, node: Any, inputs: Sequence[Output]) -> None:
        arguments = [self._known.get(each) for each in inputs]
        if node.op in _BRANCHES:
            arguments = arguments[1:]
        elif node.op in _LOOPS:
            unchanged = _unchanged(self._library.functions[attribute(node, "body").func.name])
            arguments = [each if i in unchanged else None for i, each in enumerate(arguments)]
        elif node.op not in graphs.CALLS:
            arguments = []
        for callee in graphs.callees(node):
            if callee.name in self._library.functions and callee.name not in self._callers:
                results = self._visit_function(callee, arguments)
                if node.op in graphs.CALLS:
                    self._known |= {Output(node.name, i): c for i, c in enumerate(results) if c}

    def _visit_function(
        self, callee: Any, arguments: Sequence[Constant | None]
    ) -> list[Constant | None]:
        """Redirects `callee` to a rewritten copy, and returns that copy's constant results."""
        callers = (*self._callers, callee.name)
        function = self._library.copy(self._library.functions[callee.name])
        callee.name = function.signature.name
        body = Body(function.node_def, is_function=True)
        named = zip(function.signature.input_arg, arguments, strict=False)
        known = {Output(parameter.name): constant for parameter, constant in named if constant}
        rewriter = _Rewriter(self._library, body, known, callers=callers)
        rewriter.rewrite(body.in_order())
        for name, reference in list(function.ret.items()):
            function.ret[name] = body.relinked(reference)
        results = [body.output(each) for each in graphs.returned(function)]
        return list(map(rewriter.constant, results))


def _is_ours(tensorflow_op: str) -> bool:
    """An own op may share its name with a TensorFlow op, but not for that its meaning."""
    op = registry.find(tensorflow_op)
    return isinstance(op, Op) and op.group != "own"


def attributes_of(node: Any) -> Attributes:
    """Those of an elementwise TensorFlow op that say more than its types."""
    values = {each.name: attribute(node, each.name) for each in op_definition(node.op).attr}
    if node.op == "Cast" and values["Truncate"].b:
        (source,), (target,) = (list(map(tf.as_dtype, names)) for names in graphs.dtypes(node))
        source, target = source.real_dtype, target.real_dtype
        if source.is_floating and target.is_floating and target.size < source.size:
            raise ConversionError(
                f"Cast at {node.name!r} has Truncate=True, and TFLite's casts can only round"
            )
    return {name: value.f for name, value in values.items() if value.HasField("f")}


def _use_of(node: Any, name: str, attributes: Attributes) -> Use | None:
    inputs, outputs = graphs.dtypes(node)
    return Use.find(name, inputs, outputs[0], attributes)


def _unchanged(loop_body: Any) -> set[int]:
    """The positions of the loop variables that the body hands on as it got them."""
    body = Body(loop_body.node_def, is_function=True)
    signature = loop_body.signature
    unchanged = set()
    for position, parameter in enumerate(signature.input_arg):
        source = body.output(graphs.returned(loop_body)[position]).node
        while source in body.nodes and body.nodes[source].op == "Identity":
            source = body.inputs(body.nodes[source])[0].node
        if source == parameter.name:
            unchanged.add(position)
    return unchanged
