"""The Java package: SWIG's wrapper and the classes over it, which Maven puts into one jar with the native libraries."""

import functools
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from dev import header, install, native, snippets, tidy
from dev.language import Language
from dev.languages import python, rust, shared
from dev.release import maven, toolchains, trial, wine
from dev.release.manifest import Promise, Release
from dev.release.payload import HOST, LOCAL, NOTICES, Payload, development_libraries, notices, payloads
from dev.release.platforms import MAC, WINDOWS, Platform
from dev.shell import BUILD, CACHE, DIST, ROOT, Word, output, run, source_files, version

SOURCES = ROOT / "bindings" / "java"
STAGE = BUILD / "java"
GENERATED = STAGE / "generated"
JAR = STAGE / "target" / f"omnifer-{version()}.jar"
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
    """Linux's serve every 64-bit platform: the types have the same sizes, and there is one calling convention."""
    return jdk() / "include", jdk() / "include" / "linux"


def _raw_layer() -> Path:
    """Generates both its halves, and returns the one in C."""
    code, include = STAGE / "raw.c", ROOT / "capi" / "include"
    if _is_stale(code, SOURCES / "jni", include, ROOT / "bindings" / "swig", ROOT / "CMakeLists.txt"):
        install.pip(native.SWIG)
        shutil.rmtree(GENERATED, ignore_errors=True)
        (GENERATED / "omnifer").mkdir(parents=True)
        constant = f'static final String VERSION = "{version()}";'
        (GENERATED / "omnifer" / "Build.java").write_text(f"package omnifer;\nfinal class Build {{ {constant} }}\n")
        functions = header.function_names()
        pointers = "".join(f"#define {name} (*{name}_pointer)\n" for name in functions)
        each = " ".join(f"DO({name})" for name in functions)
        (STAGE / "pointers.h").write_text(f"{pointers}#define OMF_EACH_FUNCTION(DO) {each}\n")
        places = ("-outdir", GENERATED / "omnifer", "-o", code, f"-I{include}", "-Ibindings/swig")
        run("swig", "-java", "-noproxy", "-Werror", "-package", "omnifer", *places, SOURCES / "jni" / "raw.i")
    return code


def _parsing_flags() -> list[str]:
    folders = (_raw_layer().parent, SOURCES / "jni", ROOT / "capi" / "include", *_jni_headers())
    return ["-Wall", "-Wextra", "-Werror", *(f"-I{folder}" for folder in folders)]


def _compile_for_other_systems() -> None:
    """The one file of the wrapper that differs between them. Linking it is left to a release."""
    for platform in (WINDOWS, MAC):
        output(
            *toolchains.c_compiler(platform),
            *_parsing_flags(),
            "-c",
            SOURCES / "jni/library.c",
            "-o",
            STAGE / "other.o",
        )


def _wrapper(payload: Payload, folder: Path) -> Path:
    """Builds the raw layer's native half."""
    library = folder / payload.platform.name / payload.platform.library_file("omnifer_jni")
    if _is_stale(library, _raw_layer(), *(word for word in payload.compiler if isinstance(word, Path))):
        library.parent.mkdir(parents=True, exist_ok=True)
        flags = ("-O2", "-fPIC", "-fvisibility=hidden", *_parsing_flags())
        own = {
            "linux": ("-Wl,-z,defs", "-ldl"),
            "windows": ("-DJNIEXPORT=__declspec(dllexport)",),
            "macos": (f"-Wl,-install_name,@rpath/{library.name}",),
        }[payload.platform.system]
        run(*payload.compiler, *flags, _raw_layer(), *SOURCES.glob("jni/*.c"), "-shared", "-s", *own, "-o", library)
    return library


def _resource(platform: Platform, file: str) -> str:
    """Where Loader.java looks for a library."""
    return f"omnifer/native/{platform.system}-{platform.architecture}/{file}"


def _build(release: Release, folder: Path, *goals: str) -> None:
    """Runs Maven on the package's POM. It takes the resources from `folder`, and writes to its target/."""
    _raw_layer()
    properties = {
        "revision": version(),
        "omnifer.group": release.maven_group,
        "omnifer.repository": release.repository,
        "omnifer.generated": GENERATED,
        "omnifer.resources": folder / "resources",
        "omnifer.target": folder / "target",
    }
    _maven(*(f"-D{name}={value}" for name, value in properties.items() if value), *goals, cwd=SOURCES)


