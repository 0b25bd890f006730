"""Compares two ISAs' kernels, bit for bit but for a NaN's payload."""

from tools.accuracy.check import worst_of
from tools.accuracy.measure import SameAs
from tools.accuracy.reference import reference
from tools.accuracy.samples import joined, random_inputs, special_inputs


def seeded_inputs(case, count):
    return joined(special_inputs(case), random_inputs(case, count))


def differences(case, inputs, got, expected, *, are_twins=True):
    """A description of the first, if there is any. Bits that may differ must meet the bound."""
    is_exact = are_twins and case.kernel.has_portable_bits
    (worst,) = worst_of(inputs, SameAs(expected) if is_exact else reference(case, inputs), got)
    return [f"{case.name}: {worst}"] if worst.error > (0 if is_exact else case.bound) else []
