"""The discrete Fourier transform of rows, as matrix products on their real and imaginary parts.

A short length is one product. A longer one is split into factors, and a long prime becomes a
convolution of a length that can be split. So the tables stay far smaller than the length's matrix.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....language import builder as b
from ....language.builder import Term

_LONGEST_PRODUCT = 64
_LONGEST_PRIME_PRODUCT = 128
_LARGEST_TABLE = 4096


def _whole(table: NDArray[Any]) -> Term:
    return b.constant(table.astype(np.float32), "float32")


def _by_its_half(table: NDArray[Any]) -> Term:
    """Of an even length, with table[k] == table[-k]."""
    middle = len(table) // 2
    half = _whole(table[: middle + 1])
    mirrored = b.op("REVERSE_V2", [half[1:middle], b.constant([0], "int32")], (middle - 1,))
    return b.concatenate([half, mirrored], 0)


@dataclass(frozen=True)
class Parts:
    real: Term
    imaginary: Term | None = None
    """None for zeros."""

    @classmethod
    def of(cls, z: Term) -> Parts:
        return cls(*(b.op(name, [z], z.known_shape, "float32") for name in ("REAL", "IMAG")))

    def joined(self) -> Term:
        """No builtin makes complex numbers, but they lie in memory as pairs."""
        pairs = b.stack([self.real, self._imaginary_or_zeros()], -1)
        return b.op("BITCAST", [pairs], self.real.known_shape, "complex64")

    def each(self, function: Callable[[Term], Term]) -> Parts:
        imaginary = None if self.imaginary is None else function(self.imaginary)
        return Parts(function(self.real), imaginary)

    def swapped(self) -> Parts:
        """i * conj(z). Between two of these, a transform is its inverse but for the scale."""
        return Parts(self._imaginary_or_zeros(), self.real)

    def reshape(self, *sizes: int) -> Parts:
        return self.each(lambda x: x.reshape(*sizes))

    def times(
        self,
        table: NDArray[Any],
        product: Callable[[Term, Term], Term] = Term.__mul__,
        stored: Callable[[NDArray[Any]], Term] = _whole,
    ) -> Parts:
        c, s = stored(table.real), stored(table.imag)
        x, y = self.real, self.imaginary
        if y is None:
            return Parts(product(x, c), product(x, s))
        return Parts(product(x, c) - product(y, s), product(x, s) + product(y, c))

    def _imaginary_or_zeros(self) -> Term:
        x = self.real
        return b.op("ZEROS_LIKE", [x], x.known_shape) if self.imaginary is None else self.imaginary


def transform(z: Parts, n: int) -> Parts:
    """Of each run of n elements. The result has the shape [-1, n]."""
    z = z.reshape(-1, n)
    radix = _radix(n)
    if n <= _LONGEST_PRODUCT or (radix == n and n <= _LONGEST_PRIME_PRODUCT):
        return z.times(_roots(np.outer(np.arange(n), np.arange(n)), n), _matrix_product)
    return _by_convolution(z, n) if radix == n else _by_factors(z, radix, n // radix)


def _radix(n: int) -> int:
    """The largest factor that suits one product, or else the least, which is n for a prime."""
    factors = [each for each in range(2, math.isqrt(n) + 1) if n % each == 0] or [n]
    return max((each for each in factors if each <= _LONGEST_PRODUCT), default=factors[0])


def _roots(powers: NDArray[Any], n: int) -> NDArray[Any]:
    """exp(-2 pi i powers / n), whose zeros are exact."""
    return np.asarray(np.exp(-2j * np.pi * (powers % n) / n).round(15))


def _matrix_product(x: Term, symmetric: Term) -> Term:
    return b.op("FULLY_CONNECTED", [x, symmetric], x.shape, keepNumDims=False)


def _transposed(z: Parts, rows: int, columns: int) -> Parts:
    return z.reshape(-1, rows, columns).each(lambda x: b.transpose(x, [0, 2, 1]))


def _by_factors(z: Parts, radix: int, rest: int) -> Parts:
    """Cooley and Tukey's step: down the columns of [radix, rest], twiddles, and along the rows."""
    n, outputs = radix * rest, np.arange(radix)
    z = transform(_transposed(z, radix, rest), radix)
    # Twiddles are powers, so those of a long transform are the products of two short tables.
    below = (each for each in range(math.isqrt(rest), 0, -1) if rest % each == 0)
    groups = next(below) if n > _LARGEST_TABLE else 1
    within = rest // groups
    z = z.reshape(-1, groups, within, radix).times(_roots(np.outer(np.arange(within), outputs), n))
    if groups > 1:
        z = z.times(_roots(np.outer(np.arange(groups) * within, outputs), n)[:, None])
    z = transform(_transposed(z, rest, radix), rest)
    return _transposed(z, radix, rest).reshape(-1, n)


def _by_convolution(z: Parts, n: int) -> Parts:
    """Bluestein's: j k = (j^2 + k^2 - (k - j)^2) / 2, so chirps make the sum a convolution."""
    chirp = _roots(np.arange(n, dtype=np.int64) ** 2, 2 * n)
    unit = 1 << ((2 * n).bit_length() - 4)
    length = -(-2 * n // unit) * unit
    kernel = np.concatenate([chirp, np.zeros(length - 2 * n + 1), chirp[:0:-1]]).conj()
    padded = z.times(chirp).each(lambda x: b.pad(x, [(0, 0), (0, length - n)]))
    spectrum = transform(padded, length).times(np.fft.fft(kernel) / length, stored=_by_its_half)
    return transform(spectrum.swapped(), length).swapped().each(lambda x: x[:, :n]).times(chirp)
