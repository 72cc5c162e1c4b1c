"""The Java package: SWIG's wrapper and the classes over it, in one jar with the native libraries."""

import functools
import platform
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from dev import install, native, tidy
from dev.language import Language
from dev.languages import python, rust, shared
from dev.shell import BUILD, CACHE, DIST, ROOT, Word, output, run, source_files, version

SOURCES = ROOT / "bindings" / "java"
STAGE = BUILD / "java"
GENERATED = STAGE / "generated"
JAR = STAGE / "omnifer.jar"
PLATFORM = f"{platform.system().lower()}-{platform.machine()}"
JUNIT = ("junit:junit:4.13.2", "org.hamcrest:hamcrest-core:1.3")
FORMATTER = "com.google.googlejavaformat:google-java-format:1.28.0:jar:all-deps"
ONNXRUNTIME = "com.microsoft.onnxruntime:onnxruntime:1.26.0"
# For a JVM that ends within seconds.
BRIEF = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


@functools.cache
def jdk() -> Path:
    install.apt({"javac": "default-jdk-headless"})
    return Path(shutil.which("javac") or "javac").resolve().parents[1]


def tool(name: str, *arguments: Word) -> None:
    """Runs one of the JDK's programs."""
    run(jdk() / "bin" / name, *(flag if name == "java" else f"-J{flag}" for flag in BRIEF), *arguments)


def _maven(*arguments: Word, cwd: Path = CACHE) -> None:
    install.apt({"mvn": "maven"})
    settings: dict[str, Word] = {"JAVA_HOME": jdk(), "MAVEN_OPTS": " ".join(BRIEF)}
    output("mvn", "--batch-mode", "--quiet", f"-Dmaven.repo.local={CACHE / 'maven'}", *arguments, cwd=cwd, env=settings)


def fetch(artifact: str) -> Path:
    """A jar from Maven's central repository."""
    folder = CACHE / "jars" / artifact.replace(":", "-")
    if not any(folder.glob("*.jar")):
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
        _maven(goal, f"-Dartifact={artifact}", f"-DoutputDirectory={folder}")
    return next(folder.glob("*.jar"))


def class_path(*entries: Path) -> str:
    return ":".join(map(str, entries))


def _compile(classes: Path, sources: Sequence[Path], *flags: Word) -> Path:
    shutil.rmtree(classes, ignore_errors=True)
    tool("javac", "--release", "11", "-encoding", "UTF-8", "-Xlint:all", "-Werror", *flags, "-d", classes, *sources)
    return classes


def _is_stale(product: Path, *sources: Path) -> bool:
    files = [Path(__file__), *(file for source in sources for file in (source, *source.rglob("*")))]
    return not product.exists() or any(file.stat().st_mtime_ns > product.stat().st_mtime_ns for file in files)


def _jni_headers() -> tuple[Path, Path]:
    return jdk() / "include", jdk() / "include" / platform.system().lower()


def _wrapper() -> Path:
    """Generates the raw layer, and builds its native half."""
    library, jni, include = STAGE / "libomnifer_jni.so", SOURCES / "jni", ROOT / "capi" / "include"
    if not _is_stale(library, jni, include, ROOT / "bindings" / "swig", ROOT / "CMakeLists.txt"):
        return library
    native.set_up()
    shutil.rmtree(GENERATED, ignore_errors=True)
    (GENERATED / "omnifer").mkdir(parents=True)
    places = ("-outdir", GENERATED / "omnifer", "-o", STAGE / "raw.c", f"-I{include}", "-Ibindings/swig")
    run("swig", "-java", "-noproxy", "-Werror", "-package", "omnifer", *places, jni / "raw.i")
    constants = f'static final String VERSION = "{version()}", PLATFORM = "{PLATFORM}";'
    (GENERATED / "omnifer" / "Build.java").write_text(f"package omnifer;\nfinal class Build {{ {constants} }}\n")

    functions = shared.functions()
    pointers = "".join(f"#define {name} (*{name}_pointer)\n" for name in functions)
    each = " ".join(f"DO({name})" for name in functions)
    (STAGE / "pointers.h").write_text(f"{pointers}#define OMF_EACH_FUNCTION(DO) {each}\n")
    folders = (STAGE, jni, include, *_jni_headers())
    flags = ("-O2", "-fPIC", "-fvisibility=hidden", "-Wall", "-Wextra", "-Werror", *(f"-I{path}" for path in folders))
    # The JVM unloads it with its class loader, when libomnifer may still hold its callbacks.
    linking = ("-shared", "-Wl,-z,defs,-z,nodelete", "-ldl")
    run("cc", *flags, STAGE / "raw.c", *jni.glob("*.c"), *linking, "-o", library)
    return library


def _pom() -> str:
    return re.sub(r"<!--.*-->\n", "", (SOURCES / "pom.xml").read_text()).replace("${revision}", version())


def _sources() -> list[Path]:
    return [*(SOURCES / "src").rglob("*.java"), *GENERATED.rglob("*.java")]


@functools.cache
def jar() -> Path:
    libraries = (_wrapper(), native.library())
    if _is_stale(JAR, SOURCES, *libraries):
        classes = _compile(STAGE / "classes", _sources(), "-g", "-Xdoclint:all,-missing", "--module-version", version())
        for library in libraries:
            shared.stripped_library(classes / "omnifer" / "native" / PLATFORM, library)
        description = classes / "META-INF" / "maven" / "omnifer" / "omnifer"
        description.mkdir(parents=True)
        (description / "pom.xml").write_text(_pom())
        shutil.copy(ROOT / "LICENSE", classes / "META-INF")
        # Lets `java -jar` call native code without a warning from Java 24 on.
        (STAGE / "manifest.txt").write_text(f"Enable-Native-Access: ALL-UNNAMED\nImplementation-Version: {version()}\n")
        manifest = ("--manifest", STAGE / "manifest.txt", "--main-class", "omnifer.Omnifer")
        tool("jar", "--create", "--file", JAR, *manifest, "-C", classes, ".")
    return JAR


