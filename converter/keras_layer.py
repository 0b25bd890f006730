"""The layer that stands for an op in a functional Keras model and in its .keras file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np

from ..arrays import keras_names
from ..arrays.calls import function_for
from ..ops import registry
from ..ops.definition import Op
from ..ops.stub import stock_ops
from . import tensors

# For a file that was saved with one of them as an activation.
for _op in stock_ops().values():
    keras_names.register(function_for(_op))


@keras.saving.register_keras_serializable("tflite_ops.converter")
class OpLayer(keras.layers.Layer):  # type: ignore[misc]
    """Applies the op named `op`, ours or your own. `tflite_ops.math` makes these for you.

    `constants` has one entry per input of the op: a number or a nested list, or None where the
    layer's next input goes.
    """

    def __init__(
        self,
        op: str,
        attributes: Mapping[str, Any] | None = None,
        constants: Sequence[Any] | None = None,
        **keywords: Any,
    ) -> None:
        super().__init__(**{"autocast": False, **keywords})
        # The .h5 loader puts a custom function in the place of any string that is its name.
        op = getattr(op, "__name__", op)
        if op not in registry.elementwise_ops():
            raise ValueError(f"no op is named {op!r}; import the file that defines it first")
        self.op_name = op
        self.attributes = dict(attributes or {})
        self.constants = list(constants or [None] * len(self._op.inputs))
        self.supports_masking = True

    @classmethod
    def on(cls, op: Op, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> Any:
        use = tensors.use_on(op, inputs, attributes)
        if any(isinstance(each, keras.Variable) for each in inputs):
            raise TypeError(f"call {op.name} on a variable inside the layer that owns it")
        stored: dict[str, Any] = use.all_attributes
        if op.takes_output_dtype:
            stored["dtype"] = use.signature.output.name
        symbolic = [each for each in inputs if isinstance(each, keras.KerasTensor)]
        constants = [
            None if isinstance(each, keras.KerasTensor) else np.asarray(each).tolist()
            for each in inputs
        ]
        return cls(op.name, stored, constants)(symbolic if len(symbolic) > 1 else symbolic[0])

    @property
    def _op(self) -> Op:
        return registry.elementwise_ops()[self.op_name]

    def call(self, inputs: Any) -> Any:
        given = iter(keras.tree.flatten(inputs))
        operands = [next(given) if each is None else each for each in self.constants]
        return tensors.apply(self._op, operands, self.attributes)

    def compute_mask(self, inputs: Any, previous_mask: Any) -> Any:
        return next((each for each in keras.tree.flatten(previous_mask) if each is not None), None)

    def get_config(self) -> dict[str, Any]:
        own = {"op": self.op_name, "attributes": self.attributes, "constants": self.constants}
        return {**super().get_config(), **own}
