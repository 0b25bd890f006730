"""The error of float32 ops converted with `builtins_only=True`, on a bare LiteRT."""

from __future__ import annotations

import json

import numpy as np

from tflite_ops.files import replacing
from tflite_ops.language.dtypes import float32

from .cases import Case
from .check import sample
from .flushed import flushed_errors
from .records import FOLDER

_PATH = FOLDER.with_name("lowered.json")


def read() -> dict[str, float | None]:
    """By the name of the case; None where the converter refuses it."""
    return dict(json.loads(_PATH.read_text(encoding="utf-8")))


def record(chosen: list[Case], samples: int) -> None:
    errors = {
        case.name: _error(case, samples) for case in chosen if case.signature.dtype is float32
    }
    with replacing(_PATH) as stream:
        stream.write(f"{json.dumps(errors, indent=1)}\n".encode())


def _error(case: Case, samples: int) -> float | None:
    from tflite_ops.converter import ConversionError
    from tflite_ops.converter.lowering.builtins_only import lowered_runner

    try:
        run = lowered_runner(case.op, case.signature, case.attributes)
    except ConversionError:
        return None
    inputs = sample(case, {}, samples)
    with np.errstate(invalid="ignore"):
        return round(float(flushed_errors(case, inputs, run(inputs)).max()), 4)
