"""Values that are known at conversion. Each is computed only if something asks for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from ..errors import ConversionError, cause_of
from ..internals import op_definition
from ..sources.saved_model import UNREADABLE, ScratchModel
from .graphs import Body, attribute, drop_unreachable

VARIABLES = ("VarHandleOp", "VariableV2", "Variable")
_NEVER_CONSTANT = ("Placeholder", "Enter", "Exit", "Merge", "Switch", "NextIteration", "Ref")
# Each graph runs once, so optimising it would only cost time.
_RUN_ONCE = tf.compat.v1.ConfigProto(
    device_count={"GPU": 0},
    inter_op_parallelism_threads=-1,
    graph_options={
        "optimizer_options": {"opt_level": "L0"},
        "rewrite_options": {"disable_meta_optimizer": True},
    },
)


class Constant:
    def __init__(
        self,
        compute: Callable[..., Any],
        inputs: Sequence[Constant] = (),
        *,
        may_be_scalar: bool | None = None,
    ) -> None:
        self._compute = compute
        self._inputs = inputs
        self._value: NDArray[Any] | None = None
        self.may_be_scalar: bool = (
            all(each.may_be_scalar for each in inputs) if may_be_scalar is None else may_be_scalar
        )

    @property
    def value(self) -> NDArray[Any]:
        # An unrolled loop makes a chain that is too long for recursion.
        pending = [self]
        while self._value is None:
            top = pending[-1]
            if missing := [each for each in top._inputs if each._value is None]:
                pending += missing
            elif pending.pop()._value is None:
                value = top._compute(*(each._value for each in top._inputs))
                # NumPy's own strings lose their last NULs.
                top._value = np.asarray(value, object if isinstance(value, bytes) else None)
        return self._value

    @property
    def scalar(self) -> float | None:
        """The value if it is one real number, without reading weights to find out."""
        is_number = self.may_be_scalar and self.value.ndim == 0 and self.value.dtype.kind in "fV"
        return float(self.value) if is_number else None


def of_node(node: Any, inputs: Sequence[Constant], position: int = 0) -> Constant | None:
    """A result of a node on constant inputs, if that is constant too."""
    if node.op == "Const":
        tensor = attribute(node, "value").tensor
        return Constant(lambda: tf.make_ndarray(tensor), may_be_scalar=not tensor.tensor_shape.dim)
    if node.op == "ReadVariableOp":
        return inputs[0]
    if node.op == "ResourceGather" and not attribute(node, "batch_dims").i:
        return Constant(lambda table, rows: table[rows], inputs)
    definition = op_definition(node.op)
    if definition is None or definition.is_stateful or node.op.startswith(_NEVER_CONSTANT):
        return None
    if not inputs or any(each.type in ("func", "list(func)") for each in definition.attr):
        return None
    types = [
        attribute(node, each.type_attr).type for each in definition.output_arg if each.type_attr
    ]
    if any(not tf.as_dtype(code).is_numpy_compatible for code in types) or any(
        each.type in (tf.variant.as_datatype_enum, tf.resource.as_datatype_enum)
        for each in definition.output_arg
    ):
        return None
    original = tf.compat.v1.NodeDef(name="result", op=node.op, attr=node.attr)
    return Constant(lambda *arrays: _run(original, arrays, position), inputs)


def _run(node: Any, arrays: Sequence[NDArray[Any]], position: int) -> Any:
    with tf.Graph().as_default() as graph:
        feeds = {tf.compat.v1.placeholder(tf.as_dtype(x.dtype), x.shape): x for x in arrays}
    node.input[:] = [placeholder.op.name for placeholder in feeds]
    for name in [name for name in node.attr if name.startswith("_")]:
        del node.attr[name]
    definition = graph.as_graph_def()
    definition.node.append(node)
    with _session(definition) as session:
        try:
            return session.run(
                f"result:{position}", {each.name: array for each, array in feeds.items()}
            )
        except tf.errors.OpError as error:
            raise ConversionError(f"{node.op} fails on its constants: {cause_of(error)}") from error


def _session(definition: Any) -> Any:
    with tf.Graph().as_default() as graph:
        tf.graph_util.import_graph_def(definition, name="")
    return tf.compat.v1.Session(graph=graph, config=_RUN_ONCE)


def of_variables(model: ScratchModel, nodes: Sequence[Any]) -> dict[str, Constant]:
    """By node name. The first value that is asked for reads them all, which takes no longer."""
    ranks = {node.name: len(attribute(node, "shape").shape.dim) for node in nodes}
    values = cache(lambda: _restore(model, list(ranks)))
    return {
        name: Constant(lambda name=name: values()[name], may_be_scalar=rank == 0)
        for name, rank in ranks.items()
    }


def _restore(model: ScratchModel, names: Sequence[str]) -> Any:
    with restored_session(model.stored_meta_graph(), model.folder, names) as session:
        reads = {name: _read(session.graph.get_operation_by_name(name)) for name in names}
        return session.run(reads)


@contextmanager
def restored_session(stored: Any, folder: Path, names: Sequence[str]) -> Iterator[Any]:
    """A session with these nodes of a meta graph, whose checkpoint is in `folder`."""
    saver, whole = stored.saver_def, stored.graph_def
    prefix = folder / "variables" / "variables"
    has_checkpoint = saver.restore_op_name and prefix.with_suffix(".index").exists()
    restoring = [saver.restore_op_name, saver.filename_tensor_name] if has_checkpoint else []
    # The rest of the graph may have ops that TensorFlow does not know.
    needed = Body(whole.node, is_function=False).leading_to([*restoring, *names])
    part = type(whole)(node=[x for x in whole.node if x.name in needed], versions=whole.versions)
    for node in part.node:
        node.attr.pop("_class", None)  # It may name a node that is gone.
    drop_unreachable(part, {each.signature.name: each for each in whole.library.function})
    with _session(part) as session:
        try:
            if has_checkpoint:
                session.run(saver.restore_op_name, {saver.filename_tensor_name: str(prefix)})
            yield session
        except tf.errors.OpError as error:
            raise ConversionError(f"{UNREADABLE}: {cause_of(error)}") from error


def _read(variable: Any) -> Any:
    if variable.type != "VarHandleOp":
        return variable.outputs[0]
    dtype = variable.get_attr("dtype")
    return tf.raw_ops.ReadVariableOp(resource=variable.outputs[0], dtype=dtype)
