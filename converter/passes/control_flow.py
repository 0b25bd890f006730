"""Repairs of WHILE and IF, whose stock kernels mishandle some bodies."""

from __future__ import annotations

from ...model_file import Model


def repair_control_flow(model: Model) -> None:
    pass
