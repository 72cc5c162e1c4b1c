package omnifer;

/**
 * Asks for a collection when native memory piles up, as the JDK does for direct buffers. The
 * collector sees only the small Java objects, and might otherwise never run.
 */
final class Pressure {
  /** Anything smaller makes enough Java garbage of its own. */
  private static final long SMALLEST = 1 << 10;

  private static final long SLACK = 256 << 20;

  private static long held;

  /** The least that was held since the last collection. */
  private static long floor;

  private Pressure() {}

  static void add(long bytes) {
    if (bytes >= SMALLEST && change(bytes)) {
      System.gc();
    }
  }

  static void remove(long bytes) {
    if (bytes >= SMALLEST) {
      change(-bytes);
    }
  }

  /**
   * Whether a collection is due. The newest tensor does not count, so that closing each one never
   * causes any.
   */
  private static synchronized boolean change(long bytes) {
    boolean due = bytes > 0 && held > 2 * floor + Math.max(SLACK, 4 * bytes);
    held += bytes;
    floor = due ? held : Math.min(floor, held);
    return due;
  }
}
