"""Turns a TensorFlow model into a .tflite file that runs on stock runtimes with our library."""

# TensorFlow is imported only for a source that needs it, and never by the check's child process.
from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from ..arrays import keras_names
from .checking.verdicts import CheckWarning
from .errors import ConversionError
from .sources.requirements import require_tensorflow

if TYPE_CHECKING:
    from .checking.reference import reference_functions
    from .keras_layer import OpLayer
    from .pipeline import convert
    from .quantization import Report as QuantizationReport
    from .training import convert_trainable

__all__ = [
    "CheckWarning",
    "ConversionError",
    "OpLayer",
    "QuantizationReport",
    "convert",
    "convert_trainable",
    "reference_functions",
]

_HOMES = {
    "OpLayer": ("keras_layer", "OpLayer"),
    "QuantizationReport": ("quantization", "Report"),
    "convert": ("pipeline", "convert"),
    "convert_trainable": ("training", "convert_trainable"),
    "reference_functions": ("checking.reference", "reference_functions"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name in ("OpLayer", "convert_trainable", "reference_functions"):
            require_tensorflow()
        module, attribute = _HOMES[name]
        return getattr(importlib.import_module(f"{__name__}.{module}"), attribute)


def __dir__() -> list[str]:
    return __all__


keras_names.register_layer()
