import static org.junit.Assert.*;

import java.io.IOException;
import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import omnifer.*;

/** The programs that ProcessTest starts, by name. */
public final class Child {
  public static void main(String[] arguments) throws ReflectiveOperationException {
    Child.class.getMethod(arguments[0]).invoke(null);
  }

  public static void printLibrary() {
    System.out.println(Omnifer.libraryPath());
    Support.assertFloats(
        Support.open("relu.onnx").run(Map.of("x", Support.floats(-1, 2))).tensor("y"), 0, 2);
    Support.assertFails(ErrorCode.NOT_FOUND, "absent", () -> Support.open("absent.onnx"));
  }

  public static void runTests() {
    Class<?>[] tests = {TensorTest.class, OperatorTest.class, SessionTest.class};
    assertEquals(List.of(), org.junit.runner.JUnitCore.runClasses(tests).getFailures());
  }

  private static ClassLoader runInNewLoader() throws Exception {
    String[] entries = System.getProperty("java.class.path").split(":");
    URL[] urls = new URL[entries.length];
    for (int index = 0; index < urls.length; index++) {
      urls[index] = Path.of(entries[index]).toUri().toURL();
    }
    ClassLoader loader = new URLClassLoader(urls, ClassLoader.getPlatformClassLoader());
    loader.loadClass("Child").getMethod("printLibrary").invoke(null);
    return loader;
  }

  public static void useClassLoaders() throws Exception {
    List<ClassLoader> both = List.of(runInNewLoader(), runInNewLoader());
    both.get(0).loadClass("Child").getMethod("printLibrary").invoke(null);
    WeakReference<ClassLoader> first = new WeakReference<>(both.get(0));
    both = null;
    assertTrue("a redeployed application would leak", Support.isCollected(first, 500));
    runInNewLoader();
    List<String> maps = Files.readAllLines(Path.of("/proc/self/maps"));
    List<String> copies =
        maps.stream()
            .filter(line -> line.contains("/libomnifer.so"))
            .map(line -> line.substring(line.indexOf('/')))
            .distinct()
            .collect(Collectors.toList());
    assertEquals(copies.toString(), 1, copies.size());
  }

  private static long residentBytesAfter(int times, Runnable action) throws IOException {
    for (int time = 0; time < times; time++) {
      action.run();
    }
    return 4096 * Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[1]);
  }

  public static void run100000Times() throws IOException {
    Session session = Support.open("relu.onnx");
    java.nio.FloatBuffer buffer = Support.direct(64).asFloatBuffer();
    Runnable run =
        () -> {
          try (Tensor shared = Tensor.wrap(buffer, 16);
              Outputs outputs = session.run(Map.of("x", shared))) {
            assertEquals(16, outputs.tensor("y").toFloatArray().length);
          }
        };
    long before = residentBytesAfter(30_000, run);
    long growth = residentBytesAfter(100_000, run) - before;
    // The smallest leak, 32 bytes a run, would be 3 MB.
    assertTrue(growth + " bytes more", growth < 1 << 20);
  }

  public static void closeNothing() throws IOException {
    Session session = Support.open("relu.onnx");
    Map<String, Tensor> inputs = Map.of("x", Tensor.zeros(DType.FLOAT32, "cpu", 1 << 20));
    long most = 0;
    for (int round = 0; round < 10; round++) {
      most = Math.max(most, residentBytesAfter(60, () -> session.run(inputs)));
    }
    assertTrue("of 2400 MiB, " + most + " bytes were held", most < 1200 << 20);
  }

  public static void exitWithEverythingOpen() throws InterruptedException {
    Omnifer.setLogger((level, message) -> {});
    Session session = Support.open("counter.onnx");
    session.run(Support.steps(3)).tensor("total").asFloatBuffer();
    Tensor count = Tensor.wrap(Support.direct(8).putLong(0, 1L << 62).asLongBuffer());
    Thread thread = new Thread(() -> session.run(Map.of("count", count)));
    thread.setDaemon(true);
    thread.start();
    Support.awaitExecution(thread);
    session.runAsync(Map.of("count", count));
  }
}
