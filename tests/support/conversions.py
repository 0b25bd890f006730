"""Files as the stock converter makes them."""

import tensorflow as tf


def stock_converter(function, *tables, flex=False):
    """For a tf.function with an input signature."""
    concrete, owner = function.get_concrete_function(), tf.Module()
    owner.weights = [*concrete.variables, *tables]
    stock = tf.lite.TFLiteConverter.from_concrete_functions([concrete], owner)
    stock.allow_custom_ops = not flex
    if flex:
        stock.target_spec.supported_ops.add(tf.lite.OpsSet.SELECT_TF_OPS)
    return stock


def select_tf_ops(function, *tables):
    """With Flex ops, and with lists left as they are, which dynamic shapes need."""
    stock = stock_converter(function, *tables, flex=True)
    stock._experimental_lower_tensor_list_ops = False
    return stock.convert()
