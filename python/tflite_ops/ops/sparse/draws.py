"""Draws ragged and sparse tensors, and tells those that TensorFlow takes though they are broken."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..drawing import Arguments, Draw

UNCHECKED_INDICES = "TensorFlow does not always look whether the indices fit the shape"
UNCHECKED_SPLITS = "TensorFlow does not always look whether the row splits fit the values"


def row_splits(d: Draw, rows: int, longest: int = 4) -> Any:
    return d.np.cumsum([0, *d.between(0, longest, rows)])


def nested_splits(d: Draw, levels: int) -> list[Any]:
    """Outermost first."""
    splits = [row_splits(d, d.between(0, 6))]
    while len(splits) < levels:
        splits.append(row_splits(d, splits[-1][-1]))
    return splits


def are_broken_splits(splits: Sequence[Any], values: Any) -> bool:
    """A wrong rank does not count here or below, since TensorFlow refuses that too."""
    if not values.ndim or any(each.ndim != 1 or not each.size for each in splits):
        return False
    ends = [*(len(each) - 1 for each in splits[1:]), len(values)]
    return any(
        each[0] or each[-1] != end or (each[1:] < each[:-1]).any()
        for each, end in zip(splits, ends, strict=True)
    )


def are_broken_indices(indices: Any, values: Any, shape: Any) -> bool:
    if (indices.ndim, values.ndim, shape.ndim) != (2, 1, 1):
        return False
    if indices.shape != (len(values), len(shape)):
        return True
    return bool((shape < 0).any() or ((indices < 0) | (indices >= shape)).any())


class SparseOperand:
    """The three inputs that make one sparse tensor."""

    def __init__(self, prefix: str = "", shape: str = "shape") -> None:
        self.names = (f"{prefix}indices", f"{prefix}values", f"{prefix}{shape}")
        self.ranks = dict(zip(self.names, (2, 1, 1), strict=True))

    def draw(self, d: Draw, shape: Sequence[int], *, is_sorted: bool = True) -> Arguments:
        """About a third of its places have values."""
        indices = d.np.argwhere(d.integers(0, 2, shape) == 0)
        indices = indices if is_sorted else d.random.permutation(indices)
        return dict(zip(self.names, (indices, d.values([len(indices)]), list(shape)), strict=True))

    def draw_list(self, d: Draw, shapes: Sequence[Sequence[int]]) -> Arguments:
        """For inputs that are lists."""
        drawn = [self.draw(d, each) for each in shapes]
        return {name: [each[name] for each in drawn] for name in self.names}

    def is_broken(self, call: Arguments) -> bool:
        parts = [call[name] for name in self.names]
        lists = parts if isinstance(parts[0], list) else [[each] for each in parts]
        return any(map(are_broken_indices, *lists))


def unchecked(*operands: SparseOperand) -> Callable[[Arguments], str | None]:
    """A record's `differs`."""
    return lambda call: UNCHECKED_INDICES if any(x.is_broken(call) for x in operands) else None
