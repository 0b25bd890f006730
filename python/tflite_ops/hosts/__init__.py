"""Hands the library to the runtimes that other people's code creates."""
