package omnifer;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.function.LongConsumer;
import java.util.function.LongUnaryOperator;

/**
 * The settings with which a session opens. They are read, and checked, by {@link Session#open(Path,
 * Options)}.
 */
public final class Options {
  private final List<LongConsumer> additions = new ArrayList<>();
  private String device = "auto";
  private Precision precision = Precision.MODEL;
  private int threads;
  private long memoryLimit;
  private int maxConcurrentRuns;
  private boolean optimize = true;
  private boolean profile;
  private int examples;

  /** Makes the defaults. */
  public Options() {}

  /**
   * Sets "auto" (the default), "cpu", "cuda" or "cuda:N". A GPU that is asked for and cannot be
   * used is an error.
   */
  public Options device(String device) {
    this.device = Objects.requireNonNull(device);
    return this;
  }

  /** Sets the types to compute in. */
  public Options precision(Precision precision) {
    this.precision = Objects.requireNonNull(precision);
    return this;
  }

  /** Sets the session's share of the process's CPU threads; 0 (the default) is all of them. */
  public Options threads(int count) {
    threads = count;
    return this;
  }

  /** Sets the most bytes that the session may take on its device; 0 (the default) is no limit. */
  public Options memoryLimit(long bytes) {
    if (bytes < 0) {
      throw OmniferException.invalid("a memory limit cannot be " + bytes);
    }
    memoryLimit = bytes;
    return this;
  }

  /** Makes further runs wait their turn; 0 (the default) is no limit. */
  public Options maxConcurrentRuns(int count) {
    maxConcurrentRuns = count;
    return this;
  }

  /** With false, turns off fusion and, on the CPU, runs only the plain kernels. */
  public Options optimize(boolean enabled) {
    optimize = enabled;
    return this;
  }

  /** Times every step for {@link Session#profile}, which slows the runs. */
  public Options profile(boolean enabled) {
    profile = enabled;
    return this;
  }

  /** Adds a custom operator. */
  public Options operator(String domain, String name, Operator operator) {
    Callback adapter = new OperatorAdapter(Objects.requireNonNull(operator));
    additions.add(options -> Raw.omf_options_add_operator(options, domain, name, adapter));
    return this;
  }

  /**
   * Adds the operators of a shared library that exports {@code omnifer_register_operators}, or
   * onnxruntime's {@code RegisterCustomOps}.
   */
  public Options loadOperators(Path library) {
    String path = library.toFile().getAbsolutePath();
    additions.add(options -> Raw.omf_options_load_operators(options, path));
    return this;
  }

  /**
   * Makes the random operators that have no seed of their own repeat their numbers in each such
   * session.
   */
  public Options seed(long seed) {
    additions.add(options -> Raw.omf_options_set_seed(options, seed));
    return this;
  }

  /** Gives a value to the free sizes of that name. A run with another value is refused. */
  public Options size(String name, long value) {
    additions.add(options -> Raw.omf_options_fix_size(options, name, value));
    return this;
  }

  /** Replaces the initialiser of that name. The tensor is copied when a session opens. */
  public Options weight(String name, Tensor tensor) {
    Objects.requireNonNull(tensor);
    additions.add(
        options -> tensor.lend(value -> Raw.omf_options_set_weight(options, name, value, 0)));
    return this;
  }

  /** Gives the contents of a file of external data, by the model's name for it. */
  public Options externalData(String location, byte[] contents) {
    Objects.requireNonNull(contents);
    additions.add(options -> Raw.omf_options_set_external_data(options, location, contents));
    return this;
  }

  /** Sets where external data is looked for, in place of the model's folder. */
  public Options externalFolder(Path folder) {
    String path = folder.toFile().getAbsolutePath();
    additions.add(options -> Raw.omf_options_set_external_folder(options, path));
    return this;
  }

  /**
   * Names a file from {@link Omnifer#compile}, in place of the one beside the model; null is none.
   * It holds code, so trust it as you would a library.
   */
  public Options compiledFile(Path file) {
    String path = file == null ? "" : file.toFile().getAbsolutePath();
    additions.add(options -> Raw.omf_options_set_compiled_file(options, path));
    return this;
  }

  /** Gives the contents of such a file. */
  public Options compiledBytes(byte[] contents) {
    Objects.requireNonNull(contents);
    additions.add(options -> Raw.omf_options_set_compiled_bytes(options, contents));
    return this;
  }

  /**
   * Adds a run's inputs for {@link Omnifer#compile}, which warms them up if this machine has one of
   * the GPUs.
   */
  public Options example(Map<String, ? extends Value> inputs) {
    int index = examples++;
    inputs.forEach(
        (name, input) ->
            additions.add(
                options ->
                    input.lend(value -> Raw.omf_options_set_example(options, index, name, value))));
    return this;
  }

  /** Lends the settings as an omf_options. */
  long open(LongUnaryOperator opener) {
    long options = Raw.omf_options_create();
    try {
      Raw.omf_options_set_device(options, device);
      Raw.omf_options_set_precision(options, precision.name().toLowerCase(Locale.ROOT));
      Raw.omf_options_set_threads(options, threads);
      Raw.omf_options_set_memory_limit(options, memoryLimit);
      Raw.omf_options_set_max_concurrent_runs(options, maxConcurrentRuns);
      Raw.omf_options_set_optimize(options, optimize ? 1 : 0);
      Raw.omf_options_set_profile(options, profile ? 1 : 0);
      additions.forEach(adder -> adder.accept(options));
      return opener.applyAsLong(options);
    } finally {
      Raw.omf_options_release(options);
    }
  }
}
