"""What a bound in ULPs of the modulus cannot see: special values, cuts and small parts."""

import math

import mpmath
import numpy as np
import pytest

from tools.accuracy.cases import case_of
from tools.accuracy.samples import random_inputs

inf, nan, pi = math.inf, math.nan, math.pi
pytestmark = pytest.mark.parametrize("dtype", ["complex64", "complex128"])


def apply(name, dtype, isa, *operands):
    return case_of(name, dtype).runner(isa)([np.array([z], dtype) for z in operands])[0].item()


class AnySign(float):
    """Where Annex G leaves the sign open."""


def has_parts(z, *expected):
    def matches(got, wanted):
        if math.isnan(wanted):
            return math.isnan(got)
        got = abs(got) if isinstance(wanted, AnySign) else got
        same_sign = math.copysign(1, got) == math.copysign(1, wanted)
        return same_sign and math.isclose(got, wanted, rel_tol=2e-6)

    return all(map(matches, (z.real, z.imag), expected))


zero, infinity = AnySign(0), AnySign(inf)
# Rows of x, y, then the parts of f(x + iy). Each also holds for the conjugates.
# fmt: off
ANNEX_G = {
    "acos": [
        (0, 0, pi / 2, -0.0), (-0.0, 0, pi / 2, -0.0), (0, nan, pi / 2, nan),
        (2, inf, pi / 2, -inf), (2, nan, nan, nan), (-inf, 2, pi, -inf), (inf, 2, 0, -inf),
        (-inf, inf, 3 * pi / 4, -inf), (inf, inf, pi / 4, -inf), (inf, nan, nan, infinity),
        (nan, 2, nan, nan), (nan, inf, nan, -inf),
    ],
    "acosh": [
        (0, 0, 0, pi / 2), (-0.0, 0, 0, pi / 2), (2, inf, inf, pi / 2), (2, nan, nan, nan),
        (-inf, 2, inf, pi), (inf, 2, inf, 0), (-inf, inf, inf, 3 * pi / 4), (inf, inf, inf, pi / 4),
        (-inf, nan, inf, nan), (nan, 2, nan, nan), (nan, inf, inf, nan), (1, 0, 0, 0),
    ],
    "asinh": [
        (0, 0, 0, 0), (2, inf, inf, pi / 2), (2, nan, nan, nan), (inf, 2, inf, 0),
        (inf, inf, inf, pi / 4), (inf, nan, inf, nan), (nan, 0, nan, 0), (nan, 2, nan, nan),
        (nan, inf, infinity, nan), (-inf, nan, -inf, nan),
    ],
    "atanh": [
        (0, 0, 0, 0), (0, nan, 0, nan), (1, 0, inf, 0), (2, inf, 0, pi / 2), (2, nan, nan, nan),
        (inf, 2, 0, pi / 2), (inf, inf, 0, pi / 2), (inf, nan, 0, nan), (nan, 2, nan, nan),
        (nan, inf, zero, pi / 2), (-inf, nan, -0.0, nan),
    ],
    "cosh": [
        (0, 0, 1, 0), (0, inf, nan, zero), (0, nan, nan, zero), (2, inf, nan, nan),
        (inf, 0, inf, 0), (inf, 2, -inf, inf), (inf, inf, infinity, nan), (inf, nan, inf, nan),
        (nan, 0, nan, zero), (nan, 2, nan, nan),
    ],
    "sinh": [
        (0, 0, 0, 0), (0, inf, zero, nan), (0, nan, zero, nan), (2, inf, nan, nan),
        (inf, 0, inf, 0), (inf, 2, -inf, inf), (inf, inf, infinity, nan), (inf, nan, infinity, nan),
        (nan, 0, nan, 0), (nan, 2, nan, nan),
    ],
    "tanh": [
        (0, 0, 0, 0), (2, inf, nan, nan), (2, nan, nan, nan), (inf, 1, 1, 0), (inf, 2, 1, -0.0),
        (inf, inf, 1, zero), (-inf, nan, -1, zero), (nan, 0, nan, 0), (nan, 2, nan, nan),
    ],
    "exp": [
        (0, 0, 1, 0), (-0.0, 0, 1, 0), (2, inf, nan, nan), (inf, 0, inf, 0), (-inf, 2, -0.0, 0),
        (inf, 2, -inf, inf), (-inf, inf, zero, zero), (inf, inf, infinity, nan),
        (-inf, nan, zero, zero), (inf, nan, infinity, nan), (nan, 0, nan, 0), (nan, 2, nan, nan),
    ],
    "log": [
        (-0.0, 0, -inf, pi), (0, 0, -inf, 0), (2, inf, inf, pi / 2), (2, nan, nan, nan),
        (-inf, 2, inf, pi), (inf, 2, inf, 0), (-inf, inf, inf, 3 * pi / 4), (inf, inf, inf, pi / 4),
        (-inf, nan, inf, nan), (nan, 2, nan, nan), (nan, inf, inf, nan), (0, 1, 0, pi / 2),
    ],
    "sqrt": [
        (0, 0, 0, 0), (-0.0, 0, 0, 0), (2, inf, inf, inf), (nan, inf, inf, inf), (2, nan, nan, nan),
        (-inf, 2, 0, inf), (inf, 2, inf, 0), (-inf, nan, nan, infinity), (inf, nan, inf, nan),
        (nan, 2, nan, nan),
    ],
}
# fmt: on


