package omnifer;

import java.util.Arrays;
import java.util.Objects;

/**
 * An element type and a shape, in a shape rule. A negative size of an input is one that only a run
 * knows, and may be passed on to an output. In an output, -1 is a size that {@link
 * Operator#compute} decides.
 */
public final class TensorType {
  private final DType dtype;
  private final long[] shape;

  /** Makes one. */
  public TensorType(DType dtype, long... shape) {
    this.dtype = Objects.requireNonNull(dtype);
    this.shape = shape.clone();
  }

  /** Returns the element type. */
  public DType dtype() {
    return dtype;
  }

  /** Returns the size of each axis. */
  public long[] shape() {
    return shape.clone();
  }

  @Override
  public String toString() {
    return dtype + Arrays.toString(shape);
  }
}
