"""Makes up strings for the check."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ...model_file import Model
from ...model_file.strings import strings_of
from ...runtime.strings import as_bytes

Kind = Literal["words", "sentences", "odd", "digits"]

_MOST_OF_A_CONSTANT = 32
_LONGEST_WORD = 64
_WORDS = [each.encode() for each in ("a", "The", "isn't", "END.", "42", "Größe", "日本語", "🙂")]
_ODD = (b"", b" ", b"\0", b"a\0", b"\0b", b"\t two  words\n", b"\xff", b"caf\xc3", b"x" * 70)


def words_of(model: Model) -> list[bytes]:
    """Some of its own strings, without which every word would be missing from its vocabulary."""
    tensors = (each for graph in model.subgraphs for each in graph.tensors)
    constants = (each for each in tensors if each.dtype == "string" and each.is_constant)
    words = (word for each in constants for word in strings_of(each, _MOST_OF_A_CONSTANT))
    return [each for each in dict.fromkeys(words) if 0 < len(each) <= _LONGEST_WORD]


def draw(
    kind: Kind, digits: NDArray[Any], known: Sequence[bytes], random: np.random.Generator
) -> NDArray[Any]:
    """In the shape of `digits`. `known` are the model's own words."""
    if kind == "digits":
        return as_bytes(digits.astype(np.bytes_))

    def word() -> bytes:
        others = _ODD if kind == "odd" else _WORDS
        words = known if known and random.random() < (0.25 if kind == "odd" else 0.75) else others
        return words[int(random.integers(len(words)))]

    lengths = random.integers(1, 7 if kind == "sentences" else 2, math.prod(digits.shape))
    texts = [b" ".join(word() for _ in range(length)) for length in lengths]
    return as_bytes(texts).reshape(digits.shape)