def _gather_resources(release: Release, folder: Path) -> None:
    carried = payloads(release)
    contents = {
        "omnifer/native/platforms.txt": ", ".join(f"{p.system}-{p.architecture}" for p in release.platforms).encode(),
        "META-INF/LICENSE": (ROOT / "LICENSE").read_bytes(),
        f"META-INF/{NOTICES}": notices(carried).encode(),
    }
    for payload in carried:
        for library in (*payload.libraries, _wrapper(payload, folder)):
            contents[_resource(payload.platform, library.name)] = library.read_bytes()
    shutil.rmtree(folder / "resources", ignore_errors=True)
    for name, content in contents.items():
        (folder / "resources" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "resources" / name).write_bytes(content)


def _package(release: Release, folder: Path, *goals: str) -> None:
    """Leaves the jar and its POM in `folder`/target, with what the further goals make."""
    shutil.rmtree(folder / "target", ignore_errors=True)
    _gather_resources(release, folder)
    _build(release, folder, "package", *goals)


@functools.cache
def jar() -> Path:
    if _is_stale(JAR, SOURCES, _raw_layer(), *development_libraries()):
        _package(LOCAL, STAGE)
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


def _artifact(suffix: str) -> Path:
    return DIST / f"omnifer-{version()}{suffix}"


def _deliver(folder: Path, *suffixes: str) -> None:
    """Copies what Maven built to dist/."""
    DIST.mkdir(exist_ok=True)
    for suffix in suffixes:
        shutil.copy(folder / "target" / _artifact(suffix).name, DIST)


def _try_package(release: Release, snippet: snippets.Snippet) -> None:
    """Maven installs the jar, and builds a new project that depends on it."""
    with tempfile.TemporaryDirectory() as name:
        project = Path(name)
        (project / "src" / "main" / "java").mkdir(parents=True)
        (main,) = re.findall(r"public class (\w+)", snippet.program)
        (project / "src" / "main" / "java" / f"{main}.java").write_text(snippet.program)
        pom = (ROOT / "examples" / "java" / "pom.xml").read_text()
        (project / "pom.xml").write_text(re.sub(r".*<sourceDirectory>.*\n", "", pom))
        _maven("install:install-file", f"-Dfile={_artifact('.jar')}", f"-DpomFile={_artifact('.pom')}")
        _maven("compile", f"-Domnifer.group={release.maven_group}", f"-Domnifer.version={version()}", cwd=project)
        entries = (project / "target" / "classes", CACHE / "maven" / maven.folder(release) / _artifact(".jar").name)
        if HOST in release.platforms:
            trial.on_linux(snippet, jdk() / "bin" / "java", "-cp", class_path(*entries), main)
        if WINDOWS in release.platforms:
            prefix = wine.conda("windows-java", "openjdk=17")
            java = prefix / "Library" / "lib" / "jvm" / "bin" / "java.exe"
            trial.on_windows(snippet, java, *BRIEF, "-cp", ";".join(map(wine.path, entries)), main)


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
        _compile_for_other_systems()
        _deliver(STAGE, ".jar", ".pom")
        for snippet in snippets.runnable("java"):
            _try_package(LOCAL, snippet)

    def document(self, folder: Path) -> None:
        # Maven learns the module's name from its compiled descriptor.
        _build(LOCAL, STAGE / "javadoc", "compile", "javadoc:javadoc-no-fork")
        shutil.move(STAGE / "javadoc" / "target" / "reports" / "apidocs", folder)

    def release(self, release: Release) -> list[Promise]:
        _package(release, STAGE / "release", "source:jar-no-fork", "javadoc:jar")
        _deliver(STAGE / "release", ".jar", ".pom", "-sources.jar", "-javadoc.jar")
        binaries = {
            _resource(each, file): each
            for each in release.platforms
            for file in (*each.library_files(), each.library_file("omnifer_jni"))
        }
        members = ("module-info.class", "omnifer/Session.class", "META-INF/LICENSE", f"META-INF/{NOTICES}")
        promises = [
            Promise(_artifact(".jar"), members, binaries),
            Promise(_artifact(".pom")),
            Promise(_artifact("-sources.jar"), ["omnifer/Session.java", "omnifer/Raw.java"]),
            Promise(_artifact("-javadoc.jar"), ["index.html", "omnifer/omnifer/Session.html"]),
        ]
        return [*promises, maven.bundle(release, [promise.file for promise in promises])]

    def try_release(self, release: Release) -> None:
        for snippet in snippets.for_trials("java"):
            _try_package(release, snippet)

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
