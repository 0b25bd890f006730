"""Matrix products, convolutions and pools, alone and with what the converter folds into them."""

from ..open_cases import (
    nan_in_ordering,
    not_finite_filter,
    not_finite_in_blend,
    pool_of_only_minus_infinity,
)
from ..program import Rounding
from .table import FLOATS, NUMBERS, REALS, at_least, family

FAMILIES = [
    family("matrix products", 2, NUMBERS, """
        {x} @ {weights(fixed(-1), size)}
        {x} @ {weights(fixed(-1), (n := size))} + {constant(pick([n], [n], [], [1], [1, n]))}
        ({x} @ {weights(fixed(-1), (n := size))}) {code('*', '-')} {constant(pick([n], [], [1]))}
        ({x} {code('+', '*', '-')} {c}) @ {weights(fixed(-1), (n := size))} + {constant([n])}
        {weights(size, fixed(-2))} @ {x}
        {x} @ {tensor([*pick([], dims[:-2], [1] * (rank - 2)), dims[-1], pick(1, 3, (2, 0, 5))])}
        tf.matmul({x}, {same}, transpose_b=True)
        tf.matmul({x}, {same}, transpose_a=True)
        tf.matmul({x}, {weights(size, fixed(-2))}, adjoint_a=True, adjoint_b=True)
        tf.linalg.matrix_transpose({x}) @ {tensor([dims[-2], size])}
        tf.linalg.matrix_transpose({x} @ {weights(fixed(-1), size)})
        tf.reshape({x}, [-1, {fixed(-1)}]) @ {weights(fixed(-1), size)}
        tf.linalg.matvec({x}, {tensor(dims[-1:])})
        tf.nn.bias_add({x}, {weights(fixed(-1))})
        """, ranks=at_least(2), rounding=Rounding.OPERANDS),
    family("contractions", 1, NUMBERS, """
        tf.tensordot({x}, {tensor([dims[axis], size])}, [[{axis}], [0]])
        tf.tensordot({x}, {tensor([size])}, 0)
        tf.einsum('...i,ij->...j', {x}, {weights(fixed(-1), size)})
        tf.einsum('...i,...i->...', {x}, {same})
        tf.einsum('i...,j->j...i', {x}, {tensor([size])})
        """, ranks=at_least(1), rounding=Rounding.OPERANDS),
    family("einsum of matrices", 1, NUMBERS, """
        tf.einsum({pick('ij->ji', 'ij->i', 'ij->', 'ii->i', 'ii', 'ij->j')}, {x})
        tf.einsum('ij,' + {pick('kj->ik', 'ik->kj', 'ij->ij', 'ij->j', 'kl->il')}, {x}, {same})
        tf.linalg.trace({x})
        """, ranks=(2,), rounding=Rounding.OPERANDS),
    family("einsum of batches", 1.5, NUMBERS, """
        tf.einsum('ijk->' + {pick('kj', 'ki', 'jik', 'j', 'ik')}, {x})
        tf.einsum('bij,' + {pick('bkj->bik', 'bik->bjk', 'cij->cb', 'bij->ib')}, {x}, {same})
        tf.einsum('bij,jkl->' + {pick('bikl', 'bkil', 'lb')}, {x}, {weights(fixed(-1), 2, size)})
        """, ranks=(3,), rounding=Rounding.OPERANDS),
    family("factorisations", 0.3, ("float32", "float64"), """
        tf.linalg.cholesky(tf.matmul({x}, {x}, True) + tf.eye({fixed(-1)}, dtype={dtype}))
        tf.linalg.det(tf.matmul({x}, {x}, True) + tf.eye({fixed(-1)}, dtype={dtype}))
        tf.linalg.inv(tf.matmul({x}, {x}, True) + tf.eye({fixed(-1)}, dtype={dtype}))
        tf.linalg.eigvalsh(tf.matmul({x}, {x}, True))
        tf.linalg.svd({x}, compute_uv=False)
        tf.abs(tf.linalg.qr({x})[1])
        tf.matmul(*tf.linalg.qr({x}, {pick(False, True)}))
        tf.linalg.slogdet(tf.matmul({x}, {x}, True) + 2 * tf.eye({fixed(-1)}, dtype={dtype}))[1]
        tf.linalg.sqrtm(tf.matmul({x}, {x}, True) + tf.eye({fixed(-1)}, dtype={dtype}))
        tf.linalg.solve(tf.matmul({x}, {x}, False, True) + tf.eye({fixed(-2)}, dtype={dtype}), {x})
        tf.linalg.lstsq({x}, {same}, 1.0)
        (lambda s, u, v: tf.matmul(u * s[..., None, :], v, False, True))(*tf.linalg.svd({x}))
        (lambda e, v: tf.matmul(v * e[..., None, :], v, False, True))(
            *tf.linalg.eigh(tf.matmul({x}, {x}, True)))
        tf.linalg.cross({x}, {same})
        """, ranks=at_least(2), rounding=Rounding.LARGEST, open_cases=(not_finite_in_blend,)),
    family("convolutions in 1-D", 3, FLOATS, """
        tf.nn.conv1d({x}, {weights(size, fixed(-1), size)}, {pick(1, 1, 2)}, {padding})
        tf.nn.conv1d({x}, {weights(2, fixed(-1), size)}, 1, {padding}, dilations=2)
        tf.nn.avg_pool1d({x}, {size}, {pick(1, 2)}, {padding})
        """, ranks=(3,), rounding=Rounding.OPERANDS, open_cases=(not_finite_filter,)),
    family("convolutions", 3, FLOATS, """
        tf.nn.conv2d({x}, {weights(size, size, fixed(-1), size)}, {several(2, 1, 1, 2, 3)},
            {padding})
        tf.nn.conv2d({x}, {weights(2, size, fixed(-1), size)}, 1, {padding},
            dilations={several(2, 1, 2, 3)})
        tf.nn.conv2d({x}, {weights(size, 2, fixed(-1), size)}, {pick(1, 2)},
            [[0, 0], {several(2, 0, 1, 2)}, {several(2, 0, 1)}, [0, 0]])
        tf.nn.conv2d(tf.pad({x}, [[0, 0], {several(2, 0, 1, 1)}, {several(2, 0, 1, 1)}, [0, 0]]),
            {weights(3, 3, fixed(-1), size)}, {pick(1, 2)}, 'VALID')
        tf.nn.conv2d({x}, {weights(size, size, fixed(-1), (n := size))}, 1, 'SAME')
            {code('+', '*', '-')} {constant(pick([n], [], [1], [1, 1, 1, n], [1, 1, 1, 1, n]))}
        tf.nn.conv2d({x} {code('+', '*')} {c}, {weights(2, 2, fixed(-1), size)}, 1, {padding})
        tf.nn.conv2d(tf.tile({x}, [1, 1, 1, 2]), {weights(2, 1, fixed(-1), 4)}, 1, {padding})
        tf.nn.depthwise_conv2d({x}, {weights(size, size, fixed(-1), pick(1, 2))},
            {pick([1, 1, 1, 1], [1, 2, 2, 1])}, {padding})
        tf.nn.depthwise_conv2d({x}, {weights(2, 2, fixed(-1), 1)}, [1, 1, 1, 1], {padding},
            dilations={pick(None, [2, 2], [1, 3])}) {code('+', '*')} {c}
        tf.nn.separable_conv2d({x}, {weights(2, 2, fixed(-1), 1)},
            {weights(1, 1, fixed(-1), size)}, [1, 1, 1, 1], {padding})
        tf.nn.atrous_conv2d({x}, {weights(size, 2, fixed(-1), size)}, 2, {padding})
        tf.nn.conv2d_transpose({x}, {weights(size, size, 2, fixed(-1))},
            tf.concat([tf.shape({x})[:3] * [1, {(n := pick(1, 2))}, {n}], [2]], 0), {n}, 'SAME')
        tf.nn.avg_pool2d({x}, {several(2, 1, 2, 3)}, {several(2, 1, 2, 3)}, {padding})
        tf.nn.batch_normalization({x}, {weights(fixed(-1))}, tf.abs({weights(fixed(-1))}),
            {weights(fixed(-1))}, {weights(fixed(-1))}, 0.001)
        """, ranks=(4,), rounding=Rounding.OPERANDS, open_cases=(not_finite_filter,)),
    family("convolutions in 3-D", 6, FLOATS, """
        tf.nn.conv3d({x}, {weights(*several(3, 1, 2), fixed(-1), size)},
            {[1, *several(3, 1, 1, 2), 1]}, {padding})
        tf.nn.avg_pool3d({x}, {several(3, 1, 2)}, {several(3, 1, 2)}, {padding})
        """, ranks=(5,), rounding=Rounding.OPERANDS, open_cases=(not_finite_filter,)),
    family("max pools", 4, REALS, """
        tf.nn.max_pool({x}, {several(rank - 2, 1, 2, 3)}, {several(rank - 2, 1, 2)}, {padding})
        """, ranks=(3, 4, 5), open_cases=(nan_in_ordering, pool_of_only_minus_infinity)),
    family("transposed and dilated volumes", 2, FLOATS, """
        tf.nn.convolution({x}, {weights(*several(3, 1, 2), fixed(-1), size)}, 1, {padding},
            dilations={several(3, 1, 2)})
        tf.nn.conv3d_transpose({x}, {weights(*several(3, 1, 2), 2, fixed(-1))},
            tf.concat([tf.shape({x})[:4] * [1, 2, 2, 2], [2]], 0), 2, 'SAME')
        """, ranks=(5,), rounding=Rounding.OPERANDS, open_cases=(not_finite_filter,)),
    family("gradients of depthwise convolutions", 1, FLOATS, """
        tf.nn.depthwise_conv2d_backprop_input(tf.shape({x}), {weights(size, 2, fixed(-1), 1)}, {x},
            [1, 1, 1, 1], 'SAME')
        tf.nn.depthwise_conv2d_backprop_filter({x}, [2, {size}, {fixed(-1)}, 1], {same},
            [1, 1, 1, 1], 'SAME')
        """, ranks=(4,), rounding=Rounding.OPERANDS, open_cases=(not_finite_in_blend,)),
    family("morphology", 1, FLOATS, """
        tf.nn.{code('dilation2d', 'erosion2d')}({x}, {weights(size, size, fixed(-1))},
            {[1, *several(2, 1, 2), 1]}, {padding}, 'NHWC', {[1, *several(2, 1, 2), 1]})
        """, ranks=(4,), rounding=Rounding.OPERANDS, open_cases=(nan_in_ordering,)),
    family("maxima with their places", 1, FLOATS, """
        tf.nn.max_pool_with_argmax({x}, {size}, {pick(1, 2)}, {padding})[{pick(0, 1)}]
        """, ranks=(4,), open_cases=(nan_in_ordering,)),
    family("decoders", 2, ("float32",), """
        tf.sparse.to_dense(tf.nn.ctc_greedy_decoder({x}, tf.fill(tf.shape({x})[1:2],
            tf.shape({x})[0]), {pick(True, False)})[0][0], -1)
        """, ranks=(3,), open_cases=(nan_in_ordering,)),
    family("losses and bags of rows", 1, FLOATS, """
        tf.nn.sparse_softmax_cross_entropy_with_logits(
            tf.range(tf.shape({x})[0]) % tf.shape({x})[1], {x})
        tf.sparse.segment_{code('sum', 'mean', 'sqrt_n')}({x}, tf.range(tf.shape({x})[0])[::-1],
            tf.range(tf.shape({x})[0]) // 2)
        """, ranks=(2,), rounding=Rounding.OPERANDS, open_cases=(not_finite_in_blend,)),
    family("local normalization", 1, FLOATS, """
        tf.nn.local_response_normalization({x}, {size}, {pick(1.0, 2.0)}, {pick(1.0, 0.1)},
            {pick(0.5, 0.75, 1.0)})
        """, ranks=(4,), rounding=Rounding.LARGEST, open_cases=(not_finite_in_blend,)),
]  # fmt: skip
