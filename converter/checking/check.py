"""Compares a converted model with its source."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from ...registrar import Interpreter
from ..errors import ConversionError


def check_examples(
    content: bytes, references: Mapping[str, Callable[..., Any]], examples: Iterable[Any]
) -> None:
    interpreter = Interpreter(model_content=content)
    for inputs in examples:
        for key, reference in references.items():
            got = interpreter.get_signature_runner(key)(**inputs)
            for name, expected in reference(inputs).items():
                if got[name].shape != expected.shape or not np.allclose(
                    got[name], expected, 1e-3, 1e-3, equal_nan=True
                ):
                    raise ConversionError(f"the output {name!r} differs from TensorFlow's")
