package omnifer;

import java.util.List;
import java.util.function.LongConsumer;

/** A sequence of tensors or of maps. Closing it closes them. */
public final class Sequence extends Value {
  private final List<Value> items;

  /** Makes a sequence, with no copy of any elements. */
  public Sequence(List<? extends Value> items) {
    this.items = List.copyOf(items);
  }

  /** Returns the items, as a list that cannot be changed. */
  public List<Value> items() {
    return items;
  }

  @Override
  public void close() {
    items.forEach(Value::close);
  }

  @Override
  void lend(LongConsumer borrower) {
    lendOnce(
        Raw.omf_sequence_create(),
        sequence -> {
          items.forEach(item -> item.lend(value -> Raw.omf_sequence_append(sequence, value)));
          borrower.accept(sequence);
        });
  }

  @Override
  public String toString() {
    return items.toString();
  }
}
