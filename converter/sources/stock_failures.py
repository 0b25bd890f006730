"""Makes one line of the pages that the stock converter raises."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

import tensorflow as tf

from ..errors import ConversionError, cause_of
from ..internals import ConverterError
from .origins import Origins
from .saved_model import UNREADABLE

_COMPLAINT = re.compile(r"error: (?:loc\((.*)\): )?(.+)")
# The innermost of a location's call sites comes first.
_NODE = re.compile(r'"(\w+):", "([^"@]+)@?([^"]*)"')
_MOST_COMPLAINTS = 3
_MOST_CHARACTERS = 300


@contextmanager
def explained(origins: Origins) -> Iterator[None]:
    """Turns a failure of the stock converter into a ConversionError that names the node."""
    try:
        yield
    except (ConverterError, tf.errors.OpError, ValueError, RuntimeError) as error:
        what = UNREADABLE if "RestoreV2}}" in str(error) else "TensorFlow's converter failed"
        raise ConversionError(f"{what}: {_causes(error, origins)}") from error


def _causes(error: Exception, origins: Origins) -> str:
    if isinstance(error, tf.errors.OpError):
        return cause_of(error)
    text = str(error)
    # The first complaint about a node has the cause, and the rest follow from it.
    by_place: dict[str, str] = {}
    for location, complaint in _COMPLAINT.findall(text):
        node = _NODE.search(location)
        place = f"{node[1]} at {origins.of_node(node[2], node[3])}: " if node else ""
        by_place.setdefault(place, complaint)
    causes = [place + _cut(each) for place, each in by_place.items() if place or len(by_place) == 1]
    return "; ".join(causes[:_MOST_COMPLAINTS]) or _cut(text.strip().partition("\n")[0])


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}..."
