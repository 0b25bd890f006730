"""The source's side of a comparison: its graph in a session, with variables of its own."""

from __future__ import annotations

import math
import shutil
import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tensorflow as tf

from ...ops import tables
from ..errors import cause_of
from ..graph import graphs
from ..samples import Sample
from ..sources import initializers
from ..sources.saving import Source
from . import factorisations, large_constants, taps
from .child import Failure
from .effects import confine_checkpoints, remove_effects
from .gpu_only import spell_out_gpu_ops
from .interpreter import Arrays
from .noise import add_noise
from .open_cases import fail_on_open_cases
from .random_streams import settle_random_streams
from .verdicts import CannotCheck

Kind = Literal["plain", "noisy", "turned", "strict"]
"""A noisy graph rounds differently at each call, a turned one also chooses other signs for its
eigenvectors, and a strict one fails on the open cases."""

# Unoptimised, the graph computes what eager TensorFlow does.
_AS_WRITTEN = tf.compat.v1.ConfigProto(
    device_count={"GPU": 0},
    allow_soft_placement=True,
    graph_options={
        "optimizer_options": {"opt_level": "L0"},
        "rewrite_options": {"disable_meta_optimizer": True},
    },
)


@dataclass(frozen=True)
class Graph:
    """The source's graph, set aside in its scratch folder before the converter edits it."""

    path: Path
    inputs: dict[str, dict[str, str]]
    """For each signature, the tensor behind each name."""
    outputs: dict[str, dict[str, str]]

    @classmethod
    def set_aside(cls, source: Source) -> Graph:
        path = source.model.folder / "unedited_meta_graph.pb"
        path.write_bytes(source.model.stored_meta_graph().SerializeToString())
        inputs, outputs = {}, {}
        for key, signature in source.model.signatures.items():
            declared = source.declarations.get(key)
            names = declared.inputs if declared else {name: name for name in signature.inputs}
            inputs[key] = {name: signature.inputs[saved].name for name, saved in names.items()}
            outputs[key] = {name: each.name for name, each in signature.outputs.items()}
        return cls(path, inputs, outputs)

    def open(self, kind: Kind = "plain", *, tapped: Collection[str] = ()) -> Session:
        return Session(self, kind, tapped)


