package omnifer;

import java.util.AbstractMap;
import java.util.Collections;
import java.util.Map;
import java.util.Set;

/**
 * A run's outputs by name, in the order asked for, or else in the model's. The map cannot be
 * changed. Closing it closes them all; they do not depend on the session.
 */
public final class Outputs extends AbstractMap<String, Value> implements AutoCloseable {
  private final Map<String, Value> values;

  Outputs(Map<String, Value> values) {
    this.values = values;
  }

  /** Returns the output of this name, which must be a tensor. */
  public Tensor tensor(String name) {
    Value value = values.get(name);
    if (!(value instanceof Tensor)) {
      throw OmniferException.invalid(
          "no output \"" + name + "\" is a tensor: the run gave " + this);
    }
    return (Tensor) value;
  }

  @Override
  public Value get(Object name) {
    return values.get(name);
  }

  @Override
  public Set<Map.Entry<String, Value>> entrySet() {
    return Collections.unmodifiableMap(values).entrySet();
  }

  @Override
  public void close() {
    values.values().forEach(Value::close);
  }
}
