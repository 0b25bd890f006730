"""The benchmark behind docs/performance.md: `python -m benchmarks`."""
