import java.io.File;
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
    File folder = new File(arguments[0]);
    long allowing = new TfliteOpsDelegate(folder).getNativeHandle();
    long again = new TfliteOpsDelegate(true, true, folder).getNativeHandle();
    long other = new TfliteOpsDelegate(folder.getParentFile()).getNativeHandle();
    boolean isOwn = allowing == again && allowing != other && allowing != plain.getNativeHandle();
    System.out.println("a handle for each folder: " + isOwn);
    try {
      new TfliteOpsDelegate(new File("missing"));
    } catch (IllegalArgumentException error) {
      System.out.println(error.getMessage());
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
