"""`builtins_only=True`: our ops' own definitions, written out in stock builtins."""

from .lower import lower_to_builtins, lowered_runner
from .native_ops import lower_native_ops

__all__ = ["lower_native_ops", "lower_to_builtins", "lowered_runner"]
