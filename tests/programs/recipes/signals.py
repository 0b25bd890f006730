"""Images and sound."""

from ..open_cases import masked_minus_infinity, nan_in_ordering, not_finite_in_blend
from ..program import Rounding
from .table import FLOATS, REALS, at_least, family

FAMILIES = [
    family("image layout", 0.8, REALS, """
        tf.image.flip_left_right({x})
        tf.image.flip_up_down({x})
        tf.image.rot90({x}, {integer(0, 1, 2, 3)})
        tf.image.transpose({x})
        tf.image.central_crop({x}, {pick(0.5, 0.8)})
        tf.image.crop_to_bounding_box({x}, {pick(0, 1)}, 0, 1, {size})
        tf.image.pad_to_bounding_box({x}, {pick(0, 1)}, 1, 9, 10)
        tf.image.resize_with_crop_or_pad({x}, {size}, {size})
        tf.image.grayscale_to_rgb({x}[..., :1])
        tf.image.resize({x}, {integers([2], 1, 2, 3, 5, 7, 12)}, 'nearest')
        tf.compat.v1.image.resize({x}, {several(2, 1, 3, 4, 7)}, 'nearest', {flag})
        """, ranks=(3, 4)),
    family("patches", 1.5, REALS, """
        tf.image.extract_patches({x}, [1, {size}, 2, 1], [1, {pick(1, 2)}, 1, 1],
            [1, 1, {pick(1, 2)}, 1], {padding})
        """, ranks=(4,)),
    family("resizing", 2, REALS, """
        tf.image.resize({x}, {integers([2], 1, 2, 3, 5, 7, 12)})
        tf.compat.v1.image.resize({x}, {several(2, 1, 3, 4, 7)}, align_corners={flag})
        """, ranks=(3, 4), rounding=Rounding.LARGEST, open_cases=(not_finite_in_blend,)),
    family("colour", 0.5, FLOATS, """
        tf.image.rgb_to_yuv(tf.gather({x}, [0, 0, 0], axis=-1) * [1, 2, 0.5])
        tf.image.per_image_standardization({x})
        tf.image.total_variation({x})
        tf.image.resize_with_pad({x}, 4, 6)
        """, ranks=(3, 4), rounding=Rounding.LARGEST, open_cases=(not_finite_in_blend,)),
    # These take float64 through float32, whose rounding the oracle would not allow for.
    family("exposure", 0.5, ("float32", "float16", "bfloat16"), """
        tf.image.rgb_to_grayscale(tf.gather({x}, [0, 0, 0], axis=-1) * [1, 2, 0.5])
        tf.image.adjust_brightness({x}, 0.25)
        tf.image.adjust_gamma(tf.abs({x}), 2.2)
        tf.image.psnr({x}, {same}, 1.0)
        """, ranks=(3, 4), rounding=Rounding.LARGEST, open_cases=(not_finite_in_blend,)),
    family("image types", 1, ("uint8",), """
        tf.image.convert_image_dtype({x}, tf.float32)
        """, rounding=Rounding.RESULT),
    family("edges and crops", 0.7, FLOATS, """
        tf.image.sobel_edges({x})
        tf.image.image_gradients({x})
        tf.image.crop_and_resize({x}, {boxes(2)}, {indices([2], dims[0], dtype='int32')},
            {several(2, 1, 2, 3)})
        """, ranks=(4,), rounding=Rounding.LARGEST, open_cases=(not_finite_in_blend,)),
    family("filtered resizing", 1, REALS, """
        tf.image.resize({x}, {integers([2], 1, 2, 3, 5, 7, 12)},
            {pick('bicubic', 'area', 'lanczos3', 'lanczos5', 'gaussian', 'mitchellcubic')},
            antialias={flag})
        tf.image.resize({x}, {several(2, 1, 3, 4, 7)}, antialias=True)
        tf.compat.v1.image.resize({x}, {several(2, 1, 3, 4, 7)}, {pick('bicubic', 'area')}, {flag})
        """, ranks=(3, 4), rounding=Rounding.LARGEST, open_cases=(not_finite_in_blend,)),
    family("warps", 0.5, ("float32", "float16", "uint8", "int32"), """
        tf.raw_ops.ImageProjectiveTransformV3(images={x}, output_shape={several(2, 1, 3, 4, 7)},
            transforms=[[0.9, {pick(0.0, -0.4)}, {pick(-1.5, 2.0)}, 0.3, 1.2, -1, 0,
                {pick(0.0, 0.1)}]],
            fill_value={pick(0.0, 3.0)}, interpolation={pick('NEAREST', 'BILINEAR')},
            fill_mode={pick('CONSTANT', 'NEAREST', 'REFLECT', 'WRAP')})
        """, ranks=(4,), rounding=Rounding.LARGEST, open_cases=(not_finite_in_blend,)),
    family("hues", 0.5, ("float32",), """
        tf.image.adjust_contrast({x}, 1.5)
        tf.image.rgb_to_hsv(tf.gather({x}, [0, 0, 0], axis=-1) * [1, 2, 0.5])
        tf.image.hsv_to_rgb(tf.gather({x}, [0, 0, 0], axis=-1) * [1, 2, 0.5])
        tf.image.adjust_hue(tf.gather({x}, [0, 0, 0], axis=-1) * [1, 2, 0.5], {pick(-0.3, 0.6)})
        tf.image.adjust_saturation(tf.gather({x}, [0, 0, 0], axis=-1) * [1, 2, 0.5],
            {pick(0.3, 2.0)})
        """, ranks=(3, 4), rounding=Rounding.LARGEST, open_cases=(not_finite_in_blend,)),
    family("detection", 2, ("float32",), """
        tf.image.non_max_suppression({boxes(dims[0])}, {x}, {integer(0, 2, 5)}, 0.47,
            {pick(float('-inf'), 0.0, 0.5)})
        tf.image.non_max_suppression_with_scores({boxes(dims[0])}, {x}, {size}, 0.47, 0.1)
        """, ranks=(1,), open_cases=(nan_in_ordering,)),
    family("padded detection", 0.5, ("float32",), """
        tf.image.non_max_suppression_padded({boxes(dims[0])}, {x}, {size}, 0.47, 0.1, {flag})
        """, ranks=(1,), open_cases=(nan_in_ordering, masked_minus_infinity)),
    family("frames", 0.7, REALS, """
        tf.signal.frame({x}, {size}, {size}, {flag}, axis={axis})
        tf.signal.fftshift({x}, {axis_list})
        tf.signal.ifftshift({x})
        """, ranks=at_least(1)),
    family("spectra", 0.6, ("float32",), """
        tf.signal.rfft({x}, [{pick(2, 4, 8, 16)}])
        tf.abs(tf.signal.rfft({x}, [{pick(1, 4, 8, 6)}]))
        tf.signal.rfft2d({x}, {several(2, 1, 2, 4, 8)})
        tf.abs(tf.signal.stft({x}, 4, {size}, pad_end={flag}))
        tf.signal.overlap_and_add({x}, {size})
        {x} * tf.signal.{code('hann', 'hamming')}_window(tf.shape({x})[-1], {flag})
        {x} @ tf.signal.linear_to_mel_weight_matrix(3, {fixed(-1)})
        """, ranks=at_least(1), rounding=Rounding.LARGEST, open_cases=(not_finite_in_blend,)),
    family("transforms", 1, ("float32", "float64"), """
        tf.signal.rfft({x}, [{pick(1, 3, 6, 8, 17)}])
        tf.signal.rfft({x})
        tf.signal.{code('fft', 'ifft')}(tf.complex({x}, {same}))
        tf.signal.fft(tf.cast({x}, tf.complex64))
        tf.signal.irfft(tf.complex({x}, {same}), [{pick(2, 3, 6, 8)}])
        tf.signal.dct({x}, {pick(2, 3, 4)}, norm={pick(None, 'ortho')})
        tf.signal.idct({x}, {pick(2, 3, 4)})
        tf.signal.dct({x}, n={size})
        tf.signal.mdct({x}, 4, pad_end=True)
        tf.signal.mfccs_from_log_mel_spectrograms({x})
        """, ranks=at_least(1), rounding=Rounding.LARGEST, open_cases=(not_finite_in_blend,)),
    family("transforms of planes", 0.5, ("float32", "float64"), """
        tf.signal.{code('fft2d', 'ifft2d')}(tf.complex({x}, {same}))
        tf.signal.rfft2d({x}, {several(2, 1, 2, 3, 5)})
        tf.signal.irfft2d(tf.complex({x}, {same}), {several(2, 2, 3, 4)})
        tf.signal.inverse_stft(tf.complex({x}, {same}), {pick(3, 4, 7)}, {size}, {pick(4, 5, 6)})
        """, ranks=at_least(2), rounding=Rounding.LARGEST, open_cases=(not_finite_in_blend,)),
    family("spectrograms", 1, ("float32", "float64"), """
        tf.signal.stft({x}, {pick(2, 3)}, {size}, {pick(3, 4, 6)}, pad_end={flag})
        tf.abs(tf.signal.stft({x}, {size}, {size}, {pick(3, 5)}, pad_end=True)) ** {pick(1, 2)}
        tf.abs(tf.signal.stft({x}, 3, 1, 6, pad_end={flag})) @ {constant([4, 2])}
        tf.signal.inverse_stft(tf.signal.stft({x}, 3, {pick(1, 2)}, 3, pad_end=True), 3, {size}, 3)
        """, ranks=at_least(1), rounding=Rounding.LARGEST, open_cases=(not_finite_in_blend,)),
]  # fmt: skip
