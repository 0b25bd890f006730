"""Recognises made-up inputs that form no sparse tensor, ragged tensor or serialized example.

The library refuses those, while some of TensorFlow's kernels take them without looking.
"""

from __future__ import annotations

import re

from ..samples import Sample
from .child import Failure

_OF_INTEGERS = re.compile(r": (sparse index|row splits|row id) ")
_OF_STRINGS = re.compile(r"is not a serialized tf\.train\.Example")


def are_to_blame(call: Sample, failure: Failure) -> bool:
    """A model that has no such inputs made the bad parts itself, which is a real failure."""
    kinds = {each.dtype.kind for each in call.inputs.values()}
    return failure.kind == "error" and bool(
        (kinds & set("iu") and _OF_INTEGERS.search(failure.message))
        or (kinds & set("OSU") and _OF_STRINGS.search(failure.message))
    )
