"""Writes ops out in other ops."""
