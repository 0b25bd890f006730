"""The ops that TensorFlow Lite lacks or gets wrong, for any stock interpreter."""

# Nothing is imported until it is used: the build imports this package before the library exists,
# and with no NumPy.
from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import math
    from .arrays.own import op
    from .hosts.installing import install
    from .ops.own_composites import composite
    from .runtime.library import library_path
    from .runtime.registrar import Interpreter, load_delegate, registerer

__all__ = [
    "Interpreter",
    "composite",
    "install",
    "library_path",
    "load_delegate",
    "math",
    "op",
    "registerer",
]

_HOMES = {
    "Interpreter": "runtime.registrar",
    "composite": "ops.own_composites",
    "install": "hosts.installing",
    "library_path": "runtime.library",
    "load_delegate": "runtime.registrar",
    "op": "arrays.own",
    "registerer": "runtime.registrar",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("math", "converter"):
            return importlib.import_module(f"{__name__}.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
        globals()[name] = value
        return value


def __dir__() -> list[str]:
    return __all__
