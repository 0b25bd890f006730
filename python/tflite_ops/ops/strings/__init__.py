"""The ops on strings."""
