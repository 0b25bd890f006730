"""What a user's configured tf.lite.TFLiteConverter asks for, in the terms of our own passes."""

from __future__ import annotations

import copy
import os
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Literal

Quantize = Literal["dynamic", "float16", "int8", "int16x8"]

# TensorFlow is imported where it is used, since a .tflite source can do without it.
_INT8 = "TFLITE_BUILTINS_INT8"
_INT16 = "EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8"


@dataclass(frozen=True)
class Settings:
    quantize: Quantize | None = None
    calibration: Any = None
    input_type: str = "float32"
    output_type: str = "float32"
    attributes: dict[str, Any] = field(default_factory=dict)
    """All of the converter's, by name."""

    @classmethod
    def of(cls, source: Any) -> Settings:
        if isinstance(source, bytes | bytearray | memoryview | str | os.PathLike):
            return cls()
        import tensorflow as tf

        from . import internals

        if not internals.is_converter(source):
            return cls()
        dataset = source.representative_dataset
        return cls(
            _quantize_mode(source),
            getattr(dataset, "input_gen", dataset),
            tf.as_dtype(source.inference_input_type).name,
            tf.as_dtype(source.inference_output_type).name,
            internals.converter_settings(source),
        )

    @property
    def is_integer_only(self) -> bool:
        target = self.attributes.get("target_spec")
        return target is not None and _op_sets(target) in ({_INT16}, {_INT8})

    @property
    def integer_ends(self) -> tuple[bool, bool]:
        return self.input_type != "float32", self.output_type != "float32"

    def for_stock_converter(
        self, allow_ops: Collection[str], *, applies_ranges: bool
    ) -> dict[str, Any]:
        """It converts in float or with trained ranges, since it cannot calibrate our ops."""
        import tensorflow as tf

        ops = tf.lite.OpsSet
        target = copy.copy(self.attributes.get("target_spec", tf.lite.TargetSpec()))
        has_flex = ops.SELECT_TF_OPS in target.supported_ops or any(
            name.startswith("Flex") for name in allow_ops
        )
        target.supported_ops = {ops.TFLITE_BUILTINS, *([ops.SELECT_TF_OPS] if has_flex else [])}
        target.supported_types = set()
        optimizations = {tf.lite.Optimize.EXPERIMENTAL_SPARSITY}
        optimizations &= {*self.attributes.get("optimizations", ())}
        if applies_ranges:
            optimizations.add(tf.lite.Optimize.DEFAULT)
        return self.attributes | {
            "target_spec": target,
            "optimizations": optimizations,
            "representative_dataset": None,
            "inference_input_type": tf.float32,
            "inference_output_type": tf.float32,
        }


def _op_sets(target: Any) -> set[str]:
    return {each.name for each in target.supported_ops}


def _quantize_mode(converter: Any) -> Quantize | None:
    import tensorflow as tf

    target = converter.target_spec
    is_integer_only = {_INT16, _INT8} & _op_sets(target)
    if not (
        {*converter.optimizations} - {tf.lite.Optimize.EXPERIMENTAL_SPARSITY} or is_integer_only
    ):
        return None
    if _INT16 in _op_sets(target):
        return "int16x8"
    if tf.float16 in target.supported_types:
        return "float16"
    return "int8" if converter.representative_dataset is not None or is_integer_only else "dynamic"
