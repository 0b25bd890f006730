"""Brings each kind of source into one form."""
