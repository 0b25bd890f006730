"""Targets, the toolchain and archives."""
