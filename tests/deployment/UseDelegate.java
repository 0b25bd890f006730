import java.lang.reflect.Field;
import org.tensorflow.lite.Delegate;
import org.tfliteops.TfliteOpsDelegate;
import sun.misc.Unsafe;

public class UseDelegate {
  private static final int OFFSET_OF_FLAGS = 40;

  public static void main(String[] arguments) throws Exception {
    Field memory = Unsafe.class.getDeclaredField("theUnsafe");
    memory.setAccessible(true);
    TfliteOpsDelegate plain = new TfliteOpsDelegate();
    try (TfliteOpsDelegate withOptions = new TfliteOpsDelegate(false, false)) {
      long handle = ((Delegate) withOptions).getNativeHandle();
      System.out.println("distinct handles: " + (handle != plain.getNativeHandle()));
      System.out.println("flags: " + ((Unsafe) memory.get(null)).getLong(handle + OFFSET_OF_FLAGS));
    }
    plain.close();
    plain.close();
    try {
      plain.getNativeHandle();
    } catch (IllegalStateException error) {
      System.out.println(error.getMessage());
    }
  }
}
