package org.tensorflow.lite;

/** Stands in for TensorFlow Lite's interface at compile time. It is left out of the archive. */
public interface Delegate {
  long getNativeHandle();
}
