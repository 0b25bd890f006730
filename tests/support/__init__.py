"""Runs models on the three stock runtimes. See also the `runtime` and `isa` fixtures."""

from .runtimes import RUNTIMES, Runner, call_on, run

__all__ = ["RUNTIMES", "Runner", "call_on", "run"]
