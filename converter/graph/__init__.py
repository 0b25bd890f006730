"""Edits the TensorFlow graph, before the stock converter sees it."""
