package omnifer;

/** What the library calls, on any thread. */
interface Callback {
  /**
   * A logger gets a level and a message; an operator gets 0 for its shape rule or 1 for its
   * computation, and an omf_call. The result is an omf_error, or 0.
   */
  long call(int number, long address);
}
