"""The ops that TensorFlow Lite lacks or gets wrong, for any stock interpreter."""
