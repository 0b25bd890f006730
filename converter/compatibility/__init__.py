"""Keeps a file within what the runtimes can run: by default all three, back to 2.14."""

from .apply import apply_floor, runtimes

__all__ = ["apply_floor", "runtimes"]
