package omnifer;

import java.util.ArrayList;
import java.util.List;
import java.util.function.LongConsumer;

/**
 * An input or an output: a {@link Tensor}, a {@link Sequence}, a {@link TensorMap} or {@link
 * #NONE}.
 */
public abstract class Value implements AutoCloseable {
  /** An empty optional. An optional that is not empty is its content. */
  public static final Value NONE = new None();

  Value() {}

  /** Frees the value and its parts, once no run or buffer uses them. */
  @Override
  public abstract void close();

  /** Lends the value as an omf_value. */
  abstract void lend(LongConsumer borrower);

  /** Lends a new omf_value, and releases it. */
  static void lendOnce(long value, LongConsumer borrower) {
    try {
      borrower.accept(value);
    } finally {
      Raw.omf_value_release(value);
    }
  }

  /** Takes over an omf_value. */
  static Value own(long value) {
    int kind = Raw.omf_value_kind(value);
    if (kind == Raw.OMF_TENSOR) {
      return new Tensor(value, true);
    }
    try {
      if (kind == Raw.OMF_MAP) {
        return new TensorMap(
            new Tensor(Raw.omf_map_keys(value), true), new Tensor(Raw.omf_map_values(value), true));
      }
      if (kind == Raw.OMF_SEQUENCE) {
        List<Value> items = new ArrayList<>();
        for (long index = 0; index < Raw.omf_sequence_length(value); index++) {
          items.add(own(Raw.omf_sequence_item(value, index)));
        }
        return new Sequence(items);
      }
      return NONE;
    } finally {
      Raw.omf_value_release(value);
    }
  }

  private static final class None extends Value {
    @Override
    public void close() {}

    @Override
    void lend(LongConsumer borrower) {
      lendOnce(Raw.omf_none_create(), borrower);
    }

    @Override
    public String toString() {
      return "none";
    }
  }
}
