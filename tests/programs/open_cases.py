"""All that TensorFlow itself leaves open, and that a converted model may therefore do otherwise.

Each function says whether a step met its case. Such a step is left out of the program, so nothing
here widens a tolerance. Four more things are open, and have no function:

- The order of sums and products, which folding constants changes. `Rounding.OPERANDS` covers it.
- The sign of a zero from a sum, a maximum or a minimum, where TensorFlow's vector and scalar loops
  differ. The oracle tries both signs for what follows, and takes 0 and -0 as equal outputs.
- The shape of an empty list, on which eager TensorFlow and its graphs disagree. Either is right.
- Assertions, which the converter strips. Only a bad index must raise, and nothing may crash.

One more is our own choice: a bad index need not raise if the result is empty, so that nothing is
read with it.
"""

from typing import NamedTuple

import numpy as np


class Evidence(NamedTuple):
    operands: list
    computed_operands: list
    """Those that come from arithmetic, and not just from moving inputs or constants about."""
    results: list


def is_inexact(array):
    return array.dtype.kind in "fc" or array.dtype.name == "bfloat16"


def _any(test, arrays):
    return any(test(each).any() for each in arrays if is_inexact(each))


def subnormal(array, dtype):
    """TensorFlow flushes them in some kernels and threads. It never flushes those of float16."""
    if dtype == np.float16 or not is_inexact(array):
        return False
    smallest = np.finfo(np.float32 if dtype.name == "bfloat16" else dtype).tiny
    parts = np.abs([array.real, array.imag]).astype(np.float64)
    return bool(((parts > 0) & (parts < smallest)).any())


def sum_near_overflow(seen):
    """Of terms near the largest float32, the order decides between a number, inf and NaN."""
    return _any(lambda x: np.isfinite(x) & (abs(x).astype(np.float64) > 1e37), seen.operands)


def cast_out_of_range(seen):
    """From a float to an integer type that cannot hold it, which C++ leaves undefined."""
    result = seen.results[0]
    if result.dtype.kind not in "iu":
        return False
    limits = np.iinfo(result.dtype)

    def is_outside(array):
        whole = np.trunc(array.real.astype(np.float64))
        return ~((whole >= limits.min) & (whole < limits.max + 1.0))

    return _any(is_outside, seen.operands)


def power_out_of_range(seen):
    """Of signed integers, whose overflow C++ leaves undefined too."""
    result = seen.results[0]
    if result.dtype.kind != "i" or not result.size:
        return False
    largest = [np.abs(each.astype(np.float64)).max() for each in seen.operands]
    return largest[0] ** largest[-1] > np.iinfo(result.dtype).max


def power_by_squaring(seen):
    """TensorFlow multiplies out a whole exponent, and in float64 loses a digit for each tenfold."""
    exponent = seen.operands[-1]
    return exponent.dtype == np.float64 and ((exponent % 1 == 0) & (abs(exponent) > 16)).any()


def crop_past_the_image(seen):
    """Keras's CenterCrop then resizes the image when it runs eagerly, and may not in a graph."""
    return any(a > b for a, b in zip(seen.results[0].shape, seen.operands[0].shape, strict=False))


def not_finite_filter(seen):
    """Some of TensorFlow's convolutions multiply the padding by the filter, and some skip it."""
    return _any(lambda each: ~np.isfinite(each), [x for x in seen.operands[1:] if x.ndim > 2])


def nan_into_fused_clamp(seen):
    """A ReLU or a clip after arithmetic becomes part of that layer, in TensorFlow's graphs too."""
    return _any(np.isnan, seen.computed_operands)


def nan_out_of_fused_clamp(seen):
    """The same, for a step that holds both the arithmetic and the clamp."""
    return _any(np.isnan, seen.results)


def nan_in_ordering(seen):
    """Sorts, searches and max pools compare with `<`, so where a NaN goes depends on the loop."""
    return _any(np.isnan, seen.operands)


def masked_minus_infinity(seen):
    """TensorFlow's padded suppression multiplies a low score by 0, and then sorts that NaN."""
    return _any(np.isneginf, seen.operands)


def pool_of_only_minus_infinity(seen):
    """TensorFlow's CPU kernels start a maximum at the lowest float, and XLA's at -inf."""
    is_lowest = _any(lambda each: each.astype(np.float64) <= -65504, seen.results)
    return is_lowest and _any(np.isneginf, seen.operands)


def nan_at_infinity(seen):
    """Some of TensorFlow's functions and losses give NaN there, where ours give the limit."""
    return _any(np.isinf, seen.operands) and _any(np.isnan, seen.results)


def overflow_in_formula(seen):
    """TensorFlow spells SiLU as x * sigmoid(x), which is NaN at -inf, and a user may spell softplus
    so that it overflows. The converter makes one op of each, which gives the function's value."""
    operands = list(filter(is_inexact, seen.operands))
    arrays = operands + seen.results
    if not operands or len({(each.shape, each.dtype) for each in arrays}) > 1:
        return _any(lambda each: ~np.isfinite(each), arrays)
    return any((test(seen.results) & ~test(operands).any(0)).any() for test in (np.isnan, np.isinf))


def argmax_of_only_nan(seen):
    """It has no answer, and TensorFlow's CPU and XLA kernels make up different ones."""
    return any(
        np.isnan(each).all(axis).any()
        for each in filter(is_inexact, seen.computed_operands)
        for axis in range(each.ndim)
    )


def not_finite_in_blend(seen):
    """FFTs, interpolation and running statistics form inf - inf and 0 * inf where the algorithm
    happens to, and TensorFlow's CPU, oneDNN and XLA kernels use different ones."""
    return _any(lambda each: ~np.isfinite(each), seen.operands)


def einsum_of_no_features(seen):
    """TensorFlow's own kernel lets a size of 0 stand for any other, and oneDNN's raises."""
    return not seen.operands[0].shape[-1]
