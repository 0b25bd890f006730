"""Passes that finish or repair a .tflite model."""
