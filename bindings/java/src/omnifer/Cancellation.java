package omnifer;

import java.util.HashSet;
import java.util.Set;

/** Stops runs from any thread. Give it to them through {@link RunOptions#cancellation}. */
public final class Cancellation {
  private final Set<Run> runs = new HashSet<>();
  private boolean cancelled;

  /** Makes one that is not cancelled. */
  public Cancellation() {}

  /** Makes the runs under way, and every later one, fail with {@link ErrorCode#CANCELLED}. */
  public synchronized void cancel() {
    cancelled = true;
    runs.forEach(Run::cancel);
  }

  /** Returns whether {@link #cancel} was called. */
  public synchronized boolean isCancelled() {
    return cancelled;
  }

  synchronized void watch(Run run) {
    runs.add(run);
    if (cancelled) {
      run.cancel();
    }
  }

  synchronized void forget(Run run) {
    runs.remove(run);
  }
}
