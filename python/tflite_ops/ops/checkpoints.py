"""The native ops that write and read checkpoints, as safetensors files."""

from __future__ import annotations

from functools import partial

from .drawing import Arguments, Draw
from .native import native
from .record import PLAIN_TYPES

SAVES = ("Save", "SaveV2")
RESTORES = ("Restore", "RestoreV2")
# The format has neither strings nor complex128.
STORED_TYPES = tuple(name for name in PLAIN_TYPES if name != "complex128")

_checkpoint = partial(native, source="checkpoints/checkpoints.cc", uses_files=True)
_PATH = b"drawn.safetensors"


def _names(d: Draw) -> list[bytes]:
    stems = ("dense/kernel:0", 'a "b" \\ c', "line\nbreak\0", "größe \U0001f600", "")
    return [f"{d.one_of(*stems)}{number}".encode() for number in range(d.between(1, 4))]


@_checkpoint("Save", "writes named tensors to a file", types={"T": STORED_TYPES})
def _save(d: Draw) -> Arguments:
    names = _names(d)
    return {"filename": _PATH, "tensor_names": names, "data": [d.values(d.shape(0)) for _ in names]}


@_checkpoint(
    "SaveV2", "writes named tensors to a file", name="save_v2", types={"dtypes": STORED_TYPES}
)
def _save_v2(d: Draw) -> Arguments:
    call = _restore_v2(d)
    return call | {"tensors": [d.values(d.shape(0)) for _ in call["tensor_names"]]}


@_checkpoint("Restore", "reads one tensor from a file", types={"dt": STORED_TYPES})
def _restore(d: Draw) -> Arguments:
    return {"file_pattern": _PATH, "tensor_name": _names(d)[0]}


@_checkpoint(
    "RestoreV2", "reads tensors from a file", name="restore_v2", types={"dtypes": STORED_TYPES}
)
def _restore_v2(d: Draw) -> Arguments:
    names = _names(d)
    return {"prefix": _PATH, "tensor_names": names, "shape_and_slices": [b""] * len(names)}
