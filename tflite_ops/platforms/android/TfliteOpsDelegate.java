package org.tfliteops;

import java.io.Closeable;
import java.io.File;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import org.tensorflow.lite.Delegate;

/**
 * Runs the ops of tflite-ops. Add it to {@code Interpreter.Options} before any other delegate.
 *
 * <p>One delegate can serve many interpreters. Close it once they have all been created.
 */
public class TfliteOpsDelegate implements Delegate, Closeable {
  static {
    System.loadLibrary("tflite_ops");
  }

  private long handle;

  public TfliteOpsDelegate() {
    this(true, true);
  }

  /** Lets the model save and restore checkpoints inside that folder, and nowhere else. */
  public TfliteOpsDelegate(File checkpointFolder) {
    this(true, true, checkpointFolder);
  }

  public TfliteOpsDelegate(boolean fusion, boolean replaceBuiltins) {
    this(fusion, replaceBuiltins, null);
  }

  /**
   * @param fusion whether to evaluate runs of elementwise ops as one loop
   * @param replaceBuiltins whether to run the builtins whose stock kernels are wrong
   * @param checkpointFolder the one folder whose files the model may read and replace, or null
   * @throws IllegalArgumentException if that is not a folder that the app can read
   */
  public TfliteOpsDelegate(boolean fusion, boolean replaceBuiltins, File checkpointFolder) {
    ByteBuffer folder = checkpointFolder == null ? null : pathOf(checkpointFolder);
    handle = create(fusion, replaceBuiltins, folder);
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

  /** As a C string. JNI's own strings are not quite UTF-8. */
  private static ByteBuffer pathOf(File folder) {
    if (!folder.isDirectory() || !folder.canRead()) {
      throw new IllegalArgumentException("cannot open the checkpoint_folder '" + folder + "'");
    }
    byte[] path = folder.getAbsolutePath().getBytes(StandardCharsets.UTF_8);
    return ByteBuffer.allocateDirect(path.length + 1).put(path);
  }

  private static native long create(boolean fusion, boolean replaceBuiltins, ByteBuffer folder);

  private static native void delete(long handle);
}
