import static org.junit.Assert.*;

import java.io.IOException;
import java.nio.file.Files;
import java.util.Map;
import omnifer.*;
import org.junit.Test;

/** What must hold on the device that OMNIFER_TEST_DEVICE names, or else on the CPU. */
public final class DeviceTest {
  private static Session open(String model) {
    String device = System.getenv().getOrDefault("OMNIFER_TEST_DEVICE", "cpu");
    Session session = Session.open(Support.path(model), new Options().device(device));
    assertTrue(session.device().startsWith(device));
    return session;
  }

  @Test
  public void theDigitModelSeesASeven() throws IOException {
    String[] numbers = Files.readString(Support.path("seven.txt")).trim().split("\\s+");
    float[] pixels = new float[numbers.length];
    for (int index = 0; index < pixels.length; index++) {
      pixels[index] = Float.parseFloat(numbers[index]);
    }
    Map<String, Tensor> inputs = Map.of("pixels", Tensor.of(pixels, 1, 64));
    Session session = open("digits.onnx");
    session.warmUp(inputs);
    float[] actual = session.runAsync(inputs).join().tensor("probabilities").toFloatArray();
    // TF32 keeps three decimal digits.
    assertArrayEquals(
        Support.open("digits.onnx").run(inputs).tensor("probabilities").toFloatArray(),
        actual,
        2e-3f);
    assertTrue(actual[7] > 0.9);
    assertTrue(session.device().equals("cpu") || session.placement().equals("[]"));
    System.out.println("Java on " + session.device() + ": digit 7, probability " + actual[7]);
  }

  @Test
  public void tensorsStayOnTheDeviceUntilTheyAreCopied() {
    Session session = open("relu.onnx");
    String device = session.device();
    Tensor x = Support.floats(-1, 2).to(device);
    Tensor y = session.run(Map.of("x", x)).tensor("y");
    assertEquals(device, y.device());
    Support.assertFloats(y, 0, 2);
    assertEquals(
        2,
        session
            .run(Map.of("x", y), new RunOptions().outputDevice("cpu"))
            .tensor("y")
            .asFloatBuffer()
            .get(1),
        0);

    Tensor target = Tensor.zeros(DType.FLOAT32, device, 2);
    long stream = device.equals("cpu") ? 0 : Interop.intakeStream(device);
    session.run(Map.of("x", x), new RunOptions().stream(stream).into("y", target)).close();
    Tensor imported = Interop.fromDlpack(Interop.toDlpack(target, true, 0), true);
    assertEquals(target.address(), imported.address());
    assertEquals(device, imported.device());
    Support.assertFloats(imported, 0, 2);
  }
}
