"""The ops of Keras 2's and TensorFlow 1's optimizers, as reads, arithmetic and assignments.

A rule gets a node's inputs and flags by TensorFlow's names, with a value for each variable, and
replaces those values. It serves the dense op and the sparse one, which applies it to some rows.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import tensorflow as tf

from ...internals import op_definition
from .. import graphs
from ..values import Value
from .common import Form, length
from .scatter import with_rows


def _descent(s: Any) -> None:
    s.var -= s.alpha * s.grad


def _proximal_step(s: Any, rate: Any) -> None:
    moved = s.var - rate * s.grad
    s.var = _shrunk(moved, rate * tf.maximum(s.l1, 0)) / (1 + rate * s.l2)


def _shrunk(x: Any, amount: Any) -> Any:
    return tf.sign(x) * tf.maximum(abs(x) - amount, 0)


def _momentum(s: Any) -> None:
    s.accum = s.accum * s.momentum + s.grad
    s.var -= s.lr * (s.grad + s.accum * s.momentum if s.use_nesterov else s.accum)


def _keras_momentum(s: Any) -> None:
    step = s.grad * s.lr
    s.accum = s.accum * s.momentum - step
    s.var += s.accum * s.momentum - step if s.use_nesterov else s.accum


def _adagrad(s: Any) -> None:
    if s.update_slots:
        s.accum += tf.square(s.grad)
    s.var -= s.grad * s.lr / (tf.sqrt(s.accum) + getattr(s, "epsilon", 0))


def _proximal_adagrad(s: Any) -> None:
    s.accum += tf.square(s.grad)
    _proximal_step(s, s.lr / tf.sqrt(s.accum))


def _dual_averaging(s: Any) -> None:
    steps = tf.cast(s.global_step, s.var.dtype)
    s.gradient_accumulator += s.grad
    s.gradient_squared_accumulator += tf.square(s.grad)
    total = _shrunk(s.gradient_accumulator, steps * tf.maximum(s.l1, 0))
    s.var = -s.lr * total / (s.l2 * steps * s.lr + tf.sqrt(s.gradient_squared_accumulator))


def _averaged(mean: Any, x: Any, decay: Any) -> Any:
    return mean + (x - mean) * (1 - decay)


def _adadelta(s: Any) -> None:
    s.accum = _averaged(s.accum, tf.square(s.grad), s.rho)
    update = tf.sqrt(s.accum_update + s.epsilon) / tf.sqrt(s.accum + s.epsilon) * s.grad
    s.var -= update * s.lr
    s.accum_update = _averaged(s.accum_update, tf.square(update), s.rho)


def _rms_prop(s: Any) -> None:
    variance = s.ms = _averaged(s.ms, tf.square(s.grad), s.rho)
    if hasattr(s, "mg"):
        s.mg = _averaged(s.mg, s.grad, s.rho)
        variance -= tf.square(s.mg)
    s.mom = s.mom * s.momentum + s.grad * s.lr / tf.sqrt(variance + s.epsilon)
    s.var -= s.mom


def _adam(s: Any) -> None:
    rate = s.lr * tf.sqrt(1 - s.beta2_power) / (1 - s.beta1_power)
    direction = s.m = _averaged(s.m, s.grad, s.beta1)
    variance = s.v = _averaged(s.v, tf.square(s.grad), s.beta2)
    if hasattr(s, "vhat"):
        variance = s.vhat = tf.maximum(s.vhat, s.v)
    elif s.use_nesterov:
        direction = _averaged(s.m, s.grad, s.beta1)
    s.var -= direction * rate / (tf.sqrt(variance) + s.epsilon)


def _adamax(s: Any) -> None:
    s.m = _averaged(s.m, s.grad, s.beta1)
    s.v = tf.maximum(s.beta2 * s.v, abs(s.grad))
    s.var -= s.lr / (1 - s.beta1_power) * (s.m / (s.v + s.epsilon))


def _ftrl(s: Any) -> None:
    grad = s.grad + 2 * s.l2_shrinkage * s.var if hasattr(s, "l2_shrinkage") else s.grad
    before = s.accum**-s.lr_power
    s.accum += tf.square(s.grad)
    after = s.accum**-s.lr_power
    if s.multiply_linear_by_lr:
        s.linear += grad * s.lr - (after - before) * s.var
        l1, quadratic = s.l1 * s.lr, after + 2 * s.l2 * s.lr
    else:
        s.linear += grad - (after - before) / s.lr * s.var
        l1, quadratic = s.l1, after / s.lr + 2 * s.l2
    s.var = tf.where(abs(s.linear) > l1, (l1 * tf.sign(s.linear) - s.linear) / quadratic, 0)


def _by_signs(s: Any) -> None:
    s.m = _averaged(s.m, s.grad, s.beta)
    agreement = s.sign_decay * tf.sign(s.grad) * tf.sign(s.m)
    scale = tf.exp(s.logbase * agreement) if hasattr(s, "logbase") else s.alpha + agreement
    s.var -= s.lr * scale * s.grad


_RULES: dict[str, Callable[[Any], None]] = {
    "AdaMax": _adamax,
    "Adadelta": _adadelta,
    "Adagrad": _adagrad,
    "AdagradDA": _dual_averaging,
    "AdagradV2": _adagrad,
    "Adam": _adam,
    "AdamWithAmsgrad": _adam,
    "AddSign": _by_signs,
    "CenteredRMSProp": _rms_prop,
    "Ftrl": _ftrl,
    "FtrlV2": _ftrl,
    "GradientDescent": _descent,
    "KerasMomentum": _keras_momentum,
    "Momentum": _momentum,
    "PowerSign": _by_signs,
    "ProximalAdagrad": _proximal_adagrad,
    "ProximalGradientDescent": lambda s: _proximal_step(s, s.alpha),
    "RMSProp": _rms_prop,
}
OPS = {
    name: rule
    for kind, rule in _RULES.items()
    for name in (f"ResourceApply{kind}", f"ResourceSparseApply{kind}")
    if op_definition(name)
}

Values = dict[str, Any]


def apply(node: Value) -> Form:
    definition, rule, dtype = op_definition(node.op), OPS[node.op], node.dtype
    names = ["grad" if each.name == "delta" else each.name for each in definition.input_arg]
    flags = {x.name: node.attribute(x.name).b for x in definition.attr if x.type == "bool"}
    operands = dict(zip(names, node.inputs, strict=True))
    slots = [x.name for x in definition.input_arg if x.type == tf.resource.as_datatype_enum]
    shape = _shape_of_variable(operands["var"])
    # Keras sums the gradients of each row first.
    may_repeat = "indices" in operands and operands["indices"].op != "Unique"

    def form(*inputs: Any) -> None:
        given = dict(zip(names, inputs, strict=True))

        def step(values: Values, grad: Any) -> Values:
            state = SimpleNamespace(**{**flags, **given, **values, "grad": grad})
            rule(state)
            return {name: getattr(state, name) for name in slots}

        old = {name: tf.raw_ops.ReadVariableOp(resource=given[name], dtype=dtype) for name in slots}
        for each in old.values():
            each.set_shape(shape)
        if "indices" in given:
            update = _update_in_rounds if may_repeat else _update_rows
            new = update(step, old, given["grad"], given["indices"])
        else:
            new = step(old, given["grad"])
        for name in slots:
            tf.raw_ops.AssignVariableOp(resource=given[name], value=new[name])

    return form


def _shape_of_variable(handle: Value) -> Any:
    is_known = handle.op == "VarHandleOp"
    return tf.TensorShape(graphs.attribute(handle.node, "shape").shape if is_known else None)


def _update_rows(step: Form, values: Mapping[str, Any], grad: Any, rows: Any) -> Values:
    changed = step({name: tf.gather(x, rows) for name, x in values.items()}, grad)
    return {name: with_rows(x, rows, changed[name]) for name, x in values.items()}


def _update_in_rounds(step: Form, values: Mapping[str, Any], grad: Any, rows: Any) -> Values:
    """A row that is named again takes another step, so each round takes each row's next one."""

    def one_round(values: Values, waiting: Any) -> tuple[Values, Any]:
        distinct, groups = tf.unique(tf.gather(rows, waiting))
        firsts = tf.math.unsorted_segment_min(waiting, groups, length(distinct))
        later = tf.where(waiting > tf.gather(firsts, groups))
        values = _update_rows(step, values, tf.gather(grad, firsts), distinct)
        return values, tf.gather(waiting, tf.reshape(later, [-1]))

    shapes = {name: x.shape for name, x in values.items()}, tf.TensorShape([None])
    start = dict(values), tf.range(length(rows))
    done, _ = tf.while_loop(lambda _, waiting: length(waiting) > 0, one_round, start, shapes)
    return dict(done)
