"""Gives our delegate to the interpreters that other people's code makes."""

from __future__ import annotations

import functools
import inspect
from types import ModuleType
from typing import Any

from ..runtime.library import LibraryPath, load
from ..runtime.registrar import load_delegate
from ..runtime.runtimes import INTERPRETER_MODULES
from ..runtime.strings import mend_scalar_strings
from .compiled_models import CompiledModels
from .imports import when_imported

_delegate: Any = None
_compiled_models: CompiledModels | None = None


def install(*, library: LibraryPath = None, **options: Any) -> None:
    """Makes each stock `Interpreter` and `CompiledModel` created from now on run our ops.

    An interpreter that is given our delegate, or a Flex delegate, stays as its caller made it.
    Another call replaces the library and the options.

    Args:
        library: A library from `tflite-ops build`, in place of the installed one.
        **options: The options of `load_delegate`.
    """
    global _delegate, _compiled_models
    _delegate = load_delegate(library=library, **options)
    if _compiled_models:
        _compiled_models.use(load(library), _delegate)
        return
    _compiled_models = CompiledModels(load(library), _delegate)
    for name in INTERPRETER_MODULES:
        when_imported(name, _add_to_interpreters)


def _add_to_interpreters(module: ModuleType) -> None:
    """Changes the class itself, which reaches its subclasses and those who imported it earlier."""
    stock = module.Interpreter.__init__
    signature = inspect.signature(stock)

    @functools.wraps(stock)
    def __init__(self: Any, *arguments: Any, **keywords: Any) -> None:
        call = signature.bind(self, *arguments, **keywords)
        theirs = list(call.arguments.get("experimental_delegates") or ())
        adds_ours = not any(map(_runs_tensorflows_ops, theirs))
        call.arguments["experimental_delegates"] = [_delegate] * adds_ours + theirs
        stock(*call.args, **call.kwargs)
        # Somebody's subclass is not ready for calls until its own __init__ has finished.
        if adds_ours and type(self).__module__ == module.__name__:
            mend_scalar_strings(self)

    module.Interpreter.__init__ = __init__


def _runs_tensorflows_ops(delegate: Any) -> bool:
    library = getattr(delegate, "_library", None)
    return hasattr(library, "tflite_ops_op_name") or hasattr(library, "TF_AcquireFlexDelegate")
