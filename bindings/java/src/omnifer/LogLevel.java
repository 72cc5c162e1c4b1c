package omnifer;

/** How grave a message is, in the order of the C API's {@code omf_log_level}. */
public enum LogLevel {
  DEBUG,
  INFO,
  WARNING,
  ERROR,
  OFF
}
