"""Tries every public function of TensorFlow and Keras with the stock converter, Flex and us."""
