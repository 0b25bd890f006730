"""Makes one op of each STFT with its magnitude and filter bank, and of each inverse STFT.

It works on the file, so it serves every source. Frames are recognised by what the indices and
sizes come to, and not by the ops that compute them.
"""

from __future__ import annotations

import itertools

from ....inspection import use_of
from ....model_file import Model, Subgraph
from ...compatibility.native_stand_ins import as_builtin
from ..sizes.subgraph import Sizes
from .overlap import inverse_fusions
from .spectra import forward_fusions

_TRANSFORMS = ("RFFT", "RFFT2D", "IRFFT")


def needs_library(model: Model) -> bool:
    return any(each.is_custom and use_of(each) for each in model.operators())


def fuse(model: Model) -> None:
    for subgraph in model.subgraphs:
        while _fuse_one(subgraph):
            pass


def _fuse_one(subgraph: Subgraph) -> bool:
    if not any(each.name.removeprefix("Flex") in _TRANSFORMS for each in subgraph.operators):
        return False
    # Slices and gathers of complex numbers and of float64 are our ops. Each is read as its builtin.
    view = Subgraph(operators=[as_builtin(each) or each for each in subgraph.operators])
    sizes = Sizes(view)
    found = itertools.chain(forward_fusions(view, sizes), inverse_fusions(view, sizes))
    return any(each.apply(subgraph) for each in found)
