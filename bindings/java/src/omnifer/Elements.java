package omnifer;

import static omnifer.OmniferException.invalid;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.function.IntFunction;

/** Moves elements between the C API's tensors and Java's arrays and buffers. */
final class Elements {
  private Elements() {}

  /** A new host tensor with a copy of a primitive array that takes so many bytes. */
  static long fromArray(DType dtype, Object array, long bytes, long[] shape) {
    long tensor = checkSize(Raw.omf_tensor_create(dtype.number(), shape, "cpu"), bytes);
    Raw.glue_read_array(array, Raw.omf_tensor_data(tensor), bytes);
    return tensor;
  }

  static long fromStrings(byte[][] strings, long[] shape) {
    long tensor = Raw.omf_tensor_create(Raw.OMF_STRING, shape, "cpu");
    try {
      if (Raw.omf_tensor_count(tensor) != strings.length) {
        throw invalid(strings.length + " strings do not have the shape " + Arrays.toString(shape));
      }
      for (int index = 0; index < strings.length; index++) {
        Raw.omf_tensor_set_string(tensor, index, strings[index]);
      }
      return tensor;
    } catch (RuntimeException error) {
      Raw.omf_value_release(tensor);
      throw error;
    }
  }

  /** A tensor over the remaining part of a buffer whose own elements have {@code width} bytes. */
  static long wrap(DType dtype, Buffer buffer, ByteOrder order, int width, long[] shape) {
    if (!buffer.isDirect()) {
      throw invalid("only a direct buffer can be wrapped: Tensor.of copies an array");
    }
    if (dtype.bits() > Byte.SIZE && order != ByteOrder.nativeOrder()) {
      throw invalid(
          "the buffer is " + order + ": give it ByteOrder.nativeOrder() before filling it");
    }
    // A slice, so that no other thread moves the bounds between the two uses.
    Buffer part = buffer.slice();
    long tensor =
        Raw.omf_tensor_wrap(
            dtype.number(), shape, null, Raw.glue_buffer_address(part), "cpu", part);
    return checkSize(tensor, (long) part.remaining() * width);
  }

  /** Releases the tensor if it does not take so many bytes. */
  private static long checkSize(long tensor, long bytes) {
    long needed = Raw.omf_tensor_byte_size(tensor);
    if (needed != bytes) {
      String message =
          describe(tensor) + " takes " + needed + " bytes, and the elements given take " + bytes;
      Raw.omf_value_release(tensor);
      throw invalid(message);
    }
    return tensor;
  }

  /**
   * Copies a tensor, of any device and layout, into a new primitive array with elements of {@code
   * width} bytes.
   */
  static <T> T toArray(long tensor, int width, IntFunction<T> allocate) {
    long bytes = Raw.omf_tensor_byte_size(tensor);
    T array = allocate.apply(length(tensor, bytes / width));
    if (isRowMajorOnHost(tensor)) {
      Raw.glue_fill_array(array, Raw.omf_tensor_data(tensor), bytes);
    } else {
      Value.lendOnce(
          Raw.omf_tensor_copy_to(tensor, "cpu"),
          copy -> Raw.glue_fill_array(array, Raw.omf_tensor_data(copy), bytes));
    }
    return array;
  }

  static byte[][] toStrings(long tensor) {
    byte[][] strings = new byte[length(tensor, Raw.omf_tensor_count(tensor))][];
    Arrays.setAll(strings, index -> Raw.omf_tensor_string(tensor, index));
    return strings;
  }

  /**
   * A buffer over the elements, which keeps them until it and every buffer made from it are
   * collected.
   */
  static ByteBuffer view(long tensor) {
    if (!isRowMajorOnHost(tensor)) {
      throw invalid(describe(tensor) + " is not row-major on the host: copy it with to(\"cpu\")");
    }
    int bytes = length(tensor, Raw.omf_tensor_byte_size(tensor));
    ByteBuffer buffer = (ByteBuffer) Raw.glue_buffer_over(Raw.omf_tensor_data(tensor), bytes);
    long shared = Raw.omf_value_share(tensor);
    Handle.CLEANER.register(
        buffer,
        () -> {
          Raw.omf_value_release(shared);
          Pressure.remove(bytes);
        });
    Pressure.add(bytes);
    return buffer;
  }

  static long[] shape(long tensor) {
    long[] shape = new long[(int) Raw.omf_tensor_rank(tensor)];
    Arrays.setAll(shape, axis -> Raw.omf_tensor_dim(tensor, axis));
    return shape;
  }

  static String describe(long tensor) {
    String dtype = Raw.omf_dtype_name(Raw.omf_tensor_dtype(tensor));
    return dtype + Arrays.toString(shape(tensor)) + " on " + Raw.omf_tensor_device(tensor);
  }

  private static int length(long tensor, long length) {
    if (length > Integer.MAX_VALUE) {
      throw invalid(describe(tensor) + " is too large for an array or a buffer: use its address");
    }
    return (int) length;
  }

  private static boolean isRowMajorOnHost(long tensor) {
    long expected = 1;
    for (long axis = Raw.omf_tensor_rank(tensor) - 1; axis >= 0; axis--) {
      long size = Raw.omf_tensor_dim(tensor, axis);
      if (size > 1
          && Raw.omf_tensor_stride(tensor, axis) != expected
          && Raw.omf_tensor_count(tensor) > 0) {
        return false;
      }
      expected *= size;
    }
    return Raw.omf_tensor_device(tensor).equals("cpu");
  }
}
