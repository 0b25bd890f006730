from ..open_cases import (
    cast_out_of_range,
    nan_at_infinity,
    nan_in_ordering,
    nan_into_fused_clamp,
    nan_out_of_fused_clamp,
    not_finite_in_blend,
    overflow_in_formula,
    power_by_squaring,
    power_out_of_range,
)
from ..program import Rounding
from .table import ANY, BOOL, COMPLEX, FLOATS, INTEGERS, NUMBERS, REALS, family

FAMILIES = [
    family("sums", 12, NUMBERS, """
        {x} + {y}
        {y} + {x}
        {x} - {y}
        {y} - {x}
        """, rounding=Rounding.OPERANDS, keeps_shape=True),
    family("products", 12, NUMBERS, """
        {x} * {y}
        {y} * {x}
        """, rounding=Rounding.RESULT, keeps_shape=True),
    family("quotients", 7, FLOATS + COMPLEX, """
        {x} / {y}
        {y} / {x}
        """, rounding=Rounding.RESULT, keeps_shape=True),
    family("chains of arithmetic", 2, NUMBERS, """
        {x} * {c} + {c}
        ({x} + {c}) * {c}
        ({x} + {c}) - {c}
        {c} - ({c} - {x})
        {x} * {c} * {c}
        tf.add_n([{x}, {same}, {x}])
        tf.math.squared_difference({x}, {y})
        tf.square({x} - {y})
        tf.math.polyval([{c}, {c}, {c}], {x})
        """, rounding=Rounding.OPERANDS, keeps_shape=True),
    family("signs", 2, NUMBERS, """
        -{x}
        tf.identity({x})
        tf.stop_gradient({x})
        tf.zeros_like({x})
        tf.ones_like({x})
        """, keeps_shape=True),
    family("exact functions", 2, REALS, """
        tf.abs({x})
        tf.sign({x})
        tf.round({x})
        tf.truncatemod({x}, {y})
        """, keeps_shape=True),
    family("whole numbers", 1.5, FLOATS, """
        tf.floor(tf.round({x}) * {(n := pick(3, 41, 49, 255))} / {n})
        tf.floor({x})
        tf.math.ceil({x})
        tf.math.rint({x})
        """, keeps_shape=True),
    family("squares and remainders", 2, REALS, """
        {x} // {y}
        tf.square({x})
        {x} % {y}
        """, rounding=Rounding.RESULT, keeps_shape=True),
    # In a loop, an integer power could overflow where its open case does not look.
    *(family("any powers", 2, types, """
        tf.pow({x}, {y})
        tf.pow({x}, {constant_of(pick(0, 1, 2, 2, 3))})
        """, rounding=Rounding.RESULT, open_cases=(power_out_of_range, power_by_squaring),
        keeps_shape=types is FLOATS) for types in (FLOATS, INTEGERS)),
    family("functions", 1, FLOATS, """
        {x} ** {pick(0.5, -0.5, -1.0, -2.0, 1.5)}
        tf.math.acos({x})
        tf.math.acosh({x})
        tf.math.asin({x})
        tf.math.asinh({x})
        tf.math.atan({x})
        tf.math.atan2({x}, {y})
        tf.math.atanh({x})
        tf.math.cos({x})
        tf.math.cosh({x})
        tf.math.divide_no_nan({x}, {y})
        tf.math.erfc({x})
        tf.math.exp({x})
        tf.math.expm1({x})
        tf.math.log({x})
        tf.math.log1p({x})
        tf.math.log_sigmoid({x})
        tf.math.multiply_no_nan({x}, {y})
        tf.math.reciprocal({x})
        tf.math.reciprocal_no_nan({x})
        tf.math.rsqrt({x})
        tf.math.sigmoid({x})
        tf.math.sin({x})
        tf.math.sinh({x})
        tf.math.softplus({x})
        tf.math.sqrt({x})
        tf.math.tan({x})
        tf.math.tanh({x})
        tf.math.xdivy({x}, {y})
        tf.math.xlog1py({x}, {y})
        tf.math.xlogy({x}, {y})
        tf.nn.leaky_relu({x}, {pick(0.2, 0.01, 0.0, 1.5, -0.5)})
        {y} / tf.sqrt({x})
        tf.sqrt(tf.square({x}))
        """, rounding=Rounding.RESULT, keeps_shape=True),
    # TensorFlow computes exp(x) - 1, whose error is that of 1. Ours are held to mpmath elsewhere.
    family("exponential units", 1, FLOATS, """
        tf.nn.elu({x})
        tf.nn.selu({x})
        """, rounding=Rounding.LARGEST, keeps_shape=True),
    family("formulas", 1, FLOATS, """
        tf.math.erf({x})
        tf.math.softsign({x})
        tf.nn.silu({x})
        {x} * tf.sigmoid({x})
        """, rounding=Rounding.RESULT, open_cases=(overflow_in_formula,), keeps_shape=True),
    family("special functions", 0.3, FLOATS, """
        tf.math.bessel_i0({x})
        tf.math.bessel_i0e({x})
        tf.math.bessel_i1({x})
        tf.math.bessel_i1e({x})
        tf.math.digamma({x})
        tf.math.erfcinv({x})
        tf.math.igamma(tf.abs({same}) + 0.5, tf.abs({x}))
        tf.math.igammac(tf.abs({same}) + 0.5, tf.abs({x}))
        tf.math.lgamma({x})
        tf.math.ndtri({x})
        tf.math.special.bessel_j0({x})
        tf.math.special.bessel_k1({x})
        tf.math.special.bessel_y1({x})
        tf.math.special.dawsn({x})
        tf.math.special.expint({x})
        tf.math.special.fresnel_cos({x})
        tf.math.special.spence({x})
        tf.math.zeta(tf.abs({x}) + 1.5, tf.abs({same}) + 0.5)
        """, rounding=Rounding.OPERANDS, open_cases=(nan_at_infinity,), keeps_shape=True),
    # TensorFlow computes it from 0.5 * x + 0.5, in float64 too.
    family("inverse of erf", 0.3, FLOATS, """
        tf.math.erfinv({x})
        """, rounding=Rounding.LARGEST, keeps_shape=True),
    family("spelled functions", 1, FLOATS, """
        0.5 * {x} * (1 + tf.tanh(0.7978845608028654 * ({x} + 0.044715 * {x} ** 3)))
        0.5 * {x} * (1 + tf.math.erf({x} / 2 ** 0.5))
        tf.math.log(1 + tf.exp({x}))
        tf.exp({x}) - 1
        tf.math.log({x} + 1)
        {x} * tf.tanh(tf.math.softplus({x}))
        tf.nn.sigmoid_cross_entropy_with_logits({same}, {x})
        """, rounding=Rounding.LARGEST, open_cases=(overflow_in_formula,), keeps_shape=True),
    # In float64, TensorFlow rounds these constants to float32. The lines above have all the digits.
    family("TensorFlow's GELU", 1, ("float32", "float16", "bfloat16"), """
        tf.nn.gelu({x})
        tf.nn.gelu({x}, True)
        """, rounding=Rounding.LARGEST, open_cases=(overflow_in_formula,), keeps_shape=True),
    family("clamps", 3.5, REALS, """
        tf.nn.relu({x})
        tf.nn.relu6({x})
        tf.maximum({x}, {y})
        tf.minimum({y}, {x})
        tf.clip_by_value({x}, {pick(0, 0, -1)}, {pick(1, 6, 3)})
        tf.maximum(tf.minimum({x}, {pick(1, 6, -2)}), {pick(0, -1)})
        """, open_cases=(nan_into_fused_clamp,), keeps_shape=True),
    family("spelled clamps", 1, FLOATS, """
        {x} * tf.nn.relu6({x} + 3) * {pick(1 / 6, 0.1666, 0.167)}
        {x} * (tf.nn.relu6({x} + 3) / 6)
        tf.maximum({x}, {x} * {c})
        tf.nn.relu({x}) - {c} * tf.nn.relu(-{x})
        tf.nn.relu({x}) + {c} * -tf.nn.relu(-{x})
        tf.nn.relu({x} {code('+', '-', '*')} {y})
        """, rounding=Rounding.OPERANDS, open_cases=(nan_out_of_fused_clamp,), keeps_shape=True),
    family("fake quantization", 0.5, ("float32",), """
        tf.quantization.fake_quant_with_min_max_args({x}, {pick(-1, 0, -6, -0.3)}, {pick(1, 6)},
            {pick(8, 8, 4, 16)}, {flag})
        tf.quantization.fake_quant_with_min_max_vars({x}, {pick(-1.0, 0.0)}, {pick(1.0, 2.5)})
        """, rounding=Rounding.OPERANDS, open_cases=(nan_out_of_fused_clamp,)),
    family("comparisons", 1.5, REALS, """
        {x} < {y}
        {x} <= {y}
        {x} > {y}
        {x} >= {y}
        ~({x} {code('<', '<=', '>', '>=')} {y})
        """),
    family("equality", 1.5, ANY, """
        tf.equal({x}, {y})
        tf.not_equal({x}, {y})
        """),
    family("classes of floats", 0.7, FLOATS, """
        tf.math.is_finite({x})
        tf.math.is_inf({x})
        tf.math.is_nan({x})
        """),
    family("selections", 2, ANY, """
        tf.where({mask}, {x}, {y})
        tf.where({mask}, {y}, {x})
        tf.where(~{mask}, {c}, {x})
        """, keeps_shape=True),
    family("selections by value", 1.5, REALS, """
        tf.where({x} {code('<', '>', '>=')} {c}, {x}, {y})
        tf.where({x} > {same}, {x}, {same})
        {x} * tf.cast({mask}, {dtype})
        """, rounding=Rounding.RESULT, keeps_shape=True),
    family("logic", 8, BOOL, """
        ~{x}
        {x} & {y}
        {x} | {y}
        tf.math.logical_xor({x}, {y})
        """, keeps_shape=True),
    family("masks", 25, BOOL, """
        tf.where({x}, {tensor(dims, 'float32')}, {tensor([], 'float32')})
        tf.cast({x}, tf.float32)
        """),
    family("bits", 1, INTEGERS, """
        tf.bitwise.bitwise_and({x}, {y})
        tf.bitwise.bitwise_or({x}, {y})
        tf.bitwise.bitwise_xor({x}, {y})
        tf.bitwise.invert({x})
        tf.bitwise.left_shift({x}, {pick(0, 1, 5)})
        tf.bitwise.right_shift({x}, {pick(0, 1, 5)})
        tf.truncatediv({x}, {y})
        """, keeps_shape=True),
    family("true quotients", 2, INTEGERS, "{x} / {y}", rounding=Rounding.RESULT),
    family("casts", 3.5, ANY, """
        tf.cast({x}, tf.{code('float32', 'float32', 'int32', 'int32', 'int64', 'bool')})
        tf.cast({x}, tf.{code('float64', 'float16', 'bfloat16', 'uint8', 'int8', 'int16')})
        """, open_cases=(cast_out_of_range,)),
    family("round trips", 0.7, FLOATS, """
        tf.cast(tf.cast({x}, tf.{code('float16', 'bfloat16', 'float64', 'bool')}), {dtype})
        tf.cast(tf.cast(tf.where(tf.abs({x}) < 99, {x}, 0), tf.int32), {dtype})
        """, keeps_shape=True),
    family("saturating casts", 0.5, REALS, """
        tf.saturate_cast({x}, tf.{code('uint8', 'int8', 'int16')})
        """, open_cases=(nan_in_ordering,)),
    family("bit casts", 0.5, ("int32", "uint32", "int16"), """
        tf.bitcast({x}, tf.{code('uint8', 'int32', 'uint32', 'int16')})
        """),
    family("to complex", 0.7, ("float32",), "tf.complex({x}, {same})"),
    family("complex parts", 8, COMPLEX, """
        tf.math.real({x})
        tf.math.imag({x})
        tf.math.conj({x})
        """),
    family("complex functions", 4, COMPLEX, """
        tf.abs({x})
        tf.math.angle({x})
        tf.exp({x})
        tf.square({x})
        tf.tanh({x})
        """, rounding=Rounding.OPERANDS, open_cases=(not_finite_in_blend,)),
]  # fmt: skip
