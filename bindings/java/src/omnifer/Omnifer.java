package omnifer;

import java.nio.file.Path;
import java.util.function.BiConsumer;

/** What concerns the whole process: the library, logging, devices and the search for CUDA. */
public final class Omnifer {
  private Omnifer() {}

  /** Prints the doctor's report, as {@code java -jar} does. */
  public static void main(String[] arguments) {
    System.out.print(doctor());
  }

  /** Returns the release of the library in use, such as "0.1.0". */
  public static String version() {
    return Raw.omf_version();
  }

  /** Returns the copy of libomnifer that this process uses. */
  public static Path libraryPath() {
    return Path.of(Raw.omf_library_path());
  }

  /**
   * Adds a folder in which to look for the CUDA libraries. It counts if given before a GPU is first
   * used.
   */
  public static void addCudaPath(Path folder) {
    Raw.omf_add_cuda_path(folder.toFile().getAbsolutePath());
  }

  /**
   * Returns JSON: the devices that work, the driver's version, and each CUDA library's version and
   * path.
   */
  public static String devices() {
    return Text.take(Raw.omf_devices());
  }

  /**
   * Returns what was found, what was turned down and why, the cures, and the outcome of a trial on
   * each GPU.
   */
  public static Report doctor() {
    return new Report(Text.take(Raw.omf_doctor("java")));
  }

  /**
   * Returns JSON: a model's inputs, outputs, metadata and operators, and those that are
   * unsupported.
   */
  public static String inspect(Path model) {
    return Text.take(Raw.omf_inspect(model.toFile().getPath()));
  }

  /**
   * Writes the GPU kernels of a model, or of a generator's folder, so that sessions with these
   * options need no NVIDIA library but the driver. It takes NVRTC but no GPU.
   *
   * @param gpus such as "sm_80,sm_90", or "" for this machine's
   * @param file null for beside the model, where sessions look
   * @return a report in JSON
   */
  public static String compile(Path model, String gpus, Path file, Options options) {
    String from = model.toFile().getPath();
    String to = file == null ? "" : file.toFile().getPath();
    return Text.take(options.open(settings -> Raw.omf_compile(from, gpus, to, settings)));
  }

  /** Drops messages under this level. The default is {@link LogLevel#WARNING}. */
  public static void setLogLevel(LogLevel level) {
    Raw.omf_set_log_level(level.ordinal());
  }

  /** Sends messages to a logger, on any thread, or to standard error again if it is null. */
  public static synchronized void setLogger(BiConsumer<LogLevel, String> logger) {
    Callback callback =
        (level, message) -> {
          logger.accept(LogLevel.values()[level], Raw.glue_text_at(message));
          return 0;
        };
    Raw.omf_set_log_callback(logger == null ? null : callback);
  }
}
