package omnifer;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Arrays;
import java.util.Objects;
import java.util.zip.CRC32;

/** A native library inside the jar, and its way through the user's cache. */
final class Embedded {
  /** Numbered files with the library's content, each written when it is first asked for. */
  interface Copies {
    Path get(int number) throws IOException;
  }

  /** Loads one of the copies. */
  interface Opener {
    void open(Copies copies) throws IOException;
  }

  private static final boolean WINDOWS = File.separatorChar == '\\';

  private final String name;
  private final byte[] bytes;

  Embedded(String platform, String name) {
    this.name = name;
    bytes = read(platform + "/" + name);
    if (bytes == null) {
      byte[] served = read("platforms.txt");
      throw new UnsatisfiedLinkError(
          String.format(
              "Omnifer's jar has no %s for %s: it was built for %s",
              name, platform, served == null ? "none" : new String(served, UTF_8)));
    }
  }

  /** Puts a library that libomnifer opens by itself beside it. */
  static void accompany(Path library, String platform, String name) throws IOException {
    new Embedded(platform, name).extract(library.getParent(), 0);
  }

  /** Null if the jar lacks it. */
  private static byte[] read(String path) {
    try (InputStream resource = Embedded.class.getResourceAsStream("native/" + path)) {
      return resource == null ? null : resource.readAllBytes();
    } catch (IOException error) {
      throw new UnsatisfiedLinkError("cannot read " + path + " from Omnifer's jar: " + error);
    }
  }

  /**
   * Loads it from the cache. Where that cannot be written or executed from, a temporary file
   * serves.
   */
  void load(Opener opener) {
    CRC32 hash = new CRC32();
    hash.update(bytes);
    try {
      Path folder =
          cacheFolder()
              .resolve("lib")
              .resolve(Build.VERSION + "-" + Long.toHexString(hash.getValue()));
      opener.open(number -> extract(folder, number));
    } catch (IOException | InvalidPathException | UnsatisfiedLinkError first) {
      try {
        loadTemporary(opener);
      } catch (IOException | UnsatisfiedLinkError second) {
        throw new UnsatisfiedLinkError(
            first + "; " + second + ". Set OMNIFER_CACHE_DIR to a usable folder");
      }
    }
  }

  private void loadTemporary(Opener opener) throws IOException {
    Path folder = Files.createTempDirectory("omnifer-").toAbsolutePath();
    try {
      opener.open(number -> extract(folder, number));
    } finally {
      for (File file : Objects.requireNonNullElse(folder.toFile().listFiles(), new File[0])) {
        file.delete();
      }
      folder.toFile().delete();
    }
  }

  private Path extract(Path folder, int number) throws IOException {
    Path file = folder.resolve(number == 0 ? name : number + "-" + name);
    if (isWhole(file)) {
      return file;
    }
    if (WINDOWS) {
      Files.createDirectories(folder);
    } else {
      Files.createDirectories(
          folder,
          PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
    }
    // Through a rename, so that no other process sees half a file.
    Path partial = folder.resolve(ProcessHandle.current().pid() + "-" + System.nanoTime());
    try {
      return Files.move(Files.write(partial, bytes), file, StandardCopyOption.ATOMIC_MOVE);
    } catch (IOException error) {
      // Windows replaces no library that another process has just extracted and loaded.
      if (isWhole(file)) {
        return file;
      }
      throw error;
    } finally {
      Files.deleteIfExists(partial);
    }
  }

  /** A file that was cut short would crash the process that maps it. */
  private boolean isWhole(Path file) throws IOException {
    return Files.isReadable(file) && Arrays.equals(Files.readAllBytes(file), bytes);
  }

  /** Null if it is unset or empty. */
  static String variable(String name) {
    String value = System.getenv(name);
    return value == null || value.isEmpty() ? null : value;
  }

  private static Path cacheFolder() throws IOException {
    String named = variable("OMNIFER_CACHE_DIR");
    if (named != null) {
      return Path.of(named).toAbsolutePath();
    }
    String base = variable(WINDOWS ? "LOCALAPPDATA" : "XDG_CACHE_HOME");
    if (base != null) {
      return Path.of(base, "omnifer").toAbsolutePath();
    }
    String home = variable("HOME");
    if (home == null) {
      throw new IOException("the user has no cache folder");
    }
    return Path.of(home, ".cache", "omnifer").toAbsolutePath();
  }
}