@pytest.mark.parametrize("name", ANNEX_G)
def test_special_values(name, dtype, isa):
    for x, y, real, imag in ANNEX_G[name]:
        assert has_parts(apply(name, dtype, isa, complex(x, y)), real, imag), (x, y)
        mirrored = apply(name, dtype, isa, complex(x, -float(y))).conjugate()
        assert has_parts(mirrored, real, imag), (x, -y)


REAL_CUTS = {
    "sqrt": [-1e30, -4, -1e-30],
    "rsqrt": [-1e30, -4, -1e-30],
    "log": [-1e30, -2, -1e-30],
    "log1p": [-1e30, -3, -1.5],
    "acosh": [-1e30, -2, -0.5, 0.5],
    **{name: [-1e30, -2, 1.0009765625, 1e30] for name in ("asin", "acos", "atanh")},
}
IMAGINARY_CUTS = {name: [-1e30, -2, 1.0009765625, 1e30] for name in ("asinh", "atan")}


def exact(name, dtype, *operands):
    with mpmath.workprec(3000):
        return complex(
            case_of(name, dtype).op.accuracy.exact(mpmath.mp, *map(mpmath.mpc, operands))
        )


@pytest.mark.parametrize("name", [*REAL_CUTS, *IMAGINARY_CUTS])
def test_sign_of_zero_chooses_the_side_of_a_cut(name, dtype, isa):
    def point(along, across):
        return complex(along, across) if name in REAL_CUTS else complex(across, along)

    for along in (REAL_CUTS | IMAGINARY_CUTS)[name]:
        sides = [apply(name, dtype, isa, point(along, across)) for across in (0.0, -0.0)]
        limits = [exact(name, dtype, point(along, across)) for across in (1e-200, -1e-200)]
        assert sides == pytest.approx(limits, rel=2e-6, abs=0) and sides[0] != sides[1]


def test_small_parts_keep_their_digits(dtype, isa):
    limits = np.finfo(dtype)
    huge, tiny = float(limits.max), float(limits.smallest_normal)
    edge = round(math.log(huge))
    for name, *operands in [
        ("exp", complex(2 * edge, float(limits.smallest_subnormal))),
        ("cosh", complex(edge + 10, 2**-60)),
        ("expm1", 2**-30 * 1j),
        ("tanh", complex(edge / 2 - 2, 1)),
        ("sigmoid", complex(40, 1)),
        ("log", complex(2**-30, 1)),
        ("log1p", 2**-30 * 1j),
        ("sqrt", complex(huge, 1)),
        ("asin", complex(0.5, 4 * tiny)),
        ("acos", complex(2, 4 * tiny)),
        ("atanh", complex(1, tiny)),
        ("atanh", complex(2**100, 2**100)),
        ("multiply", complex(huge, 1), 2),
        ("divide", complex(huge, huge), complex(huge, huge / 2)),
    ]:
        wanted = exact(name, dtype, *operands)
        parts = [math.copysign(inf, p) if abs(p) > huge else p for p in (wanted.real, wanted.imag)]
        assert has_parts(apply(name, dtype, isa, *operands), *parts), (name, operands)


def test_infinities_in_products_and_quotients(dtype, isa):
    for endless in complex(inf, nan), complex(1, -inf), complex(inf, inf):
        assert np.isinf(apply("multiply", dtype, isa, endless, 2 - 1j))
        assert np.isinf(apply("multiply", dtype, isa, endless, endless))
        assert np.isinf(apply("divide", dtype, isa, endless, 2 - 1j))
        assert apply("divide", dtype, isa, 2 - 1j, endless) == 0
        assert apply("abs", dtype, isa, endless) == inf
    assert np.isinf(apply("divide", dtype, isa, 2 - 1j, 0))
    assert np.isnan(apply("divide", dtype, isa, 0, 0))


def test_a_quotient_by_zero_can_be_zero(dtype, isa):
    for z in 2 - 1j, 0, complex(inf, nan):
        assert apply("divide_no_nan", dtype, isa, z, 0) == 0
    assert apply("divide_no_nan", dtype, isa, 2 - 1j, 1j) == -1 - 2j


def test_identities_are_exact(dtype, isa):
    z = np.random.default_rng(0).normal(size=(1000, 2)).view(complex).ravel().astype(dtype)
    assert (case_of("divide", dtype).runner(isa)([z, z]) == 1).all()
    assert (case_of("multiply", dtype).runner(isa)([z, z.conj()]).imag == 0).all()


def test_powers_of_zero_one_and_infinity(dtype, isa):
    for z, w, wanted in [
        (0, 0, 1),
        (complex(nan, nan), 0, 1),
        (1, complex(inf, nan), 1),
        (0, 2, 0),
        (0, 0.5 + 3j, 0),
        (0, -1, inf),
        (inf, 2, inf),
        (inf, -2 + 1j, 0),
        (0.5, inf, 0),
        (2, 1e30, inf),
    ]:
        assert apply("pow", dtype, isa, z, w) == wanted, (z, w)
    assert np.isnan(apply("pow", dtype, isa, 0, 1j))
    assert apply("pow", dtype, isa, complex(-4, -0.0), 0.5) == pytest.approx(-2j)


def test_power_keeps_its_modulus_where_the_phase_is_lost(dtype, isa):
    case = case_of("pow", dtype)
    z, w = random_inputs(case, 20_000)
    kept = np.isfinite(z) & np.isfinite(w) & (z.real != 0)
    assert not np.isnan(case.runner(isa)([z[kept], w[kept]])).any()
    assert abs(apply("pow", dtype, isa, 3, 1e30j)) == pytest.approx(1)