class Session:
    def __init__(self, graph: Graph, kind: Kind = "plain", tapped: Collection[str] = ()) -> None:
        """`tapped` names nodes whose results `run` gives in place of the outputs."""
        self._inputs, self._outputs = graph.inputs, graph.outputs
        meta_graph = tf.compat.v1.MetaGraphDef.FromString(graph.path.read_bytes())
        definition, saver = meta_graph.graph_def, meta_graph.saver_def
        prefix = graph.path.parent / "variables" / "variables"
        has_variables = saver.restore_op_name and prefix.with_suffix(".index").exists()
        self._restorers = [saver.restore_op_name] if has_variables else []
        self._checkpoint = {saver.filename_tensor_name: str(prefix)} if has_variables else {}
        filling = initializers.node_names(meta_graph)
        assets = initializers.assets(meta_graph, graph.path.parent)

        fetched = [each for named in graph.outputs.values() for each in named.values()]
        fed = [each for named in graph.inputs.values() for each in named.values()]
        _prune(definition, [*fetched, *fed, *filling, *self._restorers, *self._checkpoint])
        running, functions = _needed(definition, [*fetched, *filling])
        nodes = [*running, *(node for each in functions.values() for node in each.node_def)]
        self.has_state = graphs.writes_variables(nodes) or graphs.writes_tables(nodes)
        self.has_open_signs = factorisations.has_open_signs(nodes)
        factorisations.refuse_lapack(nodes)
        self._saved = graph.path.parent / f"saved_{uuid.uuid4().hex}"
        path = self._saved / "checkpoint"
        self._has_files = confine_checkpoints(definition, running, functions.values(), path)
        self.has_state |= self._has_files
        if any(node.op == tables.EXPORT for node in nodes):
            raise CannotCheck("a lookup table's export() has an arbitrary order")
        remove_effects(nodes)
        for node in nodes:
            if node.op in ("TopK", "TopKV2"):  # Any order would be right, and the builtin sorts.
                node.attr["sorted"].b = True
        self.makers = {
            key: {name: taps.maker(definition, each) for name, each in named.items()}
            for key, named in graph.outputs.items()
        }
        """For each output, the name of the node that computes it."""
        spell_out_gpu_ops(definition)
        settle_random_streams(definition)
        factorisations.clear_unset_triangles(definition)
        if kind == "strict":
            fail_on_open_cases(definition)
        if kind in ("noisy", "turned"):
            renamed = add_noise(definition, turns_vectors=kind == "turned")
            self._outputs = {
                key: {name: renamed.get(each, each) for name, each in named.items()}
                for key, named in graph.outputs.items()
            }
        if tapped:
            self._outputs = taps.add_taps(definition, graph.outputs, tapped)
        present = {node.name for node in definition.node}
        assets = {each: path for each, path in assets.items() if each.split(":")[0] in present}
        constants = large_constants.move_out(definition)
        try:
            with tf.Graph().as_default() as imported:
                tf.graph_util.import_graph_def(definition, name="")
                fills = [large_constants.assignment(*each) for each in constants.items()]
            self._session = tf.compat.v1.Session(graph=imported, config=_AS_WRITTEN)
            values = zip(fills, constants.values(), strict=True)
            self._session.run([op for op, _ in fills], {fed: x for (_, fed), x in values})
            self.reset()
            self._session.run(filling, assets)
        except (tf.errors.OpError, ValueError) as error:
            raise CannotCheck(f"TensorFlow cannot load the source: {cause_of(error)}") from error

    def reset(self) -> None:
        if self._has_files:
            shutil.rmtree(self._saved, ignore_errors=True)
            self._saved.mkdir()
        self._session.run(self._restorers, self._checkpoint)

    def run(self, call: Sample, seconds: float = math.inf) -> Arrays | Failure:
        feeds = {self._inputs[call.key][name]: x for name, x in call.inputs.items()}
        timeout = int(1000 * seconds) if math.isfinite(seconds) else 0
        options = tf.compat.v1.RunOptions(timeout_in_ms=timeout)
        try:
            results = self._session.run(self._outputs[call.key], feeds, options)
        except tf.errors.DeadlineExceededError:
            return Failure("time", f"it did not finish in {seconds:.0f} s")
        except (tf.errors.OpError, ValueError) as error:
            return Failure("error", cause_of(error))
        # NumPy's own strings would lose their last NULs.
        return {
            n: np.asarray(y, object if isinstance(y, bytes) else None) for n, y in results.items()
        }

    def close(self) -> None:
        self._session.close()


def _needed(definition: Any, references: Collection[str]) -> tuple[list[Any], dict[str, Any]]:
    names = graphs.Body(definition.node, is_function=False).leading_to(references)
    nodes = [node for node in definition.node if node.name in names]
    functions = {each.signature.name: each for each in definition.library.function}
    return nodes, graphs.reachable(nodes, functions)


def _prune(definition: Any, references: Collection[str]) -> None:
    """Most of a SavedModel's functions are for training and saving, and are slow to import."""
    nodes, functions = _needed(definition, references)
    names = {node.name for node in nodes}
    _keep(definition.node, lambda node: node.name in names)
    _keep(definition.library.function, lambda each: each.signature.name in functions)
    definition.library.ClearField("gradient")
    for node in definition.node:
        node.attr.pop("_class", None)  # It may name a node that is gone.


def _keep(items: Any, is_kept: Callable[[Any], bool]) -> None:
    """In place, since a node may hold the weights."""
    for index in reversed(range(len(items))):
        if not is_kept(items[index]):
            del items[index]
