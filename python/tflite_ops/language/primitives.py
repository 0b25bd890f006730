"""Steps on the floating-point format itself.

Each has a meaning that does not mention bits, so a back end with something better (an instruction)
or something less (no bit operations) can map it. The bodies work on any ISA.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from .dtypes import DType, float32, float64, int32, uint16, uint32
from .expr import Expr, constant, fma, lookup, select, sqrt
from .trace import function


def is_nan(x: Expr) -> Expr:
    return x != x


def is_inf(x: Expr) -> Expr:
    return abs(x) == math.inf


def is_finite(x: Expr) -> Expr:
    return abs(x) < math.inf


def _sign_bit(x: Expr) -> Expr:
    return x.bits & x.dtype.bit_pattern(-0.0)


@function
def is_negative(x: Expr) -> Expr:
    """Whether the sign is minus, as it is for -0."""
    return x.bits < 0


@function
def copysign(magnitude: Expr, sign: Expr) -> Expr:
    return (abs(magnitude).bits | _sign_bit(sign)).view(magnitude.dtype)


@function
def times_sign(x: Expr, sign: Expr) -> Expr:
    """-x where `sign` is negative or -0, else x. Cheaper than `copysign`."""
    return (x.bits ^ _sign_bit(sign)).view(x.dtype)


@function
def is_odd(k: Expr) -> Expr:
    return (k << (k.dtype.bits - 1)) < 0


@function
def negate_if_odd(x: Expr, k: Expr) -> Expr:
    return (x.bits ^ (k << (x.dtype.bits - 1))).view(x.dtype)


@function
def at_most(x: Expr, limit: Expr) -> Expr:
    """min(x, limit) for a limit that is not NaN. A NaN in x stays."""
    return select(limit < x, limit, x)


@function
def at_least(x: Expr, limit: Expr) -> Expr:
    """max(x, limit) for a limit that is not NaN. A NaN in x stays."""
    return select(limit > x, limit, x)


@function
def magnitude_at_most(x: Expr, limit: Expr) -> Expr:
    """min(|x|, limit) in float32. For NaN it may be either."""
    return at_most(abs(x), limit)


def clamp(x: Expr, low: float, high: float) -> Expr:
    return at_most(at_least(x, low), high)


def _integer_shift(dtype: DType) -> float:
    """Adding this to a small number pushes its fraction out, and leaves it in the low bits."""
    return 1.5 / dtype.epsilon


@function
def round_product(x: Expr, factor: Expr, *, bias: int = 0, unit: float = 1) -> tuple[Expr, Expr]:
    """The integer nearest x * factor, as a float and as an integer. Needs it below 1 / (4 eps).

    The integer plus `bias` is in the low bits for free, so the type's own bias makes `power_of_two`
    a single shift. An odd bias sends ties the other way. With a power of two as `unit`, the float
    is the nearest multiple of that, and the integer counts the units.
    """
    shift = (_integer_shift(x.dtype) + bias) * unit
    shifted = fma(x, factor, shift)
    return shifted - shift, shifted.bits - x.dtype.bit_pattern(shift)


@function
def integer_to_float(k: Expr) -> Expr:
    """A small integer as the float of the same width. AVX2 has no such instruction for 64 bits."""
    if k.dtype is int32:
        return k.to(float32)
    shift = _integer_shift(float64)
    return (k + float64.bit_pattern(shift)).view(float64) - shift


@function
def add_multiple(x: Expr, k: Expr, *, step: float) -> Expr:
    """x + k step for |k| < 256 in float32, where k from `split_exponent` can stay in its field."""
    if k.dtype is not int32:
        return fma(integer_to_float(k), step, x)
    return fma((k << float32.mantissa_bits).to(float32), step * float32.epsilon, x)


@function
def round_even(x: Expr) -> Expr:
    a, whole = abs(x), 1 / x.dtype.epsilon
    return times_sign(select(a < whole, (a + whole) - whole, a), x)


@function
def round_down(x: Expr) -> Expr:
    nearest = round_even(x)
    return select(nearest > x, nearest - 1, nearest)


@function
def round_up(x: Expr) -> Expr:
    return -round_down(-x)


@function
def round_to_zero(x: Expr) -> Expr:
    return times_sign(round_down(abs(x)), x)


@function
def scale_normal(x: Expr, k: Expr) -> Expr:
    """x * 2^k, where both x and the result are normal numbers."""
    return (x.bits + (k << x.dtype.mantissa_bits)).view(x.dtype)


def power_of_two(k: Expr) -> Expr:
    """2^k, for k among the exponents of normal numbers."""
    return scale_normal(constant(1, float32 if k.dtype is int32 else float64), k)


@function
def ldexp(x: Expr, k: Expr) -> Expr:
    """x * 2^k, overflowing and underflowing properly, for |k| up to twice the largest exponent."""
    half = k >> 1
    return x * power_of_two(half) * power_of_two(k - half)


@function
def times_power_of_two(x: Expr, n: Expr) -> Expr:
    """x * 2^floor(n) in float32, for an x from 1/4 to 4. As on AVX-512, NaN times 2^-inf is 0."""
    k = round_down(clamp(n, -250, 250)).to(int32)
    return select(n == -math.inf, 0, select(is_nan(n), n, ldexp(x, k)))


@function
def split_exponent(x: Expr, *, low: float = 1.0) -> tuple[Expr, Expr]:
    """m and the integer k with x = m * 2^k and low <= m < 2 low, for a positive normal x."""
    dtype = x.dtype
    offset = x.bits - dtype.bit_pattern(low)
    mantissa = (x.bits - (offset & -(1 << dtype.mantissa_bits))).view(dtype)
    if dtype is float32:
        return mantissa, offset >> dtype.mantissa_bits
    # AVX2 cannot shift 64 bits with the sign, so shift a value that is never negative.
    biased = (offset + (1024 << dtype.mantissa_bits)).view(dtype.unsigned) >> dtype.mantissa_bits
    return mantissa, biased.bits - 1024


def split_subnormal(x: Expr, *, low: float = 1.0) -> tuple[Expr, Expr]:
    """`split_exponent` for any positive finite x."""
    is_subnormal = x < x.dtype.smallest_normal
    mantissa, k = split_exponent(select(is_subnormal, x / x.dtype.epsilon, x), low=low)
    return mantissa, select(is_subnormal, k - x.dtype.mantissa_bits, k)


@function
def significand(x: Expr) -> Expr:
    """In [1, 2) and float32, as AVX-512 has it: 1 for a zero and infinity, and NaN below zero."""
    usual = split_subnormal(x)[0]
    return select(x >= 0, select((x == 0) | (x == math.inf), 1, usual), math.nan)


@function
def exponent(x: Expr) -> Expr:
    """floor(log2 |x|), as a float32."""
    a = abs(x)
    usual = integer_to_float(split_subnormal(a)[1])
    return select(a == 0, -math.inf, select(is_finite(a), usual, a))


@function
def outside(x: Expr, *, low: float, high: float) -> Expr:
    """not (low <= x <= high), for positive limits, in one comparison. True for NaN."""
    first, last = x.dtype.bit_pattern(low), x.dtype.bit_pattern(high)
    lowest = x.dtype.bit_pattern(-0.0)
    return x.bits + (lowest - first) > lowest + (last - first)


@function
def high_half(x: Expr) -> Expr:
    """x cut to the leading half of its digits, so that the product of two is exact."""
    return (x.bits & -(1 << (x.dtype.mantissa_bits // 2 + 1))).view(x.dtype)


@function
def exact_fma(a: Expr, b: Expr, c: Expr) -> Expr:
    """a * b + c with the product not rounded, on every ISA: for sums that cancel.

    Without the instruction the sum may still round more than once, by an ULP of the result.
    """
    if a.dtype is float32:
        return (a.to(float64) * b.to(float64) + c.to(float64)).to(float32)
    return fma_from_halves(a, b, c, lambda x: high_half((x.bits + (1 << 26)).view(float64)))


def fma_from_halves(a: Expr, b: Expr, c: Expr, rounded_half: Callable[[Expr], Expr]) -> Expr:
    """Dekker's product. Rounded halves, unlike cut ones, keep all four partial products exact."""
    product = a * b
    a_high, b_high = rounded_half(a), rounded_half(b)
    a_low, b_low = a - a_high, b - b_high
    excess = ((product - a_high * b_high) - a_high * b_low - a_low * b_high) - a_low * b_low
    return (product + c) - select(is_finite(excess), excess, 0)


