import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtSession;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import omnifer.Options;
import omnifer.Outputs;
import omnifer.Session;
import omnifer.Tensor;

/**
 * Prints the microseconds of a Java call on a one-node model, from a float[] to a float[]: Overhead
 * relu.onnx
 */
final class Overhead {
  private static final int ROUNDS = 30;
  private static final int BATCHES = 200;
  private static final int CALLS = 50;
  private static final float[] INPUT = {-1, 2, -3, 4};
  private static final float[] EXPECTED = {0, 2, 0, 4};

  /** A call's time in the median batch. */
  private static double microseconds(Callable<float[]> call) throws Exception {
    long[] batches = new long[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
      long start = System.nanoTime();
      for (int count = 0; count < CALLS; count++) {
        if (!Arrays.equals(call.call(), EXPECTED)) {
          throw new AssertionError("a wrong answer");
        }
      }
      batches[batch] = System.nanoTime() - start;
    }
    Arrays.sort(batches);
    return batches[BATCHES / 2] / 1e3 / CALLS;
  }

  public static void main(String[] arguments) throws Exception {
    Session session = Session.open(Path.of(arguments[0]), new Options().device("cpu").threads(1));
    Callable<float[]> ours =
        () -> {
          try (Tensor x = Tensor.of(INPUT, INPUT.length);
              Outputs outputs = session.run(Map.of("x", x))) {
            return outputs.tensor("y").toFloatArray();
          }
        };

    OrtEnvironment environment = OrtEnvironment.getEnvironment();
    OrtSession.SessionOptions options = new OrtSession.SessionOptions();
    options.setIntraOpNumThreads(1);
    OrtSession peer = environment.createSession(arguments[0], options);
    Callable<float[]> theirs =
        () -> {
          try (OnnxTensor x = OnnxTensor.createTensor(environment, INPUT);
              OrtSession.Result outputs = peer.run(Map.of("x", x))) {
            return (float[]) outputs.get(0).getValue();
          }
        };

    double ourBest = Double.POSITIVE_INFINITY;
    double theirBest = Double.POSITIVE_INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
      ourBest = Math.min(ourBest, microseconds(ours));
      theirBest = Math.min(theirBest, microseconds(theirs));
    }
    System.out.printf(
        Locale.ROOT,
        "Java: %.2f us a call; onnxruntime %s: %.2f us, %.2f times as long%n",
        ourBest,
        environment.getVersion(),
        theirBest,
        theirBest / ourBest);
  }
}
