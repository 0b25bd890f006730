"""Files as the stock converter makes them."""

import tensorflow as tf


def select_tf_ops(function):
    """A tf.function with an input signature, converted as TensorFlow's guide to Flex says."""
    concrete, owner = function.get_concrete_function(), tf.Module()
    owner.weights = list(concrete.variables)
    stock = tf.lite.TFLiteConverter.from_concrete_functions([concrete], owner)
    stock.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    stock._experimental_lower_tensor_list_ops = False
    return stock.convert()
