"""Passes over the ops that are not elementwise."""

from .lists import retype_list_handles
from .lower import lower_structural

__all__ = ["lower_structural", "retype_list_handles"]
