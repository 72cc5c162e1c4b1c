package omnifer;

import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongConsumer;
import java.util.function.LongFunction;

/**
 * Owns a handle of the C API, and releases it once it is closed or collected and no call is using
 * it.
 */
final class Handle {
  static final Cleaner CLEANER = Cleaner.create();

  private final String what;
  private final State state;
  private final Cleaner.Cleanable cleanable;

  /** {@code bytes} is the native memory behind the handle. */
  Handle(String what, long pointer, LongConsumer release, long bytes) {
    this.what = what;
    state = new State(pointer, release, bytes);
    cleanable = CLEANER.register(this, state);
    Pressure.add(bytes);
  }

  <T> T call(LongFunction<T> function) {
    enter();
    try {
      return function.apply(state.pointer);
    } finally {
      state.leave();
    }
  }

  void run(LongConsumer function) {
    enter();
    try {
      function.accept(state.pointer);
    } finally {
      state.leave();
    }
  }

  void close() {
    cleanable.clean();
  }

  private void enter() {
    boolean entered = state.enter();
    Reference.reachabilityFence(this);
    if (!entered) {
      throw new IllegalStateException("the " + what + " is closed");
    }
  }

  /** What outlives the handle until the cleaner has run it. */
  private static final class State implements Runnable {
    private static final int OPEN = 1;
    private static final int USE = 2;

    final long pointer;
    private final LongConsumer release;
    private final long bytes;
    private final AtomicInteger holds = new AtomicInteger(OPEN);

    State(long pointer, LongConsumer release, long bytes) {
      this.pointer = pointer;
      this.release = release;
      this.bytes = bytes;
    }

    boolean enter() {
      return (holds.getAndUpdate(count -> (count & OPEN) != 0 ? count + USE : count) & OPEN) != 0;
    }

    void leave() {
      drop(USE);
    }

    @Override
    public void run() {
      drop(OPEN);
    }

    private void drop(int hold) {
      if (holds.addAndGet(-hold) == 0) {
        release.accept(pointer);
        Pressure.remove(bytes);
      }
    }
  }
}
