"""What a source says about its signatures, which the stock converter does not keep."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

DEFAULT_SIGNATURE = "serving_default"
NOT_FROZEN = "inputs= and outputs= (--input-node, --output-node) are only for a frozen GraphDef"

Shape = Sequence[int | None] | None
Inputs = str | Iterable[str] | Mapping[str, Shape] | None
"""The tensors of a frozen graph to feed, with their shapes if the graph's own will not do."""
Outputs = str | Iterable[str] | None


class Declaration(NamedTuple):
    """A signature's inputs and outputs, in the order in which the user lists them."""

    inputs: dict[str, str]
    """Each name, with the one that stands for it in the SavedModel."""
    outputs: list[str]


def saved_name(name: str, earlier: Iterable[str]) -> str:
    """One that a SavedModel can hold, for the input that follows those named `earlier`."""
    taken = [each.lower() for each in earlier]
    is_usable = re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) and name.lower() not in taken
    return name if is_usable else f"renamed_input_{len(taken)}"
