"""Hands our kernels to a stock interpreter."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from .library import library_path
from .runtimes import Runtime, interpreter_module


def load_delegate(
    *, library: str | os.PathLike[str] | None = None, runtime: Runtime | None = None, **options: Any
) -> Any:
    """Our delegate, for a stock interpreter's `experimental_delegates`."""
    return interpreter_module(runtime).load_delegate(os.fspath(library or library_path()), options)


def Interpreter(
    model_path: str | os.PathLike[str] | None = None,
    model_content: bytes | None = None,
    experimental_delegates: Sequence[Any] | None = None,
    *arguments: Any,
    runtime: Runtime | None = None,
    library: str | os.PathLike[str] | None = None,
    delegate_options: Mapping[str, Any] | None = None,
    **keywords: Any,
) -> Any:
    """A stock interpreter with our delegate applied."""
    ours = load_delegate(library=library, runtime=runtime, **(delegate_options or {}))
    delegates = [ours, *(experimental_delegates or ())]
    path = None if model_path is None else os.fspath(model_path)
    return interpreter_module(runtime).Interpreter(
        path, model_content, delegates, *arguments, **keywords
    )
