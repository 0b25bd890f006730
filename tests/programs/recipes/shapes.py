from ..program import Rounding
from .table import ANY, FLOATS, NUMBERS, REALS, at_least, family

FAMILIES = [
    family("shapes", 1.5, ANY, """
        tf.reshape({x}, [-1])
        tf.reshape({x}, {pick([1, -1], [-1, 1], [-1, 2], [2, -1], [-1, 1, 3], [1, -1, 2, 1])})
        tf.reshape({x}, tf.shape({x})[::-1])
        tf.reshape(tf.reshape({x}, [-1]), tf.shape({x}))
        tf.expand_dims({x}, {pick(0, -1, rank // 2)})
        tf.squeeze({x})
        tf.stack([{x}, {same}], {pick(0, -1, rank // 2)})
        tf.stack([{x}], {pick(0, -1)})
        tf.broadcast_to({x}, tf.concat([[{integer(0, 1, 2, 3)}], tf.shape({x})], 0))
        tf.broadcast_to({y}, tf.shape({x}))
        tf.fill(tf.shape({x}), {scalar})
        tf.shape({x}, tf.{code('int32', 'int64')})
        tf.size({x})
        tf.repeat({x}, {integer(0, 1, 2)})
        tf.where({x})
        """),
    family("rare shapes", 0.3, ANY, """
        tf.rank({x})
        tf.broadcast_dynamic_shape(tf.shape({x}), tf.shape({y}))
        tf.ensure_shape({x}, {[None] * rank})
        tf.identity_n([{x}, {y}])
        tf.eye(tf.size({x}) % 5, {pick(None, 3)}, dtype={dtype})
        tf.zeros([tf.size({x}) % 3, 2], {dtype})
        """),
    family("axes", 2, ANY, """
        tf.transpose({x}, {permutation})
        tf.transpose({x})
        tf.transpose(tf.transpose({x}, {permutation}), {permutation})
        tf.squeeze({x}, {axis})
        tf.reshape({x}, [tf.shape({x})[0], -1])
        tf.reshape({x}, [-1, {fixed(-1)}])
        tf.concat([{x}, {tensor(resized(axis, pick(0, 1, 2, (2, 0, 1))))}], {axis})
        tf.concat([{tensor(resized(axis, size))}, {x}, {x}], {axis})
        tf.split({x}, {pick(2, 2, 3)}, {axis})
        tf.split({x}, {pick([1, -1], [-1, 1], [0, -1], [1, -1, 1])}, {axis})
        tf.unstack({x}, {fixed(axis)}, {axis})[:3]
        tf.stack(tf.unstack({x}, {fixed(axis)}, {axis})[::{pick(1, -1)}], {pick(0, -1, axis)})
        tf.concat(tf.split({x}, 2, {axis})[::{pick(1, -1)}], {pick(0, -1, axis)})
        tf.tile({x}, {integers([rank], 1, 1, 1, 2, 2, 3, 0)})
        tf.repeat({x}, {size}, {axis})
        tf.pad({x}, {margins})
        tf.pad({x}, {integers([rank, 2], 0, 1, 2)}, constant_values={scalar})
        tf.pad({x}, {margins}, {pick('REFLECT', 'SYMMETRIC')})
        tf.boolean_mask({x}, {tensor(dims[:1], 'bool')})
        tf.boolean_mask({x}, {tensor([dims[axis]], 'bool')}, axis={axis % rank})
        {x}[{tensor(dims, 'bool')}]
        {x}[{integer(0, 1, 2, -1, 9)}:]
        {x}[..., :{integer(0, 1, 2, -1, 9)}]
        """, ranks=at_least(1)),
    family("reorderings", 2, ANY, """
        tf.reverse({x}, {axis_list})
        tf.roll({x}, {integer(-4, -1, 0, 1, 2, 7)}, {axis})
        {x}[::-1]
        """, ranks=at_least(1), keeps_shape=True),
    family("slices", 10, ANY, "{x}[{slices}]", ranks=at_least(1), checks_indices=True),
    family("indexing", 2, ANY, """
        {x}[{indices([], dims[0], dtype='int32')}]
        {x}[..., {indices([], dims[-1], dtype='int32')}]
        tf.slice({x}, {indices([rank], *dims, dtype='int32')}, {several(rank, -1, -1, 1, 1, 0, 2)})
        tf.gather({x}, {indices(pick([], [1], [3], [2, 2], [(2, 0, 4)]), dims[axis])}, axis={axis})
        tf.gather({x}, {indices([size], dims[0])})
        tf.gather({x}, tf.range({pick(0, 1)}, {size}), axis={axis})
        tf.gather_nd({x}, {indices([*pick([], [2], [(1, 0, 3)], [2, 1]), rank], *dims)})
        tf.gather_nd({x}, {indices([size, 1], dims[0])})
        tf.tensor_scatter_nd_update({x}, {indices([1, 1], dims[0])}, {tensor([1, *dims[1:]])})
        tf.tensor_scatter_nd_update({x}, {indices([3, rank], *dims)}, {tensor([3])})
        """, ranks=at_least(1), checks_indices=True),
    family("batched indexing", 1.5, ANY, """
        tf.gather({x}, {indices([dims[0], size], dims[1])}, batch_dims=1)
        tf.gather({x}, {indices([dims[0]], dims[-1])}, axis=-1, batch_dims=1)
        tf.gather_nd({x}, {indices([dims[0], 1], dims[1])}, batch_dims=1)
        tf.reverse_sequence({x}, {indices([dims[0]], dims[1])}, 1, 0)
        """, ranks=at_least(2), checks_indices=True),
    family("scatters", 1, NUMBERS, """
        tf.scatter_nd({indices([dims[0], 1], 4, dtype='int32')}, {x},
            tf.concat([[4], tf.shape({x})[1:]], 0))
        tf.tensor_scatter_nd_add({x}, {indices([2, 1], dims[0])}, {tensor([2, *dims[1:]])})
        tf.nn.embedding_lookup({x}, {indices([size, 2], dims[0])})
        """, ranks=at_least(1), rounding=Rounding.OPERANDS, checks_indices=True),
    family("matrix parts", 0.7, ANY, """
        tf.linalg.matrix_transpose({x})
        tf.linalg.diag({x})
        tf.linalg.diag_part({x})
        tf.linalg.set_diag({x}, {tensor([*dims[:-2], tuple(map(min, *dims[-2:]))])})
        tf.linalg.band_part({x}, {pick(-1, 0, 1)}, {pick(-1, 0, 1)})
        """, ranks=at_least(2)),
    family("blocks", 1.5, REALS, """
        tf.nn.space_to_depth({x}, 2)
        tf.nn.depth_to_space(tf.tile({x}, [1, 1, 1, 4]), 2)
        tf.space_to_batch({x}, [2, {pick(1, 2)}], [{several(2, 0, 1)}, {several(2, 0, 1)}])
        tf.batch_to_space(tf.tile({x}, [2, 1, 1, 1]), [2, 1], [{several(2, 0, 1)}, [0, 0]])
        """, ranks=(4,)),
    family("from integers", 5, ("int32", "int64", "uint8"), """
        tf.one_hot({x}, {integer(1, 3, 4, 0)}, axis={pick(-1, -1, 0)})
        tf.one_hot({x}, 3, {pick(5.0, 1.0)}, {pick(-1.0, 0.0)})
        tf.sequence_mask({x} % 7, {pick(None, 4)})
        tf.gather({constant([5, 3], 'float32')}, {x} % 5)
        """),
    family("ranges", 1, ANY, """
        tf.range(tf.size({x}))
        tf.range({integer(0, 1, -3)}, {integer(1, 4, 9)}, {integer(1, 2, 3)})
        tf.range(tf.size({x}), 0, -{size})
        """),
    family("float ranges", 0.5, FLOATS, """
        tf.range(0, tf.cast(tf.size({x}), {dtype}), {pick(0.25, 1.5, 1.0)})
        tf.linspace({scalar}, {tensor([])}, {integer(1, 2, 5)})
        """, rounding=Rounding.LARGEST),
    family("grids", 1, REALS, "tf.meshgrid({x}, {tensor([size])})", ranks=(1,)),
    family("unique", 3, REALS, """
        tf.unique({x})
        tf.unique({x}, tf.int64)[1]
        """, ranks=(1,)),
]  # fmt: skip
