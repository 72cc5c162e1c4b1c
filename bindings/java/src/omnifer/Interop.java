package omnifer;

import static omnifer.OmniferException.invalid;

import java.util.function.LongFunction;

/**
 * Exchanges tensors with native code, with no copy. Nothing can check an address: a wrong one
 * crashes the JVM. A tensor over read-only memory is copied before it is given out.
 */
public final class Interop {
  private Interop() {}

  /**
   * Makes a tensor over memory on any device.
   *
   * @param strides in elements, or null for row-major
   * @param owner kept reachable for as long as Omnifer needs the memory, or null
   */
  public static Tensor fromAddress(
      long address, DType dtype, long[] shape, long[] strides, String device, Object owner) {
    if (strides != null && strides.length != shape.length) {
      throw invalid("expected " + shape.length + " strides, got " + strides.length);
    }
    return new Tensor(
        Raw.omf_tensor_wrap(dtype.number(), shape, strides, address, device, owner), true);
  }

  /** Shares the elements of an {@code omf_value*}, which stays the caller's. */
  public static Tensor fromHandle(long value) {
    if (Raw.omf_value_kind(value) != Raw.OMF_TENSOR) {
      throw invalid("expected a tensor");
    }
    return new Tensor(Raw.omf_value_share(value), true);
  }

  /** Returns a new {@code omf_value*} for the caller to release. */
  public static long toHandle(Tensor tensor) {
    return export(tensor, Raw::omf_value_share);
  }

  /** Releases an {@code omf_value*}. */
  public static void releaseHandle(long value) {
    Raw.omf_value_release(value);
  }

  /**
   * Takes over a {@code DLManagedTensorVersioned*}, or else a {@code DLManagedTensor*}. On failure
   * it stays the caller's.
   */
  public static Tensor fromDlpack(long managed, boolean versioned) {
    return new Tensor(Raw.omf_tensor_from_dlpack(managed, versioned ? 1 : 0), true);
  }

  /**
   * Returns a DLPack tensor, whose deleter the consumer must call.
   *
   * @param stream the CUDA stream on which the consumer will use it, or 0
   */
  public static long toDlpack(Tensor tensor, boolean versioned, long stream) {
    return export(tensor, value -> Raw.omf_tensor_to_dlpack(value, versioned ? 1 : 0, stream));
  }

  /** Calls the deleter of a DLPack tensor that nobody took over. */
  public static void releaseDlpack(long managed, boolean versioned) {
    Raw.omf_dlpack_release(managed, versioned ? 1 : 0);
  }

  /**
   * Returns the CUDA stream on which every run on the device waits: the one to name to a DLPack
   * producer.
   */
  public static long intakeStream(String device) {
    return Raw.omf_intake_stream(device);
  }

  /** Makes later runs on a GPU wait for the work that is now in one of its CUDA streams. */
  public static void intakeWait(String device, long stream) {
    Raw.omf_intake_wait(device, stream);
  }

  private static long export(Tensor tensor, LongFunction<Long> exporter) {
    if (tensor.writable) {
      return tensor.handle.call(exporter);
    }
    try (Tensor copy = tensor.to(tensor.device())) {
      return copy.handle.call(exporter);
    }
  }
}
