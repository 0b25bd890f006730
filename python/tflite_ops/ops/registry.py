"""Every op that this process knows: ours, and the user's own."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import fields
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from .accuracy import Accuracy
from .definition import Op, Types
from .tuning import Tuning

if TYPE_CHECKING:
    from .native import NativeOp

AnyOp = TypeVar("AnyOp", Op, "NativeOp")

_by_name: dict[str, Op | NativeOp] = {}
_by_custom_name: dict[str, Op | NativeOp] = {}


def register(new: AnyOp) -> AnyOp:
    custom_names = (new.custom_name, *new.aliases)
    taken = [new.name] if new.name in _by_name else []
    taken += [name for name in custom_names if name in _by_custom_name]
    if taken:
        raise ValueError(f"the op name {taken[0]!r} is already taken; give yours another name")
    _by_name[new.name] = new
    _by_custom_name.update(dict.fromkeys(custom_names, new))
    return new


def unregister(old: Op | NativeOp) -> None:
    """For an own op that is defined again."""
    del _by_name[old.name], _by_custom_name[old.custom_name]


def op(**facts: Any) -> Callable[[Callable[..., Any]], Op]:
    """Defines and registers an elementwise op.

    Each keyword is a field of `Types`, `Accuracy` or `Tuning`, or one of `Op`'s own.
    """

    def taken(kind: Any) -> Any:
        return kind(**{x.name: facts.pop(x.name) for x in fields(kind) if x.name in facts})

    types, accuracy, tuning = map(taken, (Types, Accuracy, Tuning))
    return lambda body: register(Op(body, types, accuracy, tuning, **facts))


@cache
def import_definitions() -> None:
    package = importlib.import_module(__name__.rpartition(".")[0])
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)


def all_ops() -> dict[str, Op | NativeOp]:
    """By Python name, in alphabetical order."""
    import_definitions()
    return dict(sorted(_by_name.items()))


def elementwise_ops() -> dict[str, Op]:
    return {name: each for name, each in all_ops().items() if isinstance(each, Op)}


def native_ops() -> dict[str, NativeOp]:
    return {name: each for name, each in all_ops().items() if not isinstance(each, Op)}


def find(name_in_model: str) -> Op | NativeOp | None:
    """The op behind a TensorFlow op or a custom op: `Erf` and `FlexErf` are the same."""
    import_definitions()
    return _by_custom_name.get(name_in_model) or _by_custom_name.get(
        name_in_model.removeprefix("Flex")
    )


def is_own(custom_name: str) -> bool:
    """An own op may share its name with a TensorFlow op, but not for that its meaning."""
    found = _by_custom_name.get(custom_name)
    return isinstance(found, Op) and found.group == "own"


def find_builtin(builtin: str) -> Op | NativeOp | None:
    """The op with the meaning of a builtin, named as in the schema."""
    import_definitions()
    return next((each for each in _by_name.values() if each.builtin == builtin), None)
