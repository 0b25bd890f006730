"""Spells the N-dimensional FFTs, which TensorFlow cannot run on a CPU, in its 1-D ones."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import tensorflow as tf

from ..graph import graphs
from .nodes import operands, traced_whole


def spell_out_gpu_ops(graph: Any) -> None:
    added: dict[str, Any] = {}
    bodies = [(graph.node, False), *((each.node_def, True) for each in graph.library.function)]
    for nodes, is_function in bodies:
        for node in nodes:
            if re.fullmatch("I?R?FFTND", node.op):
                traced = _transform(node.op.removesuffix("ND"), operands(node)[0][0].dtype)
                inner = traced.graph.as_graph_def().library.function
                added |= {each.signature.name: each for each in (traced.function_def, *inner)}
                # Both name their result "output", so its readers need no change.
                body = graphs.Body(nodes, is_function=is_function)
                body.replace_with_call(node, traced.function_def.signature, node.input[:3])
    graph.library.function.extend(added.values())


@cache
def _transform(kind: str, dtype: Any) -> Any:
    """Over the last axes, which are the only ones that TensorFlow and our kernels take."""
    complex_rows = tf.signal.ifft if kind.startswith("I") else tf.signal.fft

    def transform(x: Any, lengths: Any, _axes: Any) -> Any:
        n, others = lengths[-1], lengths[:-1] if "R" in kind else lengths
        first = tf.rank(x) - tf.size(lengths)
        if kind == "RFFT":
            x = _along(x, tf.rank(x) - 1, n, lambda rows: tf.signal.rfft(rows, [n]))
        _, x = tf.while_loop(
            lambda i, _: i < tf.size(others),
            lambda i, x: (i + 1, _along(x, first + i, others[i], complex_rows)),
            [0, x],
            [tf.TensorShape([]), tf.TensorShape(None)],
        )
        if kind == "IRFFT":
            x = _along(x, tf.rank(x) - 1, n // 2 + 1, lambda rows: tf.signal.irfft(rows, [n]))
        return x

    return traced_whole(transform, dtype, tf.int32, tf.int32)


def _along(x: Any, axis: Any, n: Any, of_rows: Callable[[Any], Any]) -> Any:
    """The axis is first cropped or padded to n."""
    sizes = tf.shape(x)
    before, after = sizes[:axis], sizes[axis + 1 :]
    x = tf.reshape(x, [tf.reduce_prod(before), sizes[axis], tf.reduce_prod(after)])
    y = of_rows(tf.transpose(tf.pad(x, [[0, 0], [0, n], [0, 0]])[:, :n], [0, 2, 1]))
    return tf.reshape(tf.transpose(y, [0, 2, 1]), tf.concat([before, tf.shape(y)[2:], after], 0))
