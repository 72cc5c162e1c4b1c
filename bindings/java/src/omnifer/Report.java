package omnifer;

/** What {@link Omnifer#doctor} found. */
public final class Report {
  private static final String TEXT = "\"text\":";

  private final String json;

  Report(String json) {
    this.json = json;
  }

  /** Returns it for programs. Its "ok" is false if something needs a cure. */
  public String json() {
    return json;
  }

  /** Returns it for people. */
  @Override
  public String toString() {
    // Reading this one member spares every user a JSON library.
    StringBuilder text = new StringBuilder();
    int at = json.indexOf('"', json.lastIndexOf(TEXT) + TEXT.length()) + 1;
    for (char next = json.charAt(at++); next != '"'; next = json.charAt(at++)) {
      if (next != '\\') {
        text.append(next);
      } else if (json.charAt(at) == 'u') {
        text.append((char) Integer.parseInt(json.substring(at + 1, at + 5), 16));
        at += 5;
      } else {
        text.append("\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(json.charAt(at++))));
      }
    }
    return text.toString();
  }
}
