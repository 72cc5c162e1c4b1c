"""The crates omnifer-sys and omnifer, and the Rust examples."""

import functools
import json
import os
import re
import shutil
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

from dev import install, native, snippets, tidy
from dev.language import Language
from dev.languages import python, shared
from dev.release import crates, trial, windows_rust
from dev.release.manifest import Promise, Release
from dev.release.payload import HOST, LOCAL, development_libraries, payloads
from dev.release.platforms import WINDOWS
from dev.shell import BUILD, CACHE, DIST, JOBS, ROOT, Failure, Word, output, run, run_quiet, source_files, version

WORKSPACE = crates.SOURCES
SYS = WORKSPACE / "omnifer-sys"
ROLL = ROOT / "examples" / "rust" / "roll"
TARGET = CACHE / "cargo"
STAGE = BUILD / "rust"
EVERYTHING = ("--workspace", "--all-features")


@functools.cache
def _toolchain() -> tuple[Word, ...]:
    """The start of a command that finds Rust's tools."""
    settings = (f"CARGO_TARGET_DIR={TARGET}", f"CARGO_BUILD_JOBS={JOBS}", "CARGO_TERM_QUIET=true")
    return ("env", *settings, f"PATH={install.cargo().parent}:{os.environ['PATH']}")


def _cargo() -> tuple[Word, ...]:
    return (*_toolchain(), "cargo")


@functools.cache
def _embedded() -> Path:
    """Puts the libraries where omnifer-sys looks for them, and returns libomnifer."""
    (host,) = re.findall(r"host: (\S+)", output(*_cargo(), "--version", "--verbose"))
    (SYS / "native" / host).mkdir(parents=True, exist_ok=True)
    copies = [shutil.copy2(library, SYS / "native" / host) for library in development_libraries()]
    return Path(copies[0])


def cargo(*arguments: Word, env: dict[str, Word] | None = None) -> None:
    # Checkouts share the target folder. A path that differs between them makes cargo rebuild our own crates.
    run_quiet(*_cargo(), *arguments, cwd=WORKSPACE, env={"OMNIFER_EMBED": _embedded(), **(env or {})})


def cargo_alone(*arguments: Word, cwd: Path, env: dict[str, Word]) -> None:
    """For a crate outside the workspace."""
    run_quiet(*_cargo(), *arguments, cwd=cwd, env=env)


def _header() -> Path:
    """Generates roll.h, and returns its folder."""
    install.apt({"cbindgen": "cbindgen"})
    STAGE.mkdir(parents=True, exist_ok=True)
    output("cbindgen", "--config", ROLL / "cbindgen.toml", "--output", STAGE / "roll.h", ROLL / "src" / "lib.rs")
    return STAGE


def stage() -> Path:
    """Builds the examples into a folder, with libroll.so and its roll.h, and returns the folder."""
    cargo("build", *EVERYTHING)
    _header()
    for name in ("libroll.so", "classify", "search"):
        (STAGE / name).unlink(missing_ok=True)
        shutil.copy(TARGET / "debug" / name, STAGE)
    return STAGE


def _generated() -> dict[Path, str]:
    """What follows from the header and from the project's version."""
    install.apt({"bindgen": "bindgen"})
    if not all(any(Path("/usr/lib").glob(f"llvm-*/lib/{part}")) for part in ("libclang*.so.1", "clang/*/include")):
        install.apt({"libclang": "libclang-dev"})
    raw = output(
        *_toolchain(),
        *("bindgen", ROOT / "capi" / "include" / "omnifer.h", "--dynamic-loading=Library"),
        *("--dynamic-link-require-all", "--allowlist-function=omf_.*", "--allowlist-var=OMF_.*"),
        *("--blocklist-type=__u?int64_t", "--size_t-is-usize", "--no-layout-tests", "--no-prepend-enum-name"),
        *("--ctypes-prefix=::std::ffi", "--rustfmt-configuration-file", ROOT / ".rustfmt.toml"),
    )
    manifest = re.sub(
        r'(?m)(^version = "|, version = "=)[^"]+', rf"\g<1>{version()}", (WORKSPACE / "Cargo.toml").read_text()
    )
    return {SYS / "src" / "bindings.rs": raw, WORKSPACE / "Cargo.toml": manifest}


def _check_coverage() -> None:
    safe = "".join(path.read_text() for path in (WORKSPACE / "omnifer" / "src").glob("*.rs"))
    for where, text in (("omnifer-sys", (SYS / "src" / "bindings.rs").read_text()), ("the crate omnifer", safe)):
        # Only the loader needs the ABI's version.
        shared.check_coverage(where, text + " omf_abi_version")


