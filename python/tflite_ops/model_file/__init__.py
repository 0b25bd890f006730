"""Loads, edits and saves a .tflite file, without TensorFlow.

In memory, operators hold their tensors rather than indices, so a pass only edits lists of
operators. `to_bytes` numbers everything again and leaves out tensors that nothing mentions.
"""

from .graph import (
    ABSENT,
    Model,
    Operator,
    Quantization,
    Signature,
    Subgraph,
    Tensor,
    constant,
    operator,
)
from .reader import load
from .schema import ModelError, builtin_options, schema
from .writer import file_size, save, to_bytes

__all__ = [
    "ABSENT",
    "Model",
    "ModelError",
    "Operator",
    "Quantization",
    "Signature",
    "Subgraph",
    "Tensor",
    "builtin_options",
    "constant",
    "file_size",
    "load",
    "operator",
    "save",
    "schema",
    "to_bytes",
]
