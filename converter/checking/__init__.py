"""Checks that a converted model runs, and that it is right."""
