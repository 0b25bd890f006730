"""`builtins_only=True`: our ops' own definitions, written out in stock builtins."""

from .lower import lower_to_builtins, lowered_runner

__all__ = ["lower_to_builtins", "lowered_runner"]
