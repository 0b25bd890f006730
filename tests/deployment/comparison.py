"""Compares two ISAs' kernels, bit for bit but for a NaN's payload."""

from tflite_ops.accuracy.check import worst_of
from tflite_ops.accuracy.measure import SameAs
from tflite_ops.accuracy.samples import joined, random_inputs, special_inputs


def seeded_inputs(case, count):
    return joined(special_inputs(case), random_inputs(case, count))


def differences(case, inputs, got, expected):
    """A description of the first, if there is any."""
    (worst,) = worst_of(inputs, SameAs(expected), got)
    return [f"{case.name}: {worst}"] if worst.error else []
