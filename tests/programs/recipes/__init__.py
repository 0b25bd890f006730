"""The ops that programs are made of, by family. An op is one line."""

from . import control_flow, elementwise, keras_api, layers, reductions, shapes, signals

RECIPES = [
    recipe
    for module in (elementwise, shapes, reductions, layers, signals, keras_api, control_flow)
    for family in module.FAMILIES
    for recipe in family
]