@functools.cache
def programs() -> list[Path]:
    """Compiles the tests and the examples, and returns their class path."""
    libraries = [jar(), *map(fetch, JUNIT)]
    sources = [*ROOT.glob("tests/java/**/*.java"), *ROOT.glob("examples/java/*.java")]
    return [_compile(STAGE / "programs", sources, "-cp", class_path(*libraries)), *libraries]


def _format(paths: Sequence[str], *flags: str) -> None:
    if files := source_files((".java",), paths):
        tool("java", "-jar", fetch(FORMATTER), *flags, *files)


def _artifact() -> Path:
    """Writes the jar and its pom to dist/, and returns their path without the suffix."""
    DIST.mkdir(exist_ok=True)
    artifact = DIST / f"omnifer-{version()}"
    shutil.copy(jar(), f"{artifact}.jar")
    Path(f"{artifact}.pom").write_text(_pom())
    return artifact


def _test_package() -> None:
    """Maven installs the jar, and builds a new project that depends on it."""
    artifact = _artifact()
    with tempfile.TemporaryDirectory() as name:
        project = Path(name)
        (project / "src" / "main" / "java").mkdir(parents=True)
        code = shared.snippet("java", "java.md")
        (main,) = re.findall(r"public class (\w+)", code)
        (project / "src" / "main" / "java" / f"{main}.java").write_text(code)
        pom = (ROOT / "examples" / "java" / "pom.xml").read_text()
        (project / "pom.xml").write_text(re.sub(r".*<sourceDirectory>.*\n", "", pom))
        _maven("install:install-file", f"-Dfile={artifact}.jar", f"-DpomFile={artifact}.pom")
        _maven("compile", f"-Domnifer.version={version()}", cwd=project)
        installed = CACHE / "maven" / "omnifer" / "omnifer" / version() / f"{artifact.name}.jar"
        classes = class_path(project / "target" / "classes", installed)
        shared.expect_snippet(project, jdk() / "bin" / "java", "-cp", classes, main)


class Java(Language):
    def build(self) -> None:
        jar()

    def format(self, paths: Sequence[str]) -> None:
        _format(paths, "--replace")

    def lint(self, paths: Sequence[str]) -> None:
        if not source_files((".java", "omnifer.h"), paths):
            return
        _format(paths, "--dry-run", "--set-exit-if-changed")
        programs()
        tidy.check_alone(source_files((".c",), [str(SOURCES)]), STAGE, *_jni_headers())
        shared.check_coverage("Java's raw layer", (GENERATED / "omnifer" / "Raw.java").read_text())
        written = [*SOURCES.glob("src/omnifer/*.java"), *SOURCES.glob("jni/*")]
        shared.check_coverage("the Java package", "".join(path.read_text() for path in written))

    def test(self, arguments: Sequence[str], *, full: bool) -> None:
        java: list[Word] = [jdk() / "bin" / "java", *BRIEF, "-cp", class_path(*programs())]
        names = arguments or sorted(path.stem for path in ROOT.glob("tests/java/*Test.java"))
        roll = rust.stage() / "libroll.so"
        with tempfile.TemporaryDirectory() as cache:
            variables: dict[str, Word] = {"OMNIFER_TEST_CASES": shared.cases(), "OMNIFER_TEST_ROLL": roll}
            variables |= {"OMNIFER_CACHE_DIR": cache, "LC_ALL": "C.UTF-8"}
            run(*java, "org.junit.runner.JUnitCore", *names, env=variables)
        if arguments:
            return
        shared.expect_examples([*java, "Classify"], [*java, "Search"])
        install.pip("jpype1")
        for first in ("python", "java", "rust"):
            python.run_staged("tests/java/one_runtime.py", first, jdk(), JAR, roll, shared.cases())
        _test_package()

    def package(self) -> None:
        artifact = _artifact()
        print(f"{artifact}.jar")
        folders = ("-C", SOURCES / "src", ".", "-C", GENERATED, ".")
        tool("jar", "--create", "--file", f"{artifact}-sources.jar", *folders)
        with tempfile.TemporaryDirectory() as pages:
            tool("javadoc", "-quiet", "--release", "11", "-Xdoclint:all,-missing", "-d", pages, *_sources())
            tool("jar", "--create", "--file", f"{artifact}-javadoc.jar", "-C", pages, ".")

    def overhead(self) -> None:
        libraries = (jar(), fetch(ONNXRUNTIME))
        classes = _compile(STAGE / "bench", [ROOT / "benchmarks" / "Overhead.java"], "-cp", class_path(*libraries))
        run(jdk() / "bin" / "java", "-cp", class_path(classes, *libraries), "Overhead", shared.cases() / "relu.onnx")

    def bundle(self, folder: Path) -> str:
        trimmed = ("--add-modules=java.base", "--strip-debug", "--no-header-files", "--no-man-pages")
        tool("jlink", *trimmed, "--output", folder / "java")
        run("strip", "--strip-unneeded", *(folder / "java" / "lib").rglob("*.so"))
        classes, *jars = programs()
        shutil.copytree(classes, folder / "classes")
        for library in jars:
            shutil.copy(library, folder)
        return 'java/bin/java -cp "classes:*" org.junit.runner.JUnitCore DeviceTest'
