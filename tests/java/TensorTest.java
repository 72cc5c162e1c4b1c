import static omnifer.ErrorCode.INVALID_ARGUMENT;
import static org.junit.Assert.*;

import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.util.Map;
import omnifer.*;
import org.junit.Test;

/** Tensors copy, share and keep their elements as they say. */
public final class TensorTest {
  private static Tensor transposed(Tensor x) {
    return Support.open(x.dtype() + ".onnx").run(Map.of("x", x)).tensor("y");
  }

  @Test
  public void eachArrayPassesThroughItsModel() {
    long large = Long.MIN_VALUE + 1;
    assertArrayEquals(
        new long[] {1, 3, large, 4},
        transposed(Tensor.of(new long[] {1, large, 3, 4}, 2, 2)).toLongArray());
    assertArrayEquals(
        new int[] {1, 3, -2, 4}, transposed(Tensor.of(new int[] {1, -2, 3, 4}, 2, 2)).toIntArray());
    assertArrayEquals(
        new short[] {1, -2}, transposed(Tensor.of(new short[] {1, -2}, 1, 2)).toShortArray());
    assertArrayEquals(
        new double[] {0.1, -2},
        transposed(Tensor.of(new double[] {0.1, -2}, 1, 2)).toDoubleArray(),
        0);
    boolean[] flags = {true, false};
    assertArrayEquals(flags, transposed(Tensor.of(flags, 1, 2)).toBooleanArray());
    assertArrayEquals(new byte[][] {{-1, 0}}, Tensor.of(new byte[][] {{-1, 0}}).toByteStrings());
  }

  @Test
  public void directBuffersAreSharedFromTheirPosition() {
    FloatBuffer input = Support.direct(12).asFloatBuffer();
    FloatBuffer output = Support.direct(8).asFloatBuffer();
    Tensor x = Tensor.wrap(input.position(1), 2);
    input.put(1, -1).put(2, 5);
    Support.open("relu.onnx")
        .run(Map.of("x", x), new RunOptions().into("y", Tensor.wrap(output, 2)));
    assertEquals(FloatBuffer.wrap(new float[] {0, 5}), output);
    x.asFloatBuffer().put(0, 7);
    assertEquals(7, input.get(1), 0);
    assertEquals(
        9, Tensor.wrap(Support.direct(8).putLong(0, 9).asLongBuffer()).asLongBuffer().get());
    assertEquals(0, Tensor.wrap(Support.direct(0).asFloatBuffer(), 0).asFloatBuffer().remaining());
  }

  @Test
  public void aReadOnlyBufferIsNeverWritten() {
    Tensor x = Tensor.wrap(Support.direct(4).asFloatBuffer().asReadOnlyBuffer(), 1);
    assertTrue(x.asFloatBuffer().isReadOnly());
    Support.assertFails(INVALID_ARGUMENT, "read-only", () -> new RunOptions().into("y", x));
    assertNotEquals(
        x.address(), Interop.fromDlpack(Interop.toDlpack(x, false, 0), false).address());
  }

  @Test
  public void memoryLastsUntilItsLastUseAndNoLonger() throws InterruptedException {
    Tensor owner = Support.floats(1, 2, 3);
    WeakReference<Tensor> watched = new WeakReference<>(owner);
    Tensor x =
        Interop.fromAddress(owner.address(), DType.FLOAT32, new long[] {3}, null, "cpu", owner);
    owner = null;
    FloatBuffer view = x.asFloatBuffer().position(1).slice();
    Interop.releaseDlpack(Interop.toDlpack(x, true, 0), true);
    x.close();
    assertFalse(Support.isCollected(watched, 4));
    assertEquals(3, view.get(1), 0);
    view = null;
    assertTrue(Support.isCollected(watched, 500));
  }

  @Test
  public void aStridedTensorIsCopiedInOrder() {
    Tensor owner = Support.floats(1, 2, 3, 4);
    Tensor x =
        Interop.fromAddress(
            owner.address(), DType.FLOAT32, new long[] {2, 2}, new long[] {1, 2}, "cpu", owner);
    assertArrayEquals(new long[] {1, 2}, x.strides());
    Support.assertFloats(x, 1, 3, 2, 4);
    Support.assertFails(INVALID_ARGUMENT, "row-major", x::asByteBuffer);
  }

  @Test
  public void aWrongUseIsAnError() {
    Support.assertFails(INVALID_ARGUMENT, "float32[2, 2]", () -> Tensor.of(new float[3], 2, 2));
    Support.assertFails(INVALID_ARGUMENT, "-1", () -> Tensor.of(new float[3], -1));
    Support.assertFails(INVALID_ARGUMENT, "[2]", () -> Tensor.of(new String[] {"a"}, 2));
    Support.assertFails(
        INVALID_ARGUMENT, "16 bytes", () -> Tensor.wrap(DType.FLOAT32, Support.direct(8), 4));
    Support.assertFails(INVALID_ARGUMENT, "direct", () -> Tensor.wrap(FloatBuffer.allocate(1), 1));
    Support.assertFails(
        INVALID_ARGUMENT,
        "BIG_ENDIAN",
        () -> Tensor.wrap(DType.FLOAT32, ByteBuffer.allocateDirect(4), 1));
    Support.assertFails(
        INVALID_ARGUMENT, "expected int32, got float32[1]", Support.floats(1)::toIntArray);
    Support.assertFails(INVALID_ARGUMENT, "string", Tensor.of(new String[] {"a"})::asByteBuffer);
    assertThrows(NullPointerException.class, () -> Tensor.of(new float[1], (long[]) null));
    assertThrows(NullPointerException.class, () -> Tensor.of(new byte[][] {null}));
    assertThrows(NullPointerException.class, () -> Support.floats(1).to(null));
  }
}
