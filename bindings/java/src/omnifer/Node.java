package omnifer;

import java.util.Optional;

/** The node that a custom operator is called for. It lasts until that call returns. */
public final class Node {
  private final int outputCount;
  private long call;

  Node(long call) {
    this.call = call;
    outputCount = (int) Raw.omf_call_output_count(call);
  }

  /** Returns the number of outputs that the operator must give. */
  public int outputCount() {
    return outputCount;
  }

  /**
   * Returns an attribute, if the node has it, as a tensor of int64, float32 or strings, with rank 1
   * for a list.
   */
  public synchronized Optional<Tensor> attribute(String name) {
    if (call == 0) {
      throw new IllegalStateException(
          "a Node cannot be used after the operator's method has returned");
    }
    Value value = Value.own(Raw.omf_call_attribute(call, name));
    return value instanceof Tensor ? Optional.of((Tensor) value) : Optional.empty();
  }

  synchronized void end() {
    call = 0;
  }
}
