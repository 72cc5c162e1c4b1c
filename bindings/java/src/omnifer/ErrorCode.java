package omnifer;

/** What went wrong. */
public enum ErrorCode {
  /** A wrong option, input name, type, shape or value. */
  INVALID_ARGUMENT(Raw.OMF_INVALID_ARGUMENT),
  /** A file is missing or cannot be read. */
  NOT_FOUND(Raw.OMF_NOT_FOUND),
  /** The file is not a well-formed ONNX model. */
  INVALID_MODEL(Raw.OMF_INVALID_MODEL),
  /** The model needs an operator or a type that this build lacks. */
  UNSUPPORTED(Raw.OMF_UNSUPPORTED),
  /** A GPU cannot be used, or failed. */
  DEVICE_ERROR(Raw.OMF_DEVICE_ERROR),
  /** An allocation failed or would pass the memory limit. */
  OUT_OF_MEMORY(Raw.OMF_OUT_OF_MEMORY),
  /** The run was cancelled, or its thread was interrupted. */
  CANCELLED(Raw.OMF_CANCELLED),
  /** The run outlasted its timeout. */
  TIMED_OUT(Raw.OMF_TIMED_OUT),
  /** A fault in Omnifer. */
  INTERNAL(Raw.OMF_INTERNAL);

  private final int number;

  ErrorCode(int number) {
    this.number = number;
  }

  /** Returns the C API's {@code omf_code}. */
  public int number() {
    return number;
  }

  /** A newer library may have codes that this package does not know. */
  static ErrorCode of(int number) {
    for (ErrorCode code : values()) {
      if (code.number == number) {
        return code;
      }
    }
    return INTERNAL;
  }
}
