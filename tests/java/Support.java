import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.Map;
import omnifer.*;
import org.junit.function.ThrowingRunnable;

/** What several tests use. `./dev test java` writes the models and names their folder. */
final class Support {
  static Path path(String name) {
    return Path.of(System.getenv("OMNIFER_TEST_CASES"), name);
  }

  static Session open(String name) {
    return Session.open(path(name), new Options().device("cpu"));
  }

  static Tensor floats(float... elements) {
    return Tensor.of(elements, elements.length);
  }

  static ByteBuffer direct(int bytes) {
    return ByteBuffer.allocateDirect(bytes).order(ByteOrder.nativeOrder());
  }

  /** The inputs with which counter.onnx takes so many steps. */
  static Map<String, Tensor> steps(long count) {
    return Map.of("count", Tensor.of(new long[] {count}));
  }

  static void assertFloats(Tensor actual, float... expected) {
    org.junit.Assert.assertArrayEquals(expected, actual.toFloatArray(), 0);
  }

  static void assertFails(ErrorCode code, String words, ThrowingRunnable action) {
    OmniferException failure = assertThrows(OmniferException.class, action);
    assertEquals(failure.toString(), code, failure.code());
    assertTrue(failure.toString(), failure.getMessage().contains(words));
  }

  static boolean isCollected(WeakReference<?> reference, int attempts) throws InterruptedException {
    for (int attempt = 0; attempt < attempts && reference.get() != null; attempt++) {
      System.gc();
      Thread.sleep(20);
    }
    return reference.get() == null;
  }

  /** Returns once the thread is inside the library's execution. */
  static void awaitExecution(Thread thread) throws InterruptedException {
    while (!java.util.Arrays.toString(thread.getStackTrace()).contains("omf_run_execute")) {
      assertTrue(thread.isAlive());
      Thread.sleep(5);
    }
  }
}
