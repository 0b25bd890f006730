"""The packages that only some sources need."""

from __future__ import annotations

import importlib
import importlib.util


def require_tensorflow() -> None:
    """Call it before importing a module that uses TensorFlow."""
    if importlib.util.find_spec("tensorflow") is None:
        raise ModuleNotFoundError(
            "this step needs TensorFlow: install tflite-ops with its [converter] extra",
            name="tensorflow",
        )
    tensorflow = importlib.import_module("tensorflow")
    if not hasattr(getattr(tensorflow, "lite", None), "TFLiteConverter"):
        raise ImportError(
            "the installed TensorFlow has no tf.lite converter; install tflite-ops with its "
            "[converter] extra, which chooses a release that has",
            name="tensorflow.lite",
        )
