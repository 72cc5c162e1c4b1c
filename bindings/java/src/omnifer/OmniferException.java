package omnifer;

import java.util.Objects;

/** A failure, with a code and a message that names the cause. */
public final class OmniferException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** What went wrong. */
  private final ErrorCode code;

  /** Makes one, such as for a custom operator to throw. */
  public OmniferException(ErrorCode code, String message) {
    super(message);
    this.code = Objects.requireNonNull(code);
  }

  /** Called by the JNI wrapper. */
  OmniferException(int code, byte[] message) {
    this(ErrorCode.of(code), Text.decode(message));
  }

  static OmniferException invalid(String message) {
    return new OmniferException(ErrorCode.INVALID_ARGUMENT, message);
  }

  /** Returns what went wrong. */
  public ErrorCode code() {
    return code;
  }
}
