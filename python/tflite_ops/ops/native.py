"""The record of a native op."""

from __future__ import annotations

from dataclasses import dataclass

from ..language.dtypes import DType


@dataclass(frozen=True, eq=False)
class NativeOp:
    """An op that is not elementwise, with a hand-written Prepare and Eval.

    `tflite_ops/kernels/<source>` is compiled for each ISA and defines `NodeKernel k<custom_name>`.
    """

    name: str
    custom_name: str
    source: str
    dtypes: tuple[DType, ...]
    summary: str
    aliases: tuple[str, ...] = ()
    builtin: str | None = None
    """The delegate runs this builtin on float16 and bfloat16."""
    replaces_builtin: bool = False
    """And on float32, where the stock kernel is wrong on some inputs."""
    needs: tuple[str, ...] = ()
    """The names of the elementwise ops whose kernels it calls, which a selective build keeps."""
