"""What a record draws its random calls with. It imports NumPy late, since a build has none."""

from __future__ import annotations

import importlib
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

Arguments = dict[str, Any]
"""Inputs and attributes by TensorFlow's names. An input is cast to its type afterwards, and a list
of tensors (a variant) is given as the array of its elements."""

Choice = TypeVar("Choice")

_WORDS = (b"", b"a", b"ab", b"b", b"\xff\x01", b"two words", "é".encode(), b"x" * 70)


class Draw:
    def __init__(
        self,
        seed: Any,
        types: Mapping[str, str],
        attributes: Mapping[str, Any],
        data_variable: str | None,
    ) -> None:
        """`types` and `attributes` are chosen beforehand. A record may change them."""
        self.np: Any = importlib.import_module("numpy")
        self.random: Any = self.np.random.default_rng(seed)
        self.types = dict(types)
        self.attributes = dict(attributes)
        self._data_variable = data_variable

    def __getitem__(self, name: str) -> Any:
        return self.types[name] if name in self.types else self.attributes[name]

    def integers(self, low: int, high: int, shape: Any) -> Any:
        """Both ends are included, here and in `between`."""
        return self.random.integers(low, high + 1, shape)

    def between(self, low: int, high: int, count: Any = None) -> Any:
        return self.integers(low, high, count).tolist()

    def one_of(self, *choices: Choice) -> Choice:
        return choices[int(self.between(0, len(choices) - 1))]

    def flag(self) -> bool:
        return self.one_of(False, True)

    def shape(self, least_rank: int = 1, most_rank: int = 4) -> list[int]:
        """Mostly short axes, one that may be long, and now and then an empty one."""
        shape: list[int] = self.between(1, 5, self.between(least_rank, most_rank))
        if shape:
            shape[self.between(0, len(shape) - 1)] = self.one_of(0, 1, 2, 7, 8, 9, 17, 33, 70, 131)
        return shape

    def axis(self, rank: int) -> int:
        return int(self.between(-rank, rank - 1))

    def values(
        self, shape: Sequence[int], around: float = 0, spread: float = 1, of: str | None = None
    ) -> Any:
        """Data for a type or its variable. Integers and strings are from few values, and repeat."""
        dtype = self.types.get(of or self._data_variable or "", of or "float32")
        shape = tuple(shape)
        if dtype == "string":
            words = self.np.array(_WORDS, object)[self.integers(0, len(_WORDS) - 1, shape)]
            return self.np.asarray(words, object)
        if "int" in dtype or dtype == "bool":
            return self.np.asarray(self.integers(0, 1 if dtype == "bool" else 99, shape), dtype)
        values = around + self.random.normal(0, spread, shape)
        if "complex" in dtype:
            values = values + 1j * self.random.normal(0, spread, shape)
        return self.np.asarray(values)
