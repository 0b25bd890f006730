"""Calls of ops, drawn from their records, for the tests, the fuzzer and the benchmark."""
