"""Regular expressions in RE2's syntax, compiled for the matcher in `kernels/strings`."""
