package omnifer;

import java.util.Objects;
import java.util.function.LongConsumer;

/** A map, as two host tensors of rank 1 and the same length. Closing it closes them. */
public final class TensorMap extends Value {
  private final Tensor keys;
  private final Tensor values;

  /** Makes a map, whose keys are int64 or strings. */
  public TensorMap(Tensor keys, Tensor values) {
    this.keys = Objects.requireNonNull(keys);
    this.values = Objects.requireNonNull(values);
  }

  /** Returns the keys. */
  public Tensor keys() {
    return keys;
  }

  /** Returns one value for each key. */
  public Tensor values() {
    return values;
  }

  @Override
  public void close() {
    keys.close();
    values.close();
  }

  @Override
  void lend(LongConsumer borrower) {
    keys.lend(left -> values.lend(right -> lendOnce(Raw.omf_map_create(left, right), borrower)));
  }

  @Override
  public String toString() {
    return "map(" + keys + ", " + values + ")";
  }
}
