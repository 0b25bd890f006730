"""Acts on a module once the program has imported it, since TensorFlow takes seconds to import."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Action = Callable[[ModuleType], None]


def when_imported(name: str, action: Action) -> None:
    """Calls `action` now if the module is there, and whenever the module's code runs later."""
    sys.meta_path.insert(0, _Finder(name, action))
    if sys.modules.get(name):
        action(sys.modules[name])


class _Finder(MetaPathFinder):
    def __init__(self, name: str, action: Action) -> None:
        self._name, self._action = name, action

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._name:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                loader: Any = _Loader(spec.loader, self._action)
                spec.loader = loader
                return spec
        return None


class _Loader:
    def __init__(self, stock: Any, action: Action) -> None:
        self._stock, self._action = stock, action

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stock, name)

    def exec_module(self, module: ModuleType) -> None:
        # Tools that read a package's files go by the class of its loader.
        spec: Any = module.__spec__
        module.__loader__ = spec.loader = self._stock
        self._stock.exec_module(module)
        self._action(module)
