"""A formula as a list of ops, so that each peer runs the same steps in its own best way."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

LEAKY_SLOPE = 0.2
"""Ours and TensorFlow's default. The peers have others."""


@dataclass(frozen=True)
class Step:
    op: str
    """Its name in `tflite_ops.math`."""
    operands: tuple[str | float, ...]
    """Names of inputs and of earlier steps, and constants."""
    dtype: str


@dataclass(frozen=True)
class Program:
    inputs: Mapping[str, Any]
    """Arrays of one shape, by name."""
    steps: Mapping[str, Step]
    outputs: Mapping[str, str]
    """The step behind each output."""

    @property
    def example(self) -> Any:
        return next(iter(self.inputs.values()))

    def spelled_with(self, has: Callable[[str], object]) -> Program | None:
        """In the ops that a peer has, with the usual spelling for others; None if there is none."""
        steps: dict[str, Step] = {}
        for name, step in self.steps.items():
            if has(step.op):
                steps[name] = step
            elif step.op in _SPELLINGS:
                _spell(_SPELLINGS[step.op], step, name, steps)
            else:
                return None
        is_whole = all(has(step.op) for step in steps.values())
        return Program(self.inputs, steps, self.outputs) if is_whole else None


# Ops that are defined as a short formula, which a user of a peer without them would write out.
_SPELLINGS: dict[str, tuple[Any, ...]] = {
    "divide_no_nan": ("where", ("equal", "y", 0.0), 0.0, ("divide", "x", "y")),
    "erfcinv": ("multiply", ("ndtri", ("multiply", "x", 0.5)), -(0.5**0.5)),
    "frac": ("subtract", "x", ("trunc", "x")),
    "leaky_relu": ("maximum", "x", ("multiply", "x", LEAKY_SLOPE)),
    "mish": ("multiply", "x", ("tanh", ("softplus", "x"))),
    "multiply_no_nan": ("where", ("equal", "y", 0.0), 0.0, ("multiply", "x", "y")),
    "reciprocal": ("divide", 1.0, "x"),
    "relu": ("maximum", "x", 0.0),
    "relu6": ("minimum", ("maximum", "x", 0.0), 6.0),
    "rsqrt": ("reciprocal", ("sqrt", "x")),
    "scale": ("add", ("multiply", "x", 1.0), 0.0),
    "sigmoid": ("divide", 1.0, ("add", ("exp", ("neg", "x")), 1.0)),
    "silu": ("multiply", "x", ("sigmoid", "x")),
    "softsign": ("divide", "x", ("add", ("abs", "x"), 1.0)),
    "square": ("multiply", "x", "x"),
    "tanhshrink": ("subtract", "x", ("tanh", "x")),
    "truncate_divide": ("trunc", ("divide", "x", "y")),
    "xdivy": ("where", ("equal", "x", 0.0), 0.0, ("divide", "x", "y")),
}


def _spell(term: Any, whole: Step, name: str, steps: dict[str, Step]) -> str | float:
    if not isinstance(term, tuple):
        return whole.operands["xy".index(term)] if isinstance(term, str) else float(term)
    operands = tuple(_spell(each, whole, f"{name}_{i}", steps) for i, each in enumerate(term[1:]))
    steps[name] = Step(term[0], operands, "bool" if term[0] == "equal" else whole.dtype)
    return name
