"""The definitions for complex64 and complex128, with the cuts and special values of C's Annex G.

Each has a plain formula for moderate arguments, and a cold path for the rest of the plane.
"""
