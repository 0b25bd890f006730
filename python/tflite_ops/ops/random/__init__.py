"""Random numbers. Each op uses the bits of its seed as TensorFlow's CPU kernel does."""
