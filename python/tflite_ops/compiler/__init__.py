"""Traces op definitions and turns them into C++. Generating needs only the standard library."""
