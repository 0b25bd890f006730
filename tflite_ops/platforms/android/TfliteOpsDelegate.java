package org.tfliteops;

import java.io.Closeable;
import org.tensorflow.lite.Delegate;

/**
 * Runs the ops of tflite-ops. Add it to {@code Interpreter.Options} before any other delegate.
 *
 * <p>One delegate can serve many interpreters. Close it once they have all been created.
 */
public final class TfliteOpsDelegate implements Delegate, Closeable {
  static {
    System.loadLibrary("tflite_ops");
  }

  private long handle;

  public TfliteOpsDelegate() {
    this(true, true);
  }

  /**
   * @param fusion whether to evaluate runs of elementwise ops as one loop
   * @param replaceBuiltins whether to run the builtins whose stock kernels are wrong
   */
  public TfliteOpsDelegate(boolean fusion, boolean replaceBuiltins) {
    handle = create(fusion, replaceBuiltins);
    if (handle == 0) {
      throw new IllegalStateException(
          "tflite-ops is out of memory, or TFLITE_OPS_ISA names an ISA that this CPU lacks");
    }
  }

  @Override
  public synchronized long getNativeHandle() {
    if (handle == 0) {
      throw new IllegalStateException("this TfliteOpsDelegate has been closed");
    }
    return handle;
  }

  @Override
  public synchronized void close() {
    if (handle != 0) {
      delete(handle);
      handle = 0;
    }
  }

  private static native long create(boolean fusion, boolean replaceBuiltins);

  private static native void delete(long handle);
}
