"""Keras layers, which stand between << and >>, and `keras.ops`."""

from ..open_cases import (
    crop_past_the_image,
    einsum_of_no_features,
    nan_in_ordering,
    nan_into_fused_clamp,
    nan_out_of_fused_clamp,
    not_finite_in_blend,
    pool_of_only_minus_infinity,
)
from ..program import Rounding
from .table import ANY, FLOATS, REALS, at_least, family

_TRAINED = {"rounding": Rounding.LARGEST, "open_cases": (nan_out_of_fused_clamp,)}

FAMILIES = [
    family("Keras einsum", 1, FLOATS, """
        <<EinsumDense('...a,ab->...b', {size}, bias_axes='b', {initializers('kernel', 'bias')})>>(
            {x})
        """, ranks=(2, 3, 4), rounding=Rounding.LARGEST, open_cases=(einsum_of_no_features,)),
    family("Keras layers", 1, FLOATS, """
        <<Dense({size}, {activation}, {initializers('kernel', 'bias')})>>({x})
        <<Dense({size}, {activation}, False, {initializers('kernel')})>>({x})
        <<BatchNormalization({axis},
            {initializers('gamma', 'beta', 'moving_mean', 'moving_variance')})>>({x})
        <<LayerNormalization({axis}, {initializers('gamma', 'beta')})>>({x})
        <<GroupNormalization({pick(1, -1, 2)}, {initializers('gamma', 'beta')})>>({x})
        <<RMSNormalization()>>({x})
        <<UnitNormalization({axis})>>({x})
        <<Normalization(axis=None, mean=0.5, variance=4.0)>>({x})
        <<PReLU({initializers('alpha')})>>({x})
        <<ReLU({pick(None, 6.0, 1.0, 2.5)}, {pick(0.0, 0.1)}, {pick(0.0, 0.0, 0.3)})>>({x})
        <<ELU({pick(1.0, 0.5)})>>({x})
        <<Softmax({axis})>>({x})
        <<Dot(-1, {flag})>>([{x}, {same}])
        """, ranks=(2, 3, 4), **_TRAINED),
    family("plain Keras layers", 0.5, FLOATS, """
        <<LeakyReLU({pick(0.01, 0.3, 2.0)})>>({x})
        <<Rescaling(1 / 255, {pick(0.0, -1.0)})>>({x})
        <<Dropout(0.5)>>({x})
        <<{code('Add', 'Subtract', 'Multiply', 'Average')}()>>([{x}, {same}])
        <<Concatenate({axis})>>([{x}, {same}])
        <<Flatten()>>({x})
        <<Reshape((-1, 1))>>({x})
        <<Masking(0.0)>>({x})
        """, ranks=at_least(2), rounding=Rounding.OPERANDS),
    family("Keras sequences", 1.2, FLOATS, """
        <<Conv1D({size}, {size}, padding={pick('same', 'valid', 'causal')}, activation={activation},
            dilation_rate={pick(1, 2)}, {initializers('kernel', 'bias')})>>({x})
        <<Conv1DTranspose({size}, {size}, {pick(1, 2)}, {padding},
            {initializers('kernel', 'bias')})>>({x})
        <<DepthwiseConv1D({size}, padding={padding}, {initializers('depthwise', 'bias')})>>({x})
        <<SeparableConv1D(2, {size}, {initializers('depthwise', 'pointwise', 'bias')})>>({x})
        <<AveragePooling1D({size}, padding={padding})>>({x})
        <<Global{code('Max', 'Average')}Pooling1D(keepdims={flag})>>({x})
        <<{code('UpSampling', 'ZeroPadding', 'Cropping')}1D({pick(1, 2)})>>({x})
        <<{code('', 'Additive')}Attention(False)>>([{x}, {same}], use_causal_mask={flag})
        <<MultiHeadAttention(2, 2, output_shape={fixed(-1)}, {initializers('kernel', 'bias')})>>(
            {x}, {x}, use_causal_mask={flag})
        """, ranks=(3,), **_TRAINED),
    family("recurrent layers", 1.5, FLOATS, """
        <<{code('LSTM', 'GRU', 'SimpleRNN')}({size}, return_sequences={flag}, go_backwards={flag},
            return_state={flag}, {initializers('kernel', 'recurrent', 'bias')})>>({x},
            mask={pick(None, None, tensor(dims[:2], 'bool'))})
        <<Bidirectional(keras.layers.GRU(2, return_sequences={flag}, dtype={dtype}.name,
            {initializers('kernel', 'recurrent')}), {pick('concat', 'sum')})>>({x})
        """, ranks=(3,), **_TRAINED),
    family("Keras images", 1.5, FLOATS, """
        <<Conv2D({size}, {size}, {pick(1, 2)}, {padding}, activation={activation},
            {initializers('kernel', 'bias')})>>({x})
        <<Conv2D({size}, 2, data_format='channels_first', {initializers('kernel', 'bias')})>>({x})
        <<Conv2DTranspose({size}, {size}, {pick(1, 2, 3)}, {padding}, activation={activation},
            {initializers('kernel', 'bias')})>>({x})
        <<DepthwiseConv2D({size}, {pick(1, 2)}, {padding}, {pick(1, 2)}, activation={activation},
            {initializers('depthwise', 'bias')})>>({x})
        <<SeparableConv2D(2, {size}, 1, {padding},
            {initializers('depthwise', 'pointwise', 'bias')})>>({x})
        <<AveragePooling2D({size}, {pick(None, 1)}, {padding})>>({x})
        <<Global{code('Max', 'Average')}Pooling2D(keepdims={flag})>>({x})
        <<{code('ZeroPadding', 'Cropping')}2D({several(2, 0, 1)})>>({x})
        """, ranks=(4,), **_TRAINED),
    family("Keras resizing", 1.5, FLOATS, """
        <<UpSampling2D({several(2, 1, 2, 3)}, interpolation={pick('nearest', 'bilinear')})>>({x})
        <<Resizing({size}, {size})>>({x})
        """, ranks=(4,), rounding=Rounding.LARGEST, open_cases=(not_finite_in_blend,)),
    family("Keras crops", 0.75, FLOATS, """
        <<CenterCrop({size}, {size})>>({x})
        """, ranks=(4,), open_cases=(crop_past_the_image,)),
    family("Keras max pools", 1.5, FLOATS, """
        <<MaxPooling{rank - 2}D({size}, {pick(None, 1)}, {padding})>>({x})
        """, ranks=(3, 4, 5), open_cases=(nan_in_ordering, pool_of_only_minus_infinity)),
    family("Keras volumes", 3, FLOATS, """
        <<Conv3D({size}, 2, padding={padding}, activation={activation},
            {initializers('kernel', 'bias')})>>({x})
        <<Conv3DTranspose(2, 2, {pick(1, 2)}, {padding}, {initializers('kernel', 'bias')})>>({x})
        <<{code('UpSampling', 'ZeroPadding')}3D({pick(1, 2)})>>({x})
        """, ranks=(5,), **_TRAINED),
    family("keras.ops activations", 0.3, FLOATS, """
        keras.ops.celu({x}, 0.5)
        keras.ops.hard_sigmoid({x})
        keras.ops.hard_silu({x})
        keras.ops.hard_tanh({x})
        keras.ops.hard_shrink({x}, 0.3)
        keras.ops.soft_shrink({x})
        keras.ops.sparse_plus({x})
        keras.ops.squareplus({x})
        keras.ops.tanh_shrink({x})
        keras.activations.mish({x})
        keras.ops.logaddexp({x}, {same})
        keras.ops.binary_crossentropy({same}, {x}, {flag})
        """, keeps_shape=True, **_TRAINED),
    family("keras.ops functions", 0.3, FLOATS, """
        keras.ops.log2({x})
        keras.ops.log10({x})
        keras.ops.exp2({x})
        keras.ops.trunc({x})
        keras.ops.nan_to_num({x}, 0.0, 9.0, -9.0)
        keras.ops.isclose({x}, {y})
        keras.ops.divide_no_nan({x}, {y})
        """, rounding=Rounding.RESULT),
    family("keras.ops sums", 0.4, FLOATS, """
        keras.ops.average({x}, {axis})
        keras.ops.var({x}, {axis})
        keras.ops.diff({x}, {pick(1, 2)}, {axis})
        keras.ops.dot({x}, {tensor(dims[-1:])})
        keras.ops.outer({x}, {tensor([size])})
        keras.ops.vdot({x}, {same})
        keras.ops.normalize({x}, {axis}, {pick(1, 2)})
        keras.ops.glu({x}, {axis})
        keras.ops.round({x}, {pick(1, -1)})
        """, ranks=at_least(1), rounding=Rounding.OPERANDS),
    family("keras.ops layout", 0.4, ANY, """
        keras.ops.append({x}, {same}, {axis})
        keras.ops.flip({x}, {axis})
        keras.ops.hstack([{x}, {same}])
        keras.ops.moveaxis({x}, {axis}, 0)
        keras.ops.swapaxes({x}, {axis}, -1)
        keras.ops.roll({x}, {size})
        keras.ops.take({x}, {integers([size], 0, -1)}, {axis})
        keras.ops.take_along_axis({x}, {indices(resized(axis, 2), dims[axis])}, {axis})
        keras.ops.tril({x}, {pick(0, 1, -1)})
        keras.ops.triu({x})
        keras.ops.diagonal({x})
        keras.ops.nonzero({x})
        keras.ops.slice_update({x}, {[0] * rank}, {tensor([1] * rank)})
        """, ranks=at_least(1)),
    family("keras.ops orderings", 0.3, REALS, """
        keras.ops.median({x}, {axis})
        keras.ops.quantile({x}, 0.25, {axis})
        keras.ops.argmax({x}, {axis})
        keras.ops.digitize({x}, [-1.0, 0.3, 2.0])
        """, ranks=at_least(1), rounding=Rounding.OPERANDS, open_cases=(nan_in_ordering,)),
    family("keras.ops clamps", 0.4, REALS, """
        keras.ops.clip({x}, -1, 2)
        keras.ops.maximum({x}, {y})
        """, open_cases=(nan_into_fused_clamp,)),
]  # fmt: skip
