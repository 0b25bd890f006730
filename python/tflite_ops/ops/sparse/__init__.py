"""Ragged and sparse tensors, and the ops on features that give them."""
