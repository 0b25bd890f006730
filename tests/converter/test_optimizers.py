"""Optimizers change their variables as TensorFlow's do, over several steps."""

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from converting import assert_close
from support import RUNTIMES, Runner

from tflite_ops import converter
from tflite_ops.converter.graph.forms import optimizers
from tflite_ops.converter.internals import op_definition

SIGNATURE = [tf.TensorSpec([None], tf.int32, "rows"), tf.TensorSpec([5, 3], name="grad")]
START = np.random.default_rng(0).uniform(0.5, 1, (5, 3)).astype(np.float32)
CALLS = [
    {"rows": np.int32(rows), "grad": np.random.default_rng(rows).normal(size=(5, 3)).astype("f")}
    for rows in ([3, 0], [1, 4, 1, 1, 0], [2], [0, 3, 3])
]
# fmt: off
SCALARS = {
    "lr": 0.1, "alpha": 0.3, "rho": 0.9, "epsilon": 0.01, "momentum": 0.8, "l1": 0.2, "l2": 0.05,
    "l2_shrinkage": 0.02, "lr_power": -0.6, "beta": 0.7, "beta1": 0.85, "beta2": 0.95,
    "beta1_power": 0.6, "beta2_power": 0.75, "sign_decay": 0.4, "logbase": 1.1, "global_step": 3,
}
# fmt: on


def assert_follows_tensorflow(step):
    function = tf.function(step, SIGNATURE, autograph=False)
    content = converter.convert(function, check=False)
    expected = [function(**call) for call in CALLS]
    for runtime in RUNTIMES:
        with Runner(content, runtime) as runner:
            for call, values in zip(CALLS, expected, strict=True):
                # 1 - 0.999 ** n leaves Adam's first steps four digits.
                assert_close(runner(call), values, 1e-4, 1e-5)


def test_every_apply_op_with_each_flag_and_repeated_rows():
    cases = {}
    for op in optimizers.OPS:
        definition = op_definition(op)
        flags = {x.name: x.default_value.b for x in definition.attr if x.type == "bool"}
        del flags["use_locking"]
        slots = [x.name for x in definition.input_arg if x.type == tf.resource.as_datatype_enum]
        for changed in [{}, *({name: not value} for name, value in flags.items())]:
            variables = {name: tf.Variable(START * (0.1 if name == "mg" else 1)) for name in slots}
            cases["_".join([op, *changed])] = op, changed, variables

    def step(rows, grad):
        results = {}
        for label, (op, flags, variables) in cases.items():
            own = tf.gather(grad, tf.range(tf.size(rows))) if "Sparse" in op else grad
            known = SCALARS | {"grad": own, "delta": own, "indices": rows}
            known |= {name: each.handle for name, each in variables.items()}
            given = {each.name: known[each.name] for each in op_definition(op).input_arg}
            getattr(tf.raw_ops, op)(**given, **flags)
            results[label] = tf.stack(list(variables.values()))
        return results

    assert_follows_tensorflow(step)


def test_the_optimizers_of_keras_on_dense_and_sparse_gradients():
    new, old = keras.optimizers, tf_keras.optimizers.legacy
    schedule = new.schedules.CosineDecay(0.1, 3)
    kinds = "SGD RMSprop Adam AdamW Adadelta Adagrad Adamax Adafactor Nadam Ftrl Lion Lamb"
    chosen = {name: getattr(new, name)(0.05) for name in kinds.split()} | {
        "nesterov": new.SGD(schedule, 0.9, nesterov=True, global_clipnorm=1.0),
        "amsgrad": new.Adam(0.05, amsgrad=True, use_ema=True, ema_overwrite_frequency=2),
        "accumulating": new.SGD(0.05, gradient_accumulation_steps=2, clipvalue=0.5),
        "old_adam": old.Adam(0.05),
        "old_momentum": old.SGD(0.05, 0.9),
    }
    weights = {
        name: [(tf if "old" in name else keras).Variable(START) for _ in range(2)]
        for name in chosen
    }

    def step(rows, grad):
        sparse = tf.IndexedSlices(tf.gather(grad, rows), rows, tf.constant([5, 3]))
        for name, optimizer in chosen.items():
            optimizer.apply_gradients(zip([grad, sparse], weights[name], strict=True))
        return {name: tf.stack([a + 0, b + 0]) for name, (a, b) in weights.items()}

    assert_follows_tensorflow(step)
