"""The maths of the elementwise ops."""
