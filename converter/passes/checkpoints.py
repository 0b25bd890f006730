"""Finds a model's Save and Restore ops, and makes a restore change every variable or none."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator

from ...model_file import Model, Operator, Subgraph, Tensor, constant, operator
from ...model_file.strings import strings_of
from ...ops.checkpoints import RESTORES, SAVES
from ..errors import ConversionError


def is_among(node: Operator, names: Collection[str] = SAVES + RESTORES) -> bool:
    return node.is_custom and node.name.removeprefix("Flex") in names


def signatures_with(model: Model, names: Collection[str] = SAVES + RESTORES) -> list[str]:
    """The keys of those that may run one of these ops."""

    def has_one(graph: Subgraph) -> bool:
        graphs = [graph]
        for each in (node for graph in graphs for node in graph.operators):
            if is_among(each, names):
                return True
            graphs += {model.subgraphs[index] for index in each.called_subgraphs} - {*graphs}
        return False

    return [key for key, each in model.signatures.items() if has_one(each.subgraph)]


def secure(model: Model) -> None:
    operators = list(filter(is_among, model.operators()))
    for each in operators:
        _refuse_what_cannot_be_stored(each)
        # Its options only repeat its tensors' types, in a list that may be past the limit.
        each.name, each.custom_options = each.name.removeprefix("Flex"), b""
    if any(is_among(each, RESTORES) for each in operators):
        _declare_shapes(model)
        called = {index for each in model.operators() for index in each.called_subgraphs}
        for index, graph in enumerate(model.subgraphs):
            if index in called:
                _keep_scalars(graph)
            _restore_before_assigning(graph)


def _refuse_what_cannot_be_stored(node: Operator) -> None:
    if len(node.inputs) < 2 + node.name.endswith("V2"):
        return  # The last pass refuses it.
    if node.name.endswith("V2") and any(_texts(node.inputs[2])):
        raise ConversionError(
            f"{node.name} has shape_and_slices, and a checkpoint holds only whole tensors"
        )
    for name, count in Counter(_texts(node.inputs[1])).items():
        if count > 1 and is_among(node, SAVES):
            raise ConversionError(
                f"{node.name} has {count} tensors named {name.decode(errors='replace')!r}; "
                "give each a name of its own, such as a Keras 3 variable's `path`"
            )


def _texts(tensor: Tensor) -> Iterator[bytes]:
    return strings_of(tensor) if tensor.is_constant and tensor.dtype == "string" else iter(())


def _declare_shapes(model: Model) -> None:
    """The kernel holds a tensor to its shape in the file, and an assignment would take any."""
    names = _variable_names(model)
    assignments = [
        each
        for each in model.operators()
        if each.name == "ASSIGN_VARIABLE" or is_among(each, ["AssignVariableOp"])
    ]
    values = [(names.get(each.inputs[0]), each.inputs[-1]) for each in assignments]
    shapes = {name: value.shape for name, value in values if name and value.is_constant}
    restored = {y for each in model.operators() if is_among(each, RESTORES) for y in each.outputs}
    for name, value in values:
        if value in restored and value.shape is None and name in shapes:
            value.shape = shapes[name]


def _keep_scalars(graph: Subgraph) -> None:
    """A runtime shows a scalar as of unknown rank, and in a branch the delegate knows no more."""

    def with_reshapes(old: Operator) -> list[Operator] | None:
        if not is_among(old, RESTORES):
            return None
        reshapes = []
        for position, result in enumerate(old.outputs):
            if result.shape == ():
                old.outputs[position] = stored = result.like(f"{result.name}/stored", shape=None)
                reshapes.append(operator("RESHAPE", [stored, constant([], "int32")], [result]))
        return [old, *reshapes]

    graph.rewrite(with_reshapes)


def _variable_names(model: Model) -> dict[Tensor, str | bytes | None]:
    """By handle, also inside loops and branches."""
    names: dict[Tensor, str | bytes | None] = {}
    callers: dict[Tensor, Tensor] = {}
    for each in model.operators():
        if each.name == "VAR_HANDLE":
            names[each.outputs[0]] = each.options.sharedName
        elif is_among(each, ["VarHandleOp"]):
            names[each.outputs[0]] = each.attributes.get("shared_name")
        for index in each.called_subgraphs:
            passed = each.inputs[each.name == "IF" :]
            callers |= zip(model.subgraphs[index].inputs, passed, strict=False)
    while inner := {x: names[y] for x, y in callers.items() if y in names and x not in names}:
        names |= inner
    return names


def _restore_before_assigning(graph: Subgraph) -> None:
    """All that needs no variable goes first, so whatever fails on the file's values fails early."""
    if not any(is_among(each, RESTORES) for each in graph.operators):
        return
    early, late = [], []
    waiting: set[Tensor] = set()
    may_have_saved = False
    for each in graph.operators:
        has_state = each.may_have_effects or any(x.dtype == "resource" for x in each.inputs)
        must_wait = has_state or (may_have_saved and is_among(each, RESTORES))
        if each.name != "CALL_ONCE" and (must_wait or not waiting.isdisjoint(each.inputs)):
            late.append(each)
            waiting.update(each.outputs)
            may_have_saved |= is_among(each, SAVES) or bool(each.called_subgraphs)
        else:
            early.append(each)
    graph.operators = early + late
