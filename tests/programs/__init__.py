"""Draws TensorFlow programs, converts them and compares the runtimes with eager TensorFlow.

docs/testing.md says how to run it and how to add an op.
"""
