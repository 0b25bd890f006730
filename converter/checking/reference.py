"""What TensorFlow itself computes for a source, to compare a converted model with."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import tensorflow as tf
from numpy.typing import NDArray

from ..errors import ConversionError
from ..own_composites import in_graph
from ..sources import saving, tflite_files
from ..sources.declarations import Inputs, Outputs

Arrays = Mapping[str, NDArray[Any]]


def save_source(source: Any, folder: Path, **loading: Any) -> saving.Source:
    if tflite_files.is_tflite(source):
        raise ConversionError(
            "a .tflite file holds no TensorFlow model; give what it was made from"
        )
    saved = saving.save(source, folder, **loading)
    in_graph.make_loadable(saved.model)
    return saved


def reference_functions(
    source: Any,
    *,
    custom_objects: Mapping[str, Any] | None = None,
    safe_mode: bool = True,
    inputs: Inputs = None,
    outputs: Outputs = None,
) -> dict[str, Callable[[Arrays], dict[str, NDArray[Any]]]]:
    """Per signature, a function from named inputs to named outputs, named as `convert` would."""
    with tempfile.TemporaryDirectory() as folder:
        saved = save_source(
            source,
            Path(folder),
            custom_objects=custom_objects,
            safe_mode=safe_mode,
            inputs=inputs,
            outputs=outputs,
        )
        loaded = tf.saved_model.load(folder, saved.model.tags)

    def call(key: str, inputs: Arrays) -> dict[str, NDArray[Any]]:
        saved_names = saved.declarations[key].inputs if saved.declarations else {}
        tensors = {saved_names.get(name, name): tf.constant(x) for name, x in inputs.items()}
        return {name: y.numpy() for name, y in loaded.signatures[key](**tensors).items()}

    return {key: partial(call, key) for key in saved.model.signature_keys}
