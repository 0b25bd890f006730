"""What is behind `tflite_ops.math` and own ops."""
