import java.io.IOException;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Map;
import java.util.Scanner;
import omnifer.Outputs;
import omnifer.Session;
import omnifer.Tensor;

/** Classifies a handwritten digit: java -cp omnifer.jar Classify.java digits.onnx seven.txt */
public final class Classify {
  public static void main(String[] arguments) throws IOException {
    if (arguments.length != 2) {
      throw new IllegalArgumentException("usage: Classify MODEL.onnx PIXELS.txt");
    }
    float[] pixels = new float[64];
    try (Scanner image = new Scanner(Path.of(arguments[1]))) {
      for (int index = 0; index < pixels.length; index++) {
        pixels[index] = image.nextInt();
      }
    }

    try (Session session = Session.open(Path.of(arguments[0]));
        Tensor input = Tensor.of(pixels, 1, 64);
        Outputs outputs = session.run(Map.of("pixels", input))) {
      float[] probabilities = outputs.tensor("probabilities").toFloatArray();
      int best = 0;
      for (int digit = 1; digit < probabilities.length; digit++) {
        best = probabilities[digit] > probabilities[best] ? digit : best;
      }
      System.out.printf(
          Locale.ROOT,
          "digit %d, probability %.3f, on %s%n",
          best,
          probabilities[best],
          session.device());
    }
  }
}
