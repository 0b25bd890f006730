"""The ops that programs are made of, by family. An op is one line."""

from . import (
    arrays,
    control_flow,
    elementwise,
    fusions,
    gradients,
    keras_api,
    layers,
    lookups,
    ragged_and_sparse,
    randomness,
    reductions,
    shapes,
    signals,
    texts,
)

_MODULES = (
    elementwise,
    shapes,
    reductions,
    layers,
    lookups,
    fusions,
    gradients,
    signals,
    texts,
    keras_api,
    control_flow,
    arrays,
    randomness,
    ragged_and_sparse,
)
RECIPES = [recipe for module in _MODULES for family in module.FAMILIES for recipe in family]
