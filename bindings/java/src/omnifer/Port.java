package omnifer;

import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.StringJoiner;

/** What a model declares of an input or an output. */
public final class Port {
  /** What a port takes or gives, in the order of the C API's {@code omf_kind}. */
  public enum Kind {
    UNDEFINED,
    TENSOR,
    SEQUENCE,
    MAP
  }

  private final String name;
  private final String type;
  private final Kind kind;
  private final DType dtype;
  private final long[] shape;
  private final List<String> sizeNames;
  private final boolean required;

  Port(long port) {
    name = Raw.omf_port_name(port);
    type = Raw.omf_port_type(port);
    kind = Kind.values()[Raw.omf_port_kind(port)];
    dtype = DType.of(Raw.omf_port_dtype(port));
    required = Raw.omf_port_required(port) != 0;
    int rank = Raw.omf_port_rank(port);
    long[] sizes = new long[Math.max(rank, 0)];
    String[] names = new String[sizes.length];
    Arrays.setAll(sizes, axis -> Raw.omf_port_dim(port, axis));
    Arrays.setAll(names, axis -> Raw.omf_port_dim_name(port, axis));
    shape = rank < 0 ? null : sizes;
    sizeNames = List.of(names);
  }

  /** Returns its name in the model. */
  public String name() {
    return name;
  }

  /**
   * Returns the type as ONNX writes it, such as "tensor(float)" or "seq(map(int64,tensor(float)))".
   */
  public String type() {
    return type;
  }

  /** Returns its kind, or that of an optional's content. */
  public Kind kind() {
    return kind;
  }

  /** Returns the element type of the tensor, of a sequence's tensors or of a map's values. */
  public DType dtype() {
    return dtype;
  }

  /** Returns the sizes, with -1 for a free one, unless the model gives no rank. */
  public Optional<long[]> shape() {
    return Optional.ofNullable(shape).map(long[]::clone);
  }

  /** Returns for each axis the name of its free size, such as "batch", or "". */
  public List<String> sizeNames() {
    return sizeNames;
  }

  /** Returns false for an input that may be left out. */
  public boolean required() {
    return required;
  }

  /** Returns such as "pixels: float32[batch, 64]". */
  @Override
  public String toString() {
    if (kind != Kind.TENSOR) {
      return name + ": " + type;
    }
    StringJoiner sizes = new StringJoiner(", ").setEmptyValue(shape == null ? "..." : "");
    for (int axis = 0; axis < sizeNames.size(); axis++) {
      String free = sizeNames.get(axis).isEmpty() ? "?" : sizeNames.get(axis);
      sizes.add(shape[axis] >= 0 ? Long.toString(shape[axis]) : free);
    }
    return name + ": " + dtype + "[" + sizes + "]";
  }
}
