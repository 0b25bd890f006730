"""Edits a SavedModel's graph so that the stock converter gets it right.

Each node is left alone, or else it is
- wrapped, if it is one of our ops or its record asks for that, so that it reaches the file whole.
  That also hides it from the stock constant folding, so an op on constants is folded here;
- written out in other TensorFlow ops, if `forms` has a form for it;
- shielded from some of its inputs, if `shields` says that a stock pattern would be wrong there.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from ...ops import registry
from ...ops.definition import Op
from .. import spellings, tensors
from ..errors import ConversionError
from ..internals import op_definition
from ..sources.saved_model import ScratchModel
from ..uses import SHIELD, Attributes, Use
from . import (
    branch_ranks,
    constants,
    forms,
    graphs,
    shields,
    stock_rules,
    switch_case,
    variable_writes,
)
from .constants import Constant
from .graphs import Body, Output, attribute
from .library import Library
from .values import Value

_PASS_THROUGH = ("Identity", "IdentityN", "StopGradient", "PreventGradient", "Snapshot")
_LOOPS = ("While", "StatelessWhile")
_BRANCHES = ("If", "StatelessIf")
_MULTIPLY = tf.function(lambda x, y: x * y, autograph=False)
_IDENTITY = tf.function(tf.identity, autograph=False)
# The stock converter takes this for an op with other arguments and results.
_FUSED_WRONGLY = "non_max_suppression_padded_v2"
_FUSED_LSTM = ("lstm_", "indy_lstm_")


def keep_ops_whole(model: ScratchModel, *, applies_ranges: bool) -> None:
    """`applies_ranges` says that fake quantization is to become real quantization."""
    graph = model.meta_graph.graph_def
    main = Body(graph.node, is_function=False)
    needed = main.leading_to(model.output_references)
    nodes = [node for node in main.in_order() if node.name in needed]
    variables = [node for node in nodes if node.op in constants.VARIABLES]
    shared = _Shared(
        Library(graph.library),
        forms.table(applies_ranges=applies_ranges),
        lambda node: applies_ranges and forms.fake_quantization.has_fixed_range(node),
        constants.of_variables(model, variables),
    )
    changing = _changing(model, nodes, variables)
    frozen = {name: value for name, value in shared.variables.items() if name not in changing}
    known = {
        Output(node.name): Value(None, frozen.get(node.name), node.op, node) for node in variables
    }
    known |= {
        Output(n.name): Value(graphs.shapes(n)[0]) for n in nodes if n.name in model.input_nodes
    }
    _Rewriter(shared, main, known).rewrite([n for n in nodes if Output(n.name) not in known])
    graphs.drop_unreachable(graph, shared.library.functions)


def _changing(model: ScratchModel, nodes: Sequence[Any], variables: Sequence[Any]) -> set[str]:
    """The names of the variables that the stock converter will not take for constants."""
    if not graphs.writes_variables(model.nodes()):
        return set()
    if any(each.op != "VarHandleOp" for each in variables):
        return {each.name for each in variables}
    keys = {each.name: attribute(each, "shared_name").s for each in variables}
    written = variable_writes.written(model.meta_graph.graph_def, nodes, keys)
    return {name for name, key in keys.items() if key in written}


@dataclass(frozen=True)
class _Shared:
    library: Library
    forms: Mapping[str, forms.Chooser]
    is_for_stock: Callable[[Value], bool]
    """Whether the stock converter must see a node, whatever its record says."""
    variables: Mapping[str, Constant]
    """Their stored values, by node name."""


class _Rewriter:
    """Rewrites one body. `known` starts with its arguments or variables."""

    def __init__(
        self,
        shared: _Shared,
        body: Body,
        known: dict[Output, Value],
        callers: tuple[str, ...] = (),
    ) -> None:
        self._shared = shared
        self._library = shared.library
        self._body = body
        self._known = known
        self._callers = callers
        self._references: dict[Value, str] = {}
        self._strict_lookups = forms.strict_lookups.results_in(body)
        self._finder = spellings.Finder[Value](spellings.IN_PYTHON, _scalar)

    def rewrite(self, nodes: Sequence[Any]) -> None:
        for node in nodes:
            self._visit(node)
        self._body.relink()

    def value(self, output: Output) -> Value:
        return self._known.setdefault(output, Value())

    def _visit(self, node: Any) -> None:
        if node.op in switch_case.CASES:
            switch_case.to_ifs(node, lambda name: self._library.copy(self._library.functions[name]))
        inputs = list(map(self.value, self._body.inputs(node)))
        self._references.update(zip(inputs, node.input, strict=False))
        for position, shape in enumerate(graphs.shapes(node)):
            self._known[Output(node.name, position)] = Value(shape, None, node.op, node, inputs)
        result = self._known[Output(node.name)]
        if node.name in self._strict_lookups:
            self._write_out(result, forms.strict_lookups.only_if_found)
        elif node.op in _PASS_THROUGH:
            self._set_results(node, inputs)
        elif marking := self._library.mark_of(node):
            self._visit_marked_call(result, *marking)
        elif node.op in self._library.functions:
            # TensorFlow 1 calls a function by using its name as the op.
            callee = tf.compat.v1.NameAttrList(name=node.op)
            self._visit_function(callee, inputs)
            node.op = callee.name
        elif any(graphs.callees(node)):
            self._visit_functions(node, inputs)
        elif not self._shared.is_for_stock(result) and stock_rules.is_kept_whole(result):
            self._keep_whole(result)
        elif form := self._form_of(result):
            self._write_out(result, form)
        elif _is_ours(node.op) and (use := _use_of(node, node.op, attributes_of(node))):
            self._visit_use(result, use, is_one_node=True)
        elif node.op == "Mul" and stock_rules.multiplies_by_zero([x.constant for x in inputs]):
            # On integers, for which we have no op.
            self._wrap(node, _MULTIPLY, node.input[:2], graphs.dtypes(node)[0], "MUL", {})
            result.op = ""
        else:
            self._leave_to_stock(result)

    def _set_results(self, node: Any, results: Sequence[Value]) -> None:
        for position, each in enumerate(results):
            output = Output(node.name, position)
            if each.shape is None:
                each.shape = self.value(output).shape
            self._known[output] = each

    def _leave_to_stock(self, result: Value) -> None:
        for position in range(len(graphs.shapes(result.node))):
            each = self.value(Output(result.node.name, position))
            each.constant = self._constant_of(each, position)
        if result.op == "AssignVariableOp":
            _refuse_new_shape(result.inputs[0], result.inputs[1], self._shared.variables)
        elif not result.constant:
            self._shield(result.node, shields.inputs_to_hide(result))

    def _constant_of(self, result: Value, position: int = 0) -> Constant | None:
        # In TensorFlow 1, a control input is what keeps a constant inside a loop or a branch.
        is_guarded = not self._body.is_function and len(result.inputs) < len(result.node.input)
        if not is_guarded and (sizes := result.fixed_sizes()) is not None:
            return Constant(lambda: sizes, may_be_scalar=sizes.ndim == 0)
        operands = [each.constant for each in result.inputs if each.constant]
        if len(operands) < len(result.inputs) or is_guarded:
            return None
        return constants.of_node(result.node, operands, position)

    def _shield(self, node: Any, positions: Sequence[int]) -> None:
        for position in positions:
            source, dtype = node.input[position], graphs.dtypes(node)[0][position]
            shield, node.input[position] = self._body.add(f"{node.name}/input_{position}", [source])
            self._wrap(shield, _IDENTITY, [source], [dtype], SHIELD, {})

    def _keep_whole(self, result: Value) -> None:
        node = result.node
        if not self._fold_results(result):
            self._call(node, self._library.wrapper_of(node), node.input[: len(result.inputs)])
            for position in range(len(graphs.shapes(node))):
                self.value(Output(node.name, position)).op = ""

    def _fold_results(self, result: Value) -> bool:
        """Makes a node on constants a constant itself, if it can be one."""
        node, (_, codes) = result.node, graphs.type_codes(result.node)
        known = [self._constant_of(result, position) for position in range(len(codes))]
        if not known or not all(known):
            return False
        references = []
        for position, constant in enumerate(filter(None, known)):
            holder, reference = self._body.add(f"{node.name}/result_{position}", [])
            self._known[Output(node.name, position)] = folded = Value(node=holder)
            self._fold(folded, constant, graphs.type_name(codes[position]))
            references.append(reference)
        self._body.replace(node, "IdentityN", references, T={"list": {"type": codes}})
        return True

    def _form_of(self, result: Value) -> forms.Form | None:
        """A form may use the op that it stands for, where the stock converter is right."""
        choose = self._shared.forms.get(result.op)
        is_inside_form = any(name in self._shared.forms for name in self._callers)
        return choose(result) if choose and not is_inside_form else None

    def _write_out(self, result: Value, form: forms.Form) -> None:
        node, op = result.node, result.op
        input_types, _ = graphs.dtypes(node)
        if not op.startswith("FakeQuant") and self._fold_results(result):
            return
        shapes = [x.shape and [None if n < 0 else n for n in x.shape] for x in result.inputs]
        specs = list(map(tf.TensorSpec, shapes, input_types))
        traced = tf.function(form, autograph=False).get_concrete_function(*specs)
        function = self._library.copy(self._library.add_traced(traced))
        self._call(node, function.signature.name, node.input[: len(specs)])
        callee = attribute(node, "f").func
        self._set_results(node, self._visit_function(callee, result.inputs, op))

    def _fold(self, result: Value, constant: Constant, dtype: str) -> None:
        result.op, result.constant, result.shape = "Const", constant, constant.value.shape
        self._body.replace_with_constant(result.node, constant.value, dtype)

    def _visit_marked_call(self, result: Value, name: str, attributes: Attributes) -> None:
        if use := _use_of(result.node, name, attributes):
            self._visit_use(result, use, is_one_node=False)
        else:
            # An own op that this process has not imported, which the final check will name.
            callee = attribute(result.node, "f").func
            function = self._library.functions[callee.name]
            callee.name = self._library.wrapper(function, result.node, name, attributes)

    def _visit_use(self, result: Value, use: Use, *, is_one_node: bool) -> None:
        inputs, dtype = result.inputs, use.signature.output.name
        if use.has_default_attributes and (
            found := self._finder.add(result, use.op.custom_name, inputs, dtype)
        ):
            spelling, x = found
            if whole := Use.find(spelling.op, [dtype], dtype, spelling.attributes):
                use, inputs, is_one_node = whole, [x], False
        operands = [each.constant for each in inputs]
        if is_one_node and stock_rules.stays_stock(use, operands):
            self._leave_to_stock(result)
        elif all(operands):
            self._fold(result, Constant(use.evaluate, list(filter(None, operands))), dtype)
        else:
            self._wrap(
                result.node,
                tensors.marked_function(use, for_any_shape=True),
                [self._references[each] for each in inputs],
                [each.name for each in use.signature.inputs],
                use.op.custom_name,
                use.all_attributes,
            )
            result.op = ""

    def _wrap(
        self,
        node: Any,
        function: Any,
        inputs: Sequence[str],
        input_types: Sequence[str],
        name: str,
        attributes: Attributes,
    ) -> None:
        """Makes `node` a call of the tf.function, which reaches the file as the op `name`."""
        specs = [tf.TensorSpec(None, each) for each in input_types]
        traced = function.get_concrete_function(*specs)
        wrapper = self._library.wrapper(self._library.add_traced(traced), node, name, attributes)
        self._call(node, wrapper, inputs)

    def _call(self, node: Any, name: str, inputs: Sequence[str]) -> None:
        self._body.replace_with_call(node, self._library.functions[name].signature, inputs)

    def _visit_functions(self, node: Any, inputs: Sequence[Value]) -> None:
        arguments = inputs
        if node.op in _BRANCHES:
            arguments = inputs[1:]
        elif node.op in _LOOPS:
            unchanged = _unchanged(self._library.functions[attribute(node, "body").func.name])
            arguments = [each if i in unchanged else Value() for i, each in enumerate(inputs)]
        elif node.op not in graphs.CALLS:
            arguments = []
        results = [
            self._visit_function(callee, arguments)
            for callee in graphs.callees(node)
            if callee.name in self._library.functions and callee.name not in self._callers
        ]
        if node.op in graphs.CALLS and results:
            self._set_results(node, results[0])
        elif node.op in _BRANCHES and len(results) == 2:
            branch_ranks.keep(self._body, self._library, node, *results)
        if self._library.implemented_by(node) == _FUSED_WRONGLY:
            del self._library.functions[attribute(node, "f").func.name].attr["_implements"]
        if self._library.implemented_by(node, "api_implements").startswith(_FUSED_LSTM):
            # The builtin carries its state into the next call. Each shield becomes a fresh copy.
            self._shield(node, [i for i in (1, 2) if inputs[i].size is not None])

    def _visit_function(
        self, callee: Any, arguments: Sequence[Value], form_of: str = ""
    ) -> list[Value]:
        """Redirects `callee` to a rewritten copy, and returns that copy's results."""
        callers = (*self._callers, form_of or callee.name)
        function = self._library.copy(self._library.functions[callee.name])
        callee.name = function.signature.name
        body = Body(function.node_def, is_function=True)
        parameters = [Output(each.name) for each in function.signature.input_arg]
        known = dict(zip(parameters, arguments, strict=False))
        for parameter, shape in zip(parameters, graphs.parameter_shapes(function), strict=False):
            if known.setdefault(parameter, Value()).shape is None:
                known[parameter].shape = shape
        results = list(map(body.output, graphs.returned(function)))
        rewriter = _Rewriter(self._shared, body, known, callers)
        rewriter.rewrite(body.in_order())
        for name, reference in list(function.ret.items()):
            function.ret[name] = body.relinked(reference)
        return list(map(rewriter.value, results))


def _scalar(value: Value) -> float | None:
    return value.constant.scalar if value.constant else None


def _refuse_new_shape(variable: Value, new: Value, stored: Mapping[str, Constant]) -> None:
    if variable.op != "VarHandleOp":
        return
    is_fixed = tf.TensorShape(variable.attribute("shape").shape).is_fully_defined()
    initial = stored.get(variable.node.name)
    if not is_fixed and not (initial and initial.value.shape == new.shape):
        raise ConversionError(
            f"the variable {variable.node.name!r} may be assigned a value of another shape, and "
            "TFLite's variables cannot change shape; give it a fixed shape, and keep the length "
            "in use in a second variable"
        )


def _is_ours(tensorflow_op: str) -> bool:
    return isinstance(registry.find(tensorflow_op), Op) and not registry.is_own(tensorflow_op)


def attributes_of(node: Any) -> Attributes:
    """The numbers among the attributes of an elementwise TensorFlow op."""
    values = {each.name: attribute(node, each.name) for each in op_definition(node.op).attr}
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
