"""What a recipe is. `blanks.Blanks` has the names that can stand between its braces."""

import re
import textwrap
from typing import NamedTuple

from ..program import Rounding

FLOATS = ("float32", "float64", "float16", "bfloat16")
INTEGERS = ("int32", "int64", "int16", "int8", "uint8", "uint32")
REALS = FLOATS + INTEGERS
COMPLEX = ("complex64",)
NUMBERS = REALS + COMPLEX
BOOL = ("bool",)
ANY = NUMBERS + BOOL


def at_least(rank):
    return range(rank, 9)


class Recipe(NamedTuple):
    family: str
    template: str
    weight: float
    types: tuple
    ranks: range | tuple = at_least(0)
    rounding: Rounding = Rounding.NONE
    open_cases: tuple = ()
    keeps_shape: bool = False
    """And the type, so it can be the body of a loop."""
    checks_indices: bool = False
    """TensorFlow raises on a bad index, and so must the converted model."""

    def takes(self, value):
        return value.dtype in self.types and len(value.dims) in self.ranks

    def matches(self, pattern):
        return re.search(pattern, f"{self.family}: {self.template}")


def family(name, weight, types, lines, **traits):
    """A recipe for each line, which indented lines continue. `weight` is that of each."""
    templates = re.sub(r"\n +", " ", textwrap.dedent(lines).strip()).splitlines()
    return [Recipe(name, each, weight, types, **traits) for each in templates]
