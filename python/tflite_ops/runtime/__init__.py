"""Hands the library to a stock interpreter."""
