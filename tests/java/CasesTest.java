import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNotNull;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.*;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import omnifer.*;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.junit.runners.Parameterized;

/** The cases that every language runs. tests/shared/README.md has the format. */
@RunWith(Parameterized.class)
public final class CasesTest {
  @Parameterized.Parameter(0)
  public String name;

  @Parameterized.Parameter(1)
  public String lines;

  private final Options options = new Options().device("cpu");
  private final RunOptions settings = new RunOptions();
  private final Map<String, Value> inputs = new HashMap<>();
  private final List<String> wanted = new ArrayList<>();
  private Session session;
  private List<Map.Entry<String, Value>> outputs;
  private Deque<String> words;

  @Parameterized.Parameters(name = "{0}")
  public static Object[] cases() throws IOException {
    String[] blocks = Files.readString(Support.path("cases.txt")).split("\nend\n");
    return Arrays.stream(blocks).map(block -> block.split("\n", 2)).toArray();
  }

  @Test
  public void passes() throws IOException {
    OmniferException failure = null;
    for (String line : lines.split("\n")) {
      words = new ArrayDeque<>(List.of(line.split(" ")));
      String verb = words.pop();
      if (verb.equals("error")) {
        assertNotNull(failure);
        assertEquals(failure.toString(), number(), failure.code().number());
        assertTrue(failure.toString(), failure.getMessage().contains(words.pop()));
        failure = null;
      } else if (failure == null) {
        try {
          step(verb);
        } catch (OmniferException thrown) {
          failure = thrown;
        }
      }
    }
    assertNull(failure);
  }

  private void step(String verb) throws IOException {
    switch (verb.equals("option") ? words.pop() : verb) {
      case "device":
        options.device(words.pop());
        break;
      case "precision":
        options.precision(Precision.valueOf(words.pop().toUpperCase(Locale.ROOT)));
        break;
      case "threads":
        options.threads(number());
        break;
      case "memory_limit":
        options.memoryLimit(number());
        break;
      case "optimize":
        options.optimize(number() == 1);
        break;
      case "open":
        session = Session.open(Support.path(words.pop()), options);
        break;
      case "open_bytes":
        session = Session.open(Files.readAllBytes(Support.path(words.pop())), options);
        break;
      case "port":
        expect(
            encode(
                (words.pop().equals("input") ? session.inputs() : session.outputs())
                    .get(number())));
        break;
      case "metadata":
        expect(hex(session.metadata().get(words.pop()).getBytes(UTF_8)));
        break;
      case "input":
        inputs.put(words.pop(), value());
        break;
      case "want":
        wanted.add(words.pop());
        settings.outputs(wanted.toArray(String[]::new));
        break;
      case "timeout":
        settings.timeout(Duration.parse("PT" + words.pop() + "S"));
        break;
      case "run":
        outputs = new ArrayList<>(session.run(inputs, settings).entrySet());
        assertEquals(number(), outputs.size());
        break;
      case "output":
        Map.Entry<String, Value> output = outputs.get(number());
        expect(output.getKey() + " " + encode(output.getValue()));
        break;
      default:
        throw new AssertionError("unknown line " + verb);
    }
  }

  private void expect(String actual) {
    assertEquals(String.join(" ", words), actual);
  }

  private int number() {
    return Integer.parseInt(words.pop());
  }

  private byte[] bytes() {
    String digits = words.pop();
    byte[] bytes = new byte[digits.length() / 2];
    for (int index = 0; index < bytes.length; index++) {
      bytes[index] = (byte) Integer.parseInt(digits, 2 * index + 1, 2 * index + 3, 16);
    }
    return bytes;
  }

  private Value value() {
    switch (words.pop()) {
      case "none":
        return Value.NONE;
      case "sequence":
        return new Sequence(
            Stream.generate(this::value).limit(number()).collect(Collectors.toList()));
      case "map":
        return new TensorMap((Tensor) value(), (Tensor) value());
      default:
        DType dtype = DType.of(number());
        long[] shape = LongStream.generate(this::number).limit(number()).toArray();
        if (dtype != DType.STRING) {
          return Tensor.of(dtype, bytes(), shape);
        }
        long count = LongStream.of(shape).reduce(1, (a, b) -> a * b);
        return Tensor.of(
            Stream.generate(() -> new String(bytes(), UTF_8)).limit(count).toArray(String[]::new),
            shape);
    }
  }

  private static String hex(byte[] bytes) {
    StringBuilder text = new StringBuilder("x");
    for (byte item : bytes) {
      text.append(String.format("%02x", item));
    }
    return text.toString();
  }

  private static String spaced(Stream<?> items) {
    return items.map(item -> " " + item).collect(Collectors.joining());
  }

  private static String encode(Port port) {
    long[] shape = port.shape().orElseThrow();
    String text =
        port.name() + " " + port.type() + (port.required() ? " 1 " : " 0 ") + shape.length;
    for (int axis = 0; axis < shape.length; axis++) {
      String free = port.sizeNames().get(axis);
      text += " " + (shape[axis] >= 0 ? shape[axis] : free.isEmpty() ? "?" : free);
    }
    return text;
  }

  private static String encode(Value value) {
    if (value instanceof Sequence) {
      List<Value> items = ((Sequence) value).items();
      return "sequence " + items.size() + spaced(items.stream().map(CasesTest::encode));
    }
    if (value instanceof TensorMap) {
      return "map "
          + encode(((TensorMap) value).keys())
          + " "
          + encode(((TensorMap) value).values());
    }
    if (value == Value.NONE) {
      return "none";
    }
    Tensor tensor = (Tensor) value;
    Stream<byte[]> elements =
        tensor.dtype() == DType.STRING
            ? Stream.of(tensor.toStringArray()).map(text -> text.getBytes(UTF_8))
            : Stream.of(tensor.toByteArray());
    String shape = tensor.shape().length + spaced(LongStream.of(tensor.shape()).boxed());
    return "tensor " + tensor.dtype().number() + " " + shape + spaced(elements.map(CasesTest::hex));
  }
}