def two_product(a: Expr, b: Expr | float) -> tuple[Expr, Expr]:
    """The rounded product, and what rounding lost."""
    product = a * b
    return product, exact_fma(a, b, -product)


def two_sum(a: Expr, b: Expr | float) -> tuple[Expr, Expr]:
    """The rounded sum, and what rounding lost."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def fast_two_sum(larger: Expr | float, smaller: Expr) -> tuple[Expr, Expr]:
    """`two_sum` where |larger| >= |smaller|, or `larger` is zero."""
    total = larger + smaller
    return total, smaller - (total - larger)


@function
def lookup_row(index: Expr, *, table: tuple[float, ...]) -> tuple[Expr, ...]:
    """Row `index`, which must exist, of a float32 table with four numbers in each row."""
    rows = len(table) // 4
    padding = (0.0,) * ((1 << (rows - 1).bit_length()) - rows)
    return tuple(lookup(table[column::4] + padding, index, float32) for column in range(4))


@function
def widen_half(bits: Expr) -> Expr:
    """The float32 equal to the float16 with these bits."""
    word = bits.to(int32)
    # Read with float32's bias, every finite value is 2^112 too small, subnormals included.
    magnitude = (((word & 0x7FFF) << 13).view(float32) * 2.0**112).bits
    magnitude = select((word & 0x7C00) == 0x7C00, magnitude | 0x7F800000, magnitude)
    return (magnitude | ((word & 0x8000) << 16)).view(float32)


@function
def narrow_to_half(x: Expr) -> Expr:
    """The bits of the float16 nearest a float32."""
    a = at_most(abs(x), 65536.0)
    # Adding a power of two 2^13 times as large rounds to float16's last place.
    anchor = (at_least(a, 2.0**-14).bits & 0x7F800000) + (13 << 23)
    steps = (a + anchor.view(float32)).bits - anchor
    magnitude = select(is_nan(x), 0x7E00, ((anchor >> 13) - (126 << 10)) + steps)
    return (magnitude.view(uint32) | ((x.view(uint32) >> 16) & 0x8000)).to(uint16)


@function
def exceeds(x: Expr, *, limit: float) -> Expr:
    """not (|x| <= limit), so true for NaN. Compares bits, to spare the floating-point units."""
    return abs(x).bits > x.dtype.bit_pattern(limit)


@function
def rough_reciprocal(x: Expr) -> Expr:
    """1 / x for a positive x: up to an eighth too large, and exact at powers of two."""
    return (2 * x.dtype.bit_pattern(1) - x.bits).view(x.dtype)


@function
def rough_rsqrt(x: Expr) -> Expr:
    """y with 1 <= x y^2 <= 32/27, for a positive normal x."""
    halved = (x.view(x.dtype.unsigned) >> 1).bits
    return (3 * x.dtype.bit_pattern(1) // 2 - halved).view(x.dtype)


RSQRT_ESTIMATE_ERROR = 0.0034
"""The relative error of ARM's instruction, rounded up."""
CLOSE_ESTIMATE_ERROR = 1.5 * 2.0**-12
"""What x86 promises."""


@function
def estimate_rsqrt(x: Expr) -> Expr:
    """1 / sqrt(x) in float32, within RSQRT_ESTIMATE_ERROR. A subnormal x may count as 0.

    This is the one step whose bits depend on the CPU.
    """
    return 1 / sqrt(x)


@function
def has_close_estimate(x: Expr) -> Expr:
    """Whether `estimate_rsqrt` is within CLOSE_ESTIMATE_ERROR, which the compiler knows."""
    return x.bits != x.bits  # False, where no instruction stands in.


@function
def rough_log2(larger: Expr, smaller: Expr, *, lean: float) -> Expr:
    """floor(log2(larger / smaller) + lean), with the logarithm off by up to 0.09."""
    dtype = larger.dtype
    gap = larger.bits - smaller.bits + int(lean / dtype.epsilon)
    return (gap.view(dtype.unsigned) >> dtype.mantissa_bits).bits
