"""Users' own ops, which are made by the same mechanism as ours."""

from __future__ import annotations

import importlib.util
import inspect
import keyword
import math
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from ..language.expr import Expr, TraceError
from ..ops import registry
from ..ops.definition import Op
from .calls import function_for

# As in op_table.h.
_MOST_INPUTS = _MOST_ATTRIBUTES = 8

# The import during which each op was defined. A reload gives its module a new spec.
_specs: dict[str, object] = {}

_WHAT_IS_ALLOWED = (
    "An op's body works on one element at a time, with + - * /, comparisons, & | ~ and the "
    "functions of tflite_ops.math, such as m.sin, m.pow and m.where"
)


def op(body: Callable[..., Any]) -> Callable[..., Any]:
    """Makes an elementwise function of floats into an op, named in a model in CamelCase.

    Positional parameters are its inputs, which broadcast. Keyword-only parameters with a float or
    bool default are its attributes. The result is called like a function of `tflite_ops.math`, and
    `tflite-ops build --ops FILE.py` compiles its kernels.
    """
    if not inspect.isfunction(body):
        raise TypeError(f"@tflite_ops.op goes directly on a `def`, but got {body!r}")
    place = f"{body.__code__.co_filename}:{body.__code__.co_firstlineno}"
    if problem := _declaration_problem(body):
        raise TraceError(f"{place}: {problem}")
    new = Op(body, group="own")
    new.attributes = {
        name: default if isinstance(default, bool) else float(default)
        for name, default in new.attributes.items()
    }
    _trace(new, place)
    _register(new, place)
    return function_for(new)


def _declaration_problem(body: Callable[..., Any]) -> str | None:
    parameters = inspect.signature(body).parameters.values()
    attributes = [each for each in parameters if each.kind is each.KEYWORD_ONLY]
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", body.__name__):
        return f"{body.__name__} cannot name an op; write a `def` that starts with an ASCII letter"
    if keyword.iskeyword(body.__name__.rstrip("_")):
        return f"{body.__name__} would name the op like a keyword of Python; rename it"
    for each in parameters:
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            return f"an op cannot take {each}; name each input and attribute"
        if each.name == "out" or not each.name.isascii():
            return f"{each.name!r} cannot name a parameter of an op; rename it"
        if each not in attributes and each.default is not each.empty:
            return f"an input has no default; to make {each.name} an attribute, put `*,` before it"
        if each in attributes and not (
            isinstance(each.default, int | float) and math.isfinite(each.default)
        ):
            return f"the attribute {each.name} needs a finite float or a bool as its default"
    if (
        not 0 < len(parameters) - len(attributes) <= _MOST_INPUTS
        or len(attributes) > _MOST_ATTRIBUTES
    ):
        return f"an op takes 1 to {_MOST_INPUTS} inputs, and at most {_MOST_ATTRIBUTES} attributes"
    return None


def _trace(new: Op, place: str) -> None:
    """Traces every kernel now, so that a mistake shows where the op is defined."""
    for kernel in (each for signature in new.signatures for each in new.kernels(signature)):
        try:
            (result,) = kernel.graph.outputs
        except Exception as error:
            hint = "" if isinstance(error, TraceError) else f". {_WHAT_IS_ALLOWED}"
            line = _last_line_in(new.body.__code__.co_filename, error) or place
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise TraceError(f"{line}: in the op {new.name}: {cause}{hint}") from error
        if not isinstance(result, Expr) or result.dtype is not kernel.signature.output:
            raise TraceError(
                f"{place}: the op {new.name} must return one float computed from its inputs, got "
                f"{result!r}; to turn a condition into one, write m.where(condition, 1.0, 0.0)"
            )


def _last_line_in(file: str, error: BaseException) -> str | None:
    frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename == file]
    return f"{file}:{frames[-1].lineno}" if frames else None


def _register(new: Op, place: str) -> None:
    old = registry.all_ops().get(new.name)
    if isinstance(old, Op) and old.body.__code__ is new.body.__code__:
        raise ValueError(
            f"{place}: this `def` has already made the op {new.name}, and a model could not tell "
            "the two apart; define it once, with what varies as a keyword-only parameter"
        )
    if isinstance(old, Op) and old.group == "own" and _is_run_again(old, new):
        registry.unregister(old)
    try:
        if registry.find(new.custom_name) and not old:
            raise ValueError(f"the op name {new.custom_name!r} is already taken")
        registry.register(new)
    except ValueError as error:
        cause = str(error).partition(";")[0]
        raise ValueError(f"{place}: {cause}; rename it, for instance to my_{new.name}") from None
    _specs[new.name] = new.body.__globals__.get("__spec__")


def _is_run_again(old: Op, new: Op) -> bool:
    """A reloaded module or a notebook's cell replaces its op, but two definitions clash."""
    before, now = old.body.__code__, new.body.__code__
    if before.co_filename == now.co_filename:
        is_reloaded = _specs[old.name] is not new.body.__globals__.get("__spec__")
        return is_reloaded or before.co_firstlineno == now.co_firstlineno
    return old.body.__module__ == new.body.__module__ == "__main__"


def import_files(paths: Iterable[str | os.PathLike[str]]) -> list[ModuleType]:
    """Imports each file under its own name, as `import` would from its folder."""
    return [_import_file(Path(path).resolve(strict=True)) for path in paths]


def _import_file(path: Path) -> ModuleType:
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    name = path.stem
    # A file called keras.py must not take the place of Keras.
    while (owner := _file_of_module(name)) not in (None, path):
        name += "_"
    if owner and name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ValueError(f"{path} is not a .py file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:  # A training script may parse its arguments, and exit.
        del sys.modules[name]
        if str(error).startswith(str(path.parent)):
            raise
        line = _last_line_in(str(path), error) or path
        raise ImportError(f"{line}: {type(error).__name__}: {error}") from error
    return module


def _file_of_module(name: str) -> Path | None:
    """Where `import name` leads, if anywhere."""
    if name in sys.modules:
        return Path(getattr(sys.modules[name], "__file__", None) or "").resolve()
    spec = importlib.util.find_spec(name) if name.isidentifier() else None
    return Path(spec.origin or "").resolve() if spec else None