def _try_package(release: Release, snippet: snippets.Snippet) -> None:
    """`cargo install` of a new project gives a program that runs once the crates and the project are gone."""
    with tempfile.TemporaryDirectory() as name:
        folder, project = Path(name), Path(name, "project")
        output(*_cargo(), "new", "--vcs=none", project)
        with (project / "Cargo.toml").open("a") as manifest:
            manifest.write(f'omnifer = "{version()}"\n[patch.crates-io]\n')
            for crate, promise in crates.promises(release).items():
                with tarfile.open(promise.file) as archive:
                    archive.extractall(project / "vendor", filter="data")
                manifest.write(f'{crate} = {{ path = "vendor/{crate}-{version()}" }}\n')
        (project / "src" / "main.rs").write_text(snippet.program)
        installing = ("install", "--debug", "--path", project, "--root", folder)
        if HOST in release.platforms:
            run(*_cargo(), *installing, "--target-dir", project / "target", cwd=project)
        if WINDOWS in release.platforms:
            windows_rust.build(project, folder / "project.exe")
        shutil.rmtree(project)
        if HOST in release.platforms:
            trial.on_linux(snippet, folder / "bin" / "project")
        if WINDOWS in release.platforms:
            trial.on_windows(snippet, folder / "project.exe")


def _test_examples(folder: Path) -> None:
    shared.expect_examples([folder / "classify"], [folder / "search"])
    library = native.library().parent
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", f"-I{folder}", f"-I{ROOT / 'capi' / 'include'}"]
    linking = [f"-L{folder}", f"-L{library}", "-lroll", "-lomnifer", f"-Wl,-rpath,{folder}:{library}"]
    run("cc", *flags, ROLL / "main.c", *linking, "-o", folder / "roll")
    shared.expect("3 4 0 1 2", folder / "roll", shared.cases() / "roll.onnx")
    python.run_staged(ROLL / "main.py", folder / "libroll.so", shared.cases() / "roll.onnx")


def _concerns(paths: Sequence[str]) -> bool:
    return any(path.parts[0] != "text" for path in source_files((".rs", "omnifer.h"), paths))


class Rust(Language):
    def build(self) -> None:
        stage()

    def format(self, paths: Sequence[str]) -> None:
        if _concerns(paths):
            for path, text in _generated().items():
                if not path.exists() or path.read_text() != text:
                    path.write_text(text)
            run(*_cargo(), "fmt", "--all", cwd=WORKSPACE)

    def lint(self, paths: Sequence[str]) -> None:
        if not _concerns(paths):
            return
        for path, text in _generated().items():
            if path.read_text() != text:
                raise Failure(f"{path.relative_to(ROOT)} is stale: run ./dev format rust")
        _check_coverage()
        run(*_cargo(), "fmt", "--all", "--check", cwd=WORKSPACE)
        cargo("clippy", *EVERYTHING, "--all-targets", "--", "--deny=warnings")
        tidy.check_alone(source_files((".c",), [str(ROLL)]), _header())

    def test(self, arguments: Sequence[str], *, full: bool) -> None:
        folder = stage()
        variables: dict[str, Word] = {"OMNIFER_TEST_CASES": shared.cases(), "OMNIFER_TEST_ROLL": folder / "libroll.so"}
        with tempfile.TemporaryDirectory() as cache:
            variables["OMNIFER_CACHE_DIR"] = cache
            cargo("test", "--package=omnifer", "--all-features", "--test=main", "--", *arguments, env=variables)
        if not arguments:
            cargo("test", "--package=omnifer", "--all-features", "--doc")
            _test_examples(folder)
            self.package()
            for snippet in snippets.runnable("rust"):
                _try_package(LOCAL, snippet)

    def document(self, folder: Path) -> None:
        cargo("doc", "--package=omnifer", "--all-features", "--no-deps", env={"RUSTDOCFLAGS": "--deny=warnings"})
        shutil.copytree(TARGET / "doc", folder)
        (folder / "index.html").write_text('<meta http-equiv="refresh" content="0; url=omnifer/index.html">\n')

    def release(self, release: Release) -> list[Promise]:
        crates.write_workspace(release, payloads(release))
        run(
            *_cargo(),
            "package",
            "--workspace",
            "--no-verify",
            "--allow-dirty",
            "--target-dir",
            STAGE,
            cwd=crates.WORKSPACE,
        )
        (crates.WORKSPACE / "Cargo.lock").unlink(missing_ok=True)
        promises = list(crates.promises(release).values())
        for promise in promises:
            shutil.copy(STAGE / "package" / promise.file.name, DIST)
        return promises

    def try_release(self, release: Release) -> None:
        for snippet in snippets.for_trials("rust"):
            _try_package(release, snippet)

    def overhead(self) -> None:
        cargo("run", "--release", "--bin=overhead", shared.cases() / "relu.onnx")

    def bundle(self, folder: Path) -> str:
        command = ("test", "--no-run", "--package=omnifer", "--test=main", "--no-default-features")
        messages = map(json.loads, output(*_cargo(), *command, "--message-format=json", cwd=WORKSPACE).splitlines())
        (program,) = (message["executable"] for message in messages if message.get("executable"))
        run("strip", "-o", folder / "rust-tests", program)
        return "./rust-tests --nocapture device::"
