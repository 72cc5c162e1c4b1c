"""The NuGet package, its tests and its examples."""

import functools
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

from dev import csharp_raw, doxygen, install, snippets
from dev.language import Language
from dev.languages import rust, shared
from dev.release import trial, wine
from dev.release.manifest import Promise, Release
from dev.release.payload import HOST, LOCAL, NOTICES, notices, payloads
from dev.release.platforms import WINDOWS, Platform
from dev.shell import BUILD, CACHE, DIST, ROOT, Failure, Word, output, run, source_files, version

SOURCES = ROOT / "bindings" / "csharp"
RAW = SOURCES / "src" / "Raw.g.cs"
STAGE = BUILD / "csharp"
PROGRAMS = STAGE / "bin" / "Tests" / "release"
SETTINGS: dict[str, Word] = {
    "DOTNET_CLI_HOME": CACHE / "dotnet-home",
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE": "0",
    "DOTNET_NOLOGO": "1",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
    # No build server stays behind.
    "MSBUILDDISABLENODEREUSE": "1",
    "UseSharedCompilation": "false",
    # The tools end within seconds, so profiling their code for the optimiser does not pay.
    "DOTNET_TieredPGO": "0",
    "DOTNET_gcServer": "0",
}


@functools.cache
def dotnet() -> Path:
    """The program. The SDK must be 8, as a later one would download .NET 8's reference assemblies."""
    found = shutil.which("dotnet")
    if found and subprocess.run([found, "--version"], capture_output=True, check=False).stdout.startswith(b"8."):
        return Path(found).resolve()
    return install.conda("dotnet", "dotnet-sdk=8") / "lib" / "dotnet" / "dotnet"


def _sdk(*arguments: Word, cwd: Path = ROOT, env: dict[str, Word] | None = None) -> None:
    output(dotnet(), *arguments, cwd=cwd, env={**SETTINGS, "DOTNET_ROOT": dotnet().parent, **(env or {})})


def _native(platform: Platform) -> str:
    """The libraries' folder in the package, under the platform's runtime identifier."""
    system = {"linux": "linux", "windows": "win", "macos": "osx"}[platform.system]
    processor = {"x86_64": "x64", "aarch64": "arm64"}[platform.architecture]
    return f"runtimes/{system}-{processor}/native"


def _make(verb: str, project: Word, release: Release, *flags: Word) -> None:
    carried, content = payloads(release), STAGE / "content"
    shutil.rmtree(content, ignore_errors=True)
    for payload in carried:
        (content / _native(payload.platform)).mkdir(parents=True)
        for library in payload.libraries:
            shutil.copy2(library, content / _native(payload.platform))
    (content / NOTICES).write_text(notices(carried))
    properties = (f"-p:Version={version()}", f"-p:ArtifactsPath={STAGE}", f"-p:RestoreSources={STAGE}")
    _sdk(verb, project, "--configuration=Release", "--verbosity=quiet", "-warnaserror", "-m:1", *properties, *flags)


@functools.cache
def programs() -> Path:
    """Builds the package's assembly, Tests.dll and Examples.dll into one folder."""
    _make("build", "tests/csharp", LOCAL)
    return PROGRAMS


def _format(paths: Sequence[str], *flags: str) -> None:
    if files := source_files((".cs",), paths):
        with tempfile.TemporaryDirectory() as name:
            # Given the checkout, the formatter would walk all of build/.
            copies = {ROOT / file: Path(name, "_".join(file.parts)) for file in files}
            for file, copy in copies.items():
                shutil.copy(file, copy)
            _sdk("format", "whitespace", name, "--folder", *flags)
            for file, copy in copies.items():
                if file.read_bytes() != copy.read_bytes():
                    shutil.copy(copy, file)


def _try_package(release: Release, snippet: snippets.Snippet) -> None:
    """A new project takes the package from dist/, and what it publishes runs once the package is gone."""
    with tempfile.TemporaryDirectory() as name:
        project, program = Path(name, "project"), Path(name, "app", "project.dll")
        fresh: dict[str, Word] = {"NUGET_PACKAGES": project / ".packages"}
        _sdk("new", "console", "--no-restore", "--no-update-check", "--output", project)
        _sdk("add", project, "package", "Omnifer", "--version", version(), "--source", DIST, cwd=project, env=fresh)
        (project / "Program.cs").write_text(snippet.program)
        _sdk("publish", "--no-restore", "-warnaserror", "--output", program.parent, cwd=project, env=fresh)
        shutil.rmtree(project)
        if HOST in release.platforms:
            trial.on_linux(snippet, dotnet(), program, env={**SETTINGS, **shared.frame_variables(snippet)})
        if WINDOWS in release.platforms:
            runtime = wine.conda("windows-dotnet", "dotnet-runtime=8") / "dotnet" / "dotnet.exe"
            trial.on_windows(snippet, runtime, wine.path(program), env=SETTINGS)


