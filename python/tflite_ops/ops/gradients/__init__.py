"""The ops that `tf.GradientTape` emits, apart from the elementwise ones."""
