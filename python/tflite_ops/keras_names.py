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

    def on_keras(keras: Any) -> None:
        register(function)
        if keras.backend.backend() == "tensorflow":
            importlib.import_module(f"{__package__}.converter")  # Registers the op's layer.

    if importlib.util.find_spec("tensorflow"):
        import wrapt  # TensorFlow requires it.

        wrapt.register_post_import_hook(on_keras, "keras")
