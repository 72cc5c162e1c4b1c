import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import omnifer.DType;
import omnifer.Outputs;
import omnifer.Session;
import omnifer.Tensor;

/**
 * Semantic search with MiniLM: java -cp omnifer.jar Search.java model.onnx vocab.txt QUERY
 *
 * <p>The files are onnx/model.onnx and vocab.txt of huggingface.co/Xenova/all-MiniLM-L6-v2.
 */
public final class Search {
  private static final List<String> SENTENCES =
      List.of(
          "The cat sleeps on the warm windowsill.",
          "Interest rates rose for the third month in a row.",
          "Simmer the tomatoes with garlic and basil for twenty minutes.",
          "A graphics card multiplies large matrices very quickly.");

  /**
   * WordPiece, enough for English: each word becomes the longest pieces that the vocabulary has.
   */
  private static long[] tokenize(Map<String, Integer> vocabulary, String text) {
    List<String> pieces = new ArrayList<>(List.of("[CLS]"));
    for (String word :
        text.toLowerCase(Locale.ROOT).replaceAll("\\p{Punct}", " $0 ").split("\\s+")) {
      for (String prefix = ""; !word.isEmpty(); prefix = "##") {
        int end = word.length();
        while (end > 0 && !vocabulary.containsKey(prefix + word.substring(0, end))) {
          end--;
        }
        pieces.add(end > 0 ? prefix + word.substring(0, end) : "[UNK]");
        word = end > 0 ? word.substring(end) : "";
      }
    }
    pieces.add("[SEP]");
    return pieces.stream().mapToLong(vocabulary::get).toArray();
  }

  /** A unit vector: the mean over the tokens. */
  private static double[] embed(Session session, long[] ids) {
    try (Tensor tokens = Tensor.of(ids, 1, ids.length);
        Tensor mask = Tensor.of(LongStream.of(ids).map(id -> 1).toArray(), 1, ids.length);
        Tensor types = Tensor.zeros(DType.INT64, "cpu", 1, ids.length);
        Outputs outputs =
            session.run(
                Map.of("input_ids", tokens, "attention_mask", mask, "token_type_ids", types))) {
      float[] states = outputs.tensor("last_hidden_state").toFloatArray();
      double[] sums = new double[states.length / ids.length];
      for (int index = 0; index < states.length; index++) {
        sums[index % sums.length] += states[index];
      }
      double length = Math.sqrt(dot(sums, sums));
      return Arrays.stream(sums).map(sum -> sum / length).toArray();
    }
  }

  private static double dot(double[] a, double[] b) {
    return IntStream.range(0, a.length).mapToDouble(index -> a[index] * b[index]).sum();
  }

  public static void main(String[] arguments) throws IOException {
    if (arguments.length != 3) {
      throw new IllegalArgumentException("usage: Search MODEL.onnx VOCAB.txt QUERY");
    }
    Map<String, Integer> vocabulary = new HashMap<>();
    Files.readAllLines(Path.of(arguments[1]))
        .forEach(piece -> vocabulary.put(piece, vocabulary.size()));

    Map<String, Double> scores = new HashMap<>();
    try (Session session = Session.open(Path.of(arguments[0]))) {
      double[] query = embed(session, tokenize(vocabulary, arguments[2]));
      SENTENCES.forEach(
          text -> scores.put(text, dot(query, embed(session, tokenize(vocabulary, text)))));
    }
    List<String> ranking = new ArrayList<>(SENTENCES);
    ranking.sort(Comparator.comparing(scores::get, Comparator.reverseOrder()));
    for (String text : ranking) {
      System.out.printf(
          Locale.ROOT, "%d. %5.2f  %s%n", ranking.indexOf(text) + 1, scores.get(text), text);
    }
  }
}
