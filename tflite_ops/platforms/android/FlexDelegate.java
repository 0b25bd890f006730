package org.tensorflow.lite.flex;

import java.io.File;
import org.tfliteops.TfliteOpsDelegate;

/**
 * Takes the place of the class in select-tf-ops. For a model with a Flex op, {@code Interpreter}
 * finds it by name and makes one, unless it is given one.
 */
public final class FlexDelegate extends TfliteOpsDelegate {
  public FlexDelegate() {}

  /** Lets the model save and restore checkpoints inside that folder, and nowhere else. */
  public FlexDelegate(File checkpointFolder) {
    super(checkpointFolder);
  }
}
