"""The expression type, tracing and fitted numbers, in which ops are defined."""
