"""Follows the sizes of tensors as formulas, to show which are equal for every input."""
