"""Lets Keras save and reload a model that uses an op, as a layer or as `activation=`."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Callable
from typing import Any


def register(function: Callable[..., Any]) -> None:
    """Does nothing if Keras is not in use. The prefix keeps our `gelu` apart from its own."""
    if saving := getattr(sys.modules.get("keras"), "saving", None):
        saving.register_keras_serializable("tflite_ops")(function)


def register_own(function: Callable[..., Any]) -> None:
    """Importing the op's file is all that a user does before `load_model`, in either order."""
    _with_keras(lambda keras: register(function))
    register_layer()


def register_layer() -> None:
    """With the stock ops' functions. It imports nothing of TensorFlow until the user has."""

    def import_converter(keras: Any) -> None:
        is_keras_3 = hasattr(keras, "KerasTensor")
        if is_keras_3 and keras.backend.backend() == "tensorflow":
            importlib.import_module("tflite_ops.converter.keras_layer")

    _with_keras(import_converter)


def _with_keras(action: Callable[[Any], None]) -> None:
    """Now if Keras has been imported, else as soon as it is."""
    if importlib.util.find_spec("tensorflow"):
        import wrapt  # TensorFlow requires it.

        wrapt.register_post_import_hook(action, "keras")
