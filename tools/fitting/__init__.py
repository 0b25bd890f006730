"""Fits the coefficients of the ops."""
