"""Turns a TensorFlow model into a .tflite file that runs on stock runtimes with our library."""

import importlib.util

if importlib.util.find_spec("tensorflow") is None:
    raise ModuleNotFoundError(
        "converting needs TensorFlow: install tflite-ops with its [converter] extra",
        name="tensorflow",
    )

from .checking.reference import reference_functions
from .errors import ConversionError
from .keras_layer import OpLayer
from .pipeline import convert

__all__ = ["ConversionError", "OpLayer", "convert", "reference_functions"]
