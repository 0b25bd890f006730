"""Finds the stock interpreters, which have one interface under three names."""

from __future__ import annotations

import importlib
import importlib.util
from types import ModuleType
from typing import Literal

Runtime = Literal["litert", "tflite-runtime", "tensorflow"]

# In order of preference: the module with the interpreter, and the distribution that installs it.
_RUNTIMES = {
    "litert": ("ai_edge_litert.interpreter", "ai-edge-litert"),
    "tflite-runtime": ("tflite_runtime.interpreter", "tflite-runtime 'numpy<2'"),
    "tensorflow": ("tensorflow.lite.python.interpreter", "tensorflow"),
}
NAMES = tuple(_RUNTIMES)
INTERPRETER_MODULES = tuple(module for module, _ in _RUNTIMES.values())


def installed() -> list[str]:
    return [
        name
        for name, (module, _) in _RUNTIMES.items()
        if importlib.util.find_spec(module.partition(".")[0])
    ]


def interpreter_module(runtime: str | None = None) -> ModuleType:
    """The module with `Interpreter` and `load_delegate`; by default the first that is installed."""
    if runtime is not None and runtime not in _RUNTIMES:
        raise ValueError(f"unknown runtime {runtime!r}; choose from {', '.join(NAMES)}")
    present = installed()
    if not present and runtime is None:
        raise ModuleNotFoundError(
            "no TensorFlow Lite runtime is installed: `pip install ai-edge-litert`, or on 32-bit "
            "ARM `pip install tflite-runtime 'numpy<2'`. tflite_ops.math works without one"
        )
    runtime = runtime or present[0]
    module, distribution = _RUNTIMES[runtime]
    if runtime not in present:
        other = f", or use runtime={present[0]!r}, which is" if present else ""
        raise ModuleNotFoundError(
            f"the runtime {runtime!r} is not installed: `pip install {distribution}`{other}"
        )
    return importlib.import_module(module)
