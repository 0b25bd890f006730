"""A traced complex number: a pair of real values, so that no back end needs to know of it."""

from __future__ import annotations

from typing import NamedTuple

from .expr import Expr


class Complex(NamedTuple):
    real: Expr
    imag: Expr
