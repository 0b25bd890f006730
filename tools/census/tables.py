"""Reads the tables in `cases/`, of which each namespace has one.

An entry is `names: text`, and may go on in indented lines. The text is a Python expression, in
which `f` is the named function, or else it gives the reason why there is no case.
"""

from __future__ import annotations

import re
from pathlib import Path

LEFT_OUT = "left out: "
RANDOM = "random: "
"""Each call answers differently, so the answers are compared as distributions."""
IN_A_GRAPH = "in a graph: "
"""Eager TensorFlow refuses the function, so a tf.function is the reference."""
EQUALS = " equals "
"""TensorFlow has no kernel for a CPU, so the expression that follows is the reference."""

_FOLDER = Path(__file__).with_name("cases")


def read(namespace: str) -> dict[str, str]:
    path = _FOLDER / f"{namespace}.txt"
    uncommented = re.sub(r"^#.*", "", path.read_text(encoding="utf-8"), flags=re.MULTILINE)
    texts = {}
    for entry in filter(None, re.sub(r"\n +", " ", uncommented).splitlines()):
        names, _, text = entry.partition(": ")
        for name in names.split():
            if name in texts:
                raise ValueError(f"{path} has two entries for {name}")
            texts[name] = text
    return texts
