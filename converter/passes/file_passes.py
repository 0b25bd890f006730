"""Passes over a .tflite model that finish what the graph rewrite began, or repair a stock file."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ...language import dtypes as dt
from ...model_file import Model, Operator, Subgraph, Tensor, builtin_options, constant, operator
from ...ops import registry
from .. import spellings
from ..uses import (
    MARK_ATTRIBUTE,
    NODE_ATTRIBUTE,
    OPTIONS_ATTRIBUTE,
    SHIELD,
    STATE_ATTRIBUTE,
    Attributes,
    Use,
    read_mark,
)
from .copies import copy_of


def unwrap(model: Model) -> None:
    """Gives each op that was wrapped its real attributes or its builtin, and its node's name."""
    stateless: set[Operator] = set()

    def unwrapped(old: Operator) -> list[Operator] | None:
        carried = old.attributes if old.is_custom else {}
        marking = read_mark(carried.get(MARK_ATTRIBUTE, ""))
        if marking is None:
            return None
        for position, result in enumerate(old.outputs):
            if result.name.startswith("tfl.custom"):
                result.name = carried[NODE_ATTRIBUTE] + (f":{position}" if position else "")
        name, attributes = marking
        if OPTIONS_ATTRIBUTE in carried:
            options = bytes.fromhex(carried[OPTIONS_ATTRIBUTE])
            name = f"Flex{name}" if registry.is_own(name) else name
            whole = Operator(name, True, old.inputs, old.outputs, custom_options=options)
            if not carried[STATE_ATTRIBUTE]:
                stateless.add(whole)
            return [whole]
        known = _operator(name, old.inputs, old.outputs[0], attributes)
        return [known or operator(name, old.inputs, old.outputs, attributes or None)]

    for subgraph in model.subgraphs:
        subgraph.rewrite(unwrapped)
        _remove_shields(subgraph)
        _unclip_cells(subgraph)
        _share_repeats(subgraph, stateless)
        subgraph.drop_unused()


def _remove_shields(subgraph: Subgraph) -> None:
    hidden: dict[Tensor, Tensor] = {}

    def removed(old: Operator) -> list[Operator] | None:
        if not (old.is_custom and old.name == SHIELD):
            return None
        (x,), (result,) = old.inputs, old.outputs
        if result.stored.isVariable:
            # A fused LSTM's state. No runtime folds this copy, or gives it to XNNPACK.
            return [operator("SELECT_V2", [constant(True), x, x], [result])]
        if result in subgraph.outputs:
            return copy_of(x, result)
        hidden[result] = hidden.get(x, x)
        return []

    subgraph.rewrite(removed)
    subgraph.redirect(hidden)


def _unclip_cells(subgraph: Subgraph) -> None:
    """The stock converter holds a Keras LSTM's cell within 10, which Keras does not."""
    for each in subgraph.operators:
        if each.name == "UNIDIRECTIONAL_SEQUENCE_LSTM":
            each.options.cellClip = 0.0


def _share_repeats(subgraph: Subgraph, stateless: Collection[Operator]) -> None:
    """The stock converter computes an op on the same inputs once, but not one that is wrapped."""
    first: dict[tuple[object, ...], list[Tensor]] = {}
    repeats: dict[Tensor, Tensor] = {}
    for each in subgraph.operators:
        each.inputs = [repeats.get(tensor, tensor) for tensor in each.inputs]
        if each in stateless or (each.is_custom and _plain_use(each)):
            types = [result.dtype for result in each.outputs]
            key = (each.name, each.custom_options, *types, *each.inputs)
            repeats |= zip(each.outputs, first.setdefault(key, each.outputs), strict=True)


def join_spellings(model: Model) -> None:
    """Makes one op again of each function that the stock converter wrote out in several."""
    for subgraph in model.subgraphs:
        _join_spellings(subgraph)


def _join_spellings(subgraph: Subgraph) -> None:
    finder = spellings.Finder[Tensor]((*spellings.IN_PYTHON, *spellings.IN_STOCK_FILES), _scalar)

    def joined(old: Operator) -> list[Operator] | None:
        use = _plain_use(old)
        if use is None or not use.has_default_attributes:
            return None
        (result,) = old.outputs
        if not (found := finder.add(result, use.op.custom_name, old.inputs, result.dtype)):
            return None
        spelling, x = found
        whole = _operator(spelling.op, [x], result, spelling.attributes)
        return [whole] if whole else None

    before = list(subgraph.operators)
    subgraph.rewrite(joined)
    if subgraph.operators != before:
        subgraph.drop_unused()


def _scalar(tensor: Tensor) -> float | None:
    return float(tensor.array()) if tensor.is_constant and not tensor.shape else None


def fold_constants(model: Model) -> None:
    """Folds our ops on constants that only the stock converter found, such as static shapes."""
    for subgraph in model.subgraphs:
        _fold_constants(subgraph)


def _fold_constants(subgraph: Subgraph) -> None:
    folded: set[Tensor] = set()

    def fold(old: Operator) -> list[Operator] | None:
        # A builtin that the stock converter left, such as a cast of float16 weights, is meant.
        is_ours = old.is_custom or old.name == "GELU" or not folded.isdisjoint(old.inputs)
        use = is_ours and all(each.is_constant for each in old.inputs) and _plain_use(old)
        if not use:
            return None
        (result,) = old.outputs
        value = use.evaluate(*(each.array() for each in old.inputs))
        if value.size == 0:  # A file cannot tell an empty constant from a computed tensor.
            return None
        result.data, result.shape = value.tobytes(), value.shape
        folded.add(result)
        return []

    subgraph.rewrite(fold)


def _plain_use(old: Operator) -> Use | None:
    """An elementwise op of ours that is all that the operator does."""
    is_dense_and_real = all(not t.quantization and t.stored.sparsity is None for t in old.tensors)
    has_activation = getattr(old.options, "fusedActivationFunction", 0)
    return Use.of(old) if is_dense_and_real and not has_activation else None


def _operator(
    name: str, inputs: Sequence[Tensor], result: Tensor, attributes: Attributes
) -> Operator | None:
    """The builtin if there is one, else the custom op; None if no op of ours takes these types."""
    use = Use.find(name, [each.dtype for each in inputs], result.dtype, attributes)
    if use is None:
        return None
    op = use.op
    if op.builtin and use.signature.dtype is dt.float32:
        options = builtin_options(op.builtin, **use.all_attributes)
        return operator(op.builtin, inputs, [result], options)
    return operator(op.custom_name, inputs, [result], use.all_attributes)
