from ..program import Rounding
from .table import ANY, REALS, at_least, family

_SIGNED = ("float32", "float64", "int32", "int64")
_RAGGED = "tf.RaggedTensor.from_tensor({x}, {indices(dims[:1], dims[1])})"
_SPARSE = "tf.sparse.from_dense({x})"

FAMILIES = [
    family("ragged rows", 0.4, ANY, """
        RAGGED.to_tensor({scalar})
        RAGGED.to_sparse().indices
        tf.gather(RAGGED, {indices([3], dims[0])}).flat_values
        RAGGED[:, {code('1:', ':2', '::-1')}].to_tensor()
        """.replace("RAGGED", _RAGGED), ranks=at_least(2)),
    family("sparse movement", 0.4, REALS, """
        tf.sparse.to_dense(tf.sparse.transpose(SPARSE, {permutation}), {scalar})
        tf.sparse.concat({axis}, [SPARSE, tf.sparse.from_dense({same})]).indices
        tf.sparse.slice(SPARSE, {several(rank, 0, 1)}, {several(rank, 1, 2, 9)}).values
        """.replace("SPARSE", _SPARSE), ranks=at_least(1)),
    family("sparse sums", 0.4, _SIGNED, """
        tf.sparse.reduce_sum(SPARSE, {axis}, {flag})
        tf.sparse.add(SPARSE, {same})
        (SPARSE * {same}).values
        """.replace("SPARSE", _SPARSE), ranks=at_least(1), rounding=Rounding.OPERANDS),
]  # fmt: skip
