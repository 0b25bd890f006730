"""Puts the cause, which LiteRT only prints, in the exceptions of `CompiledModel`."""

from __future__ import annotations

import ctypes
import functools
import threading
import weakref
from collections.abc import Callable
from typing import Any

_ABOUT_A_MISSING_OP = "tflite-ops: the op '"

_this_call = threading.local()
_notes: weakref.WeakKeyDictionary[Any, list[str]] = weakref.WeakKeyDictionary()


def _keep(message: bytes) -> None:
    text = message.decode(errors="replace").strip()
    _this_call.messages = (*getattr(_this_call, "messages", ()), text)


listener = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(_keep)


def keep_notes(model: Any) -> None:
    """A missing op is noted as the model is created, and fails only a later call."""
    _notes[model] = [each for each in _this_call.messages if each.startswith(_ABOUT_A_MISSING_OP)]


def named_by(stock: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(stock)
    def call(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        _this_call.messages = ()
        try:
            return stock(self, *arguments, **keywords)
        except RuntimeError as error:
            # One stock method may call another.
            messages, _this_call.messages = _this_call.messages, ()
            if messages:
                lines = [str(error), *_notes.get(self, ()), *messages]
                error.args = ("\n".join(dict.fromkeys(lines)),)
            raise

    return call
