import org.tensorflow.lite.Delegate;

/** Gets a Flex delegate as TensorFlow Lite's Java API does: by name, with no arguments. */
public class App {
  public static long flexHandle() throws Exception {
    // In pieces, since a shrinker keeps a class whose name it sees here.
    String name = String.join(".", "org.tensorflow.lite.flex", "FlexDelegate");
    return ((Delegate) Class.forName(name).getConstructor().newInstance()).getNativeHandle();
  }
}
