"""Keeps a file within what the runtimes can run: by default all three, back to 2.14."""

from .apply import apply_floor, runtimes
from .shared_memory import protect_shared_values

__all__ = ["apply_floor", "protect_shared_values", "runtimes"]