def _runtime_files() -> set[Path]:
    """The part of .NET that the device test maps, with what reports a failure."""
    variables: dict[str, Word] = {"OMNIFER_TEST_CASES": shared.cases()}
    mapped = output(dotnet(), programs() / "Tests.dll", "--child", "ListDeviceTestsFiles", env=variables)
    files = {Path(name) for name in re.findall(rf"{re.escape(str(dotnet().parent))}/.*", mapped)}
    (framework,) = (path.parent for path in files if path.name == "libcoreclr.so")
    # The small assemblies only forward types, and which of them are needed depends on what gets optimised.
    facades = {path for path in framework.glob("*.dll") if path.stat().st_size < 20_000}
    return files | facades | set(framework.glob("*.json"))


class CSharp(Language):
    def build(self) -> None:
        programs()

    def format(self, paths: Sequence[str]) -> None:
        if source_files((".cs", "omnifer.h"), paths):
            code = csharp_raw.generate()
            if not RAW.exists() or RAW.read_text() != code:
                RAW.write_text(code)
            _format(paths)

    def lint(self, paths: Sequence[str]) -> None:
        if not source_files((".cs", "omnifer.h"), paths):
            return
        if RAW.read_text() != csharp_raw.generate():
            raise Failure(f"{RAW.relative_to(ROOT)} is stale: run ./dev format csharp")
        shared.check_coverage("C#'s raw layer", RAW.read_text())
        written = "".join(path.read_text() for path in RAW.parent.glob("*.cs") if path != RAW)
        # A CancellationToken needs no polling.
        shared.check_coverage("the .NET package", written + " omf_run_set_poll")
        _format(paths, "--verify-no-changes")
        programs()

    def test(self, arguments: Sequence[str], *, full: bool) -> None:
        roll = rust.stage() / "libroll.so"
        variables: dict[str, Word] = {"OMNIFER_TEST_CASES": shared.cases(), "OMNIFER_TEST_ROLL": roll}
        run(dotnet(), programs() / "Tests.dll", *arguments, env=variables)
        if not arguments:
            examples = (dotnet(), programs() / "Examples.dll")
            shared.expect_examples([*examples, "classify"], [*examples, "search"])
            self.package()
            for snippet in snippets.runnable("csharp"):
                _try_package(LOCAL, snippet)

    def document(self, folder: Path) -> None:
        """The compiler checks the XML comments, and Doxygen makes pages of them."""
        programs()
        inputs = [path for path in RAW.parent.glob("*.cs") if path != RAW]
        doxygen.generate(folder, "Omnifer for C#", inputs, "OPTIMIZE_OUTPUT_JAVA = YES", "WARN_IF_UNDOCUMENTED = NO")

    def release(self, release: Release) -> list[Promise]:
        package = DIST / f"Omnifer.{version()}.nupkg"
        package.unlink(missing_ok=True)  # By its date, MSBuild would keep one that is for other platforms.
        links = [f'-p:{name}="{release.repository}"' for name in ("RepositoryUrl", "PackageProjectUrl")]
        _make("pack", SOURCES, release, "--output", DIST, *(links if release.repository else []))
        assembly = (f"lib/net8.0/Omnifer.Managed.{suffix}" for suffix in ("dll", "xml"))
        members = ("Omnifer.nuspec", *assembly, "csharp.md", "LICENSE", NOTICES)
        binaries = {f"{_native(each)}/{name}": each for each in release.platforms for name in each.library_files()}
        return [Promise(package, members, binaries)]

    def try_release(self, release: Release) -> None:
        for snippet in snippets.for_trials("csharp"):
            _try_package(release, snippet)

    def overhead(self) -> None:
        run(dotnet(), programs() / "Tests.dll", "--overhead", shared.cases() / "relu.onnx")

    def bundle(self, folder: Path) -> str:
        with tarfile.open(folder / "csharp.tar.xz", "w:xz", dereference=True) as archive:
            for path in _runtime_files():
                archive.add(path, Path("csharp", path.relative_to(dotnet().parent)))
            for path in programs().iterdir():
                if path.suffix in (".dll", ".json"):
                    archive.add(path, Path("csharp", path.name))
        # Python unpacks it where the program xz is missing.
        unpack = "{ tar xf csharp.tar.xz || python3 -m tarfile -e csharp.tar.xz; }"
        return f"{unpack} && csharp/dotnet csharp/Tests.dll DeviceTests"
