package omnifer;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;

/** Text to and from the C API. */
final class Text {
  private Text() {}

  /** UTF-8 with a zero at its end. */
  static byte[] encode(String text) {
    if (text.indexOf('\0') >= 0) {
      throw OmniferException.invalid('"' + text.replace("\0", "\\0") + "\" holds a null character");
    }
    byte[] bytes = text.getBytes(UTF_8);
    return Arrays.copyOf(bytes, bytes.length + 1);
  }

  static String decode(byte[] bytes) {
    return new String(bytes, UTF_8);
  }

  /** Reads an omf_text and releases it. */
  static String take(long text) {
    try {
      return Raw.omf_text_data(text);
    } finally {
      Raw.omf_text_release(text);
    }
  }
}
