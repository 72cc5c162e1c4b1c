"""The npm package, its tests in Node and in browsers, its examples and its benchmarks."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from dev import install, javascript_raw, snippets, tidy
from dev.language import Language
from dev.languages import python, rust, shared
from dev.release import npm, toolchains, trial
from dev.release.manifest import Promise, Release
from dev.release.npm import ADDON, SOURCES, STAGE
from dev.release.payload import HOST, LOCAL
from dev.release.platforms import MAC, WINDOWS
from dev.shell import DIST, ROOT, Failure, Word, output, run, run_quiet, source_files, version

SUFFIXES = (".ts", ".js", ".mjs", ".html", ".css", "package.json", "tsconfig.json")
# What the tests and the benchmarks need besides.
DRIVERS = ("playwright-core@1.66.1", "vite@8.4.6")
PEERS = ("onnxruntime-node@1.31.1", "onnxruntime-web@1.31.1")


def _generated() -> dict[Path, str]:
    """What follows from the header and from the project's version."""
    description = SOURCES / "package.json"
    return {
        SOURCES / "src" / "engine" / "raw.g.ts": javascript_raw.typescript(),
        ADDON / "raw.g.inc": javascript_raw.addon(),
        description: re.sub(r'(?m)^(  "version": ")[^"]+', rf"\g<1>{version()}", description.read_text()),
    }


def _sources(paths: Sequence[str]) -> list[Path]:
    return [path for path in source_files(SUFFIXES, paths) if not path.name.endswith(".g.ts")]


def _project(*, has_engines: bool, beside: Sequence[Path] = ()) -> Path:
    """A new project with the packed package installed. It also sees what these node_modules hold."""
    project = npm.new_project(STAGE / "project", npm.pack(LOCAL, STAGE, has_engines=has_engines).file)
    for module in (each for modules in beside for each in modules.iterdir() if not each.name.startswith(".")):
        if not (project / "node_modules" / module.name).exists():
            (project / "node_modules" / module.name).symlink_to(module)
    for folder in ("tests", "examples", "benchmarks"):
        shutil.copytree(ROOT / folder / "javascript", project / folder / "javascript")
    return project


def _drivers() -> Path:
    install.apt({"chromium": "chromium"})
    return install.npm("drivers", *DRIVERS)


def _try_snippets(project: Path, chosen: Sequence[snippets.Snippet]) -> None:
    for snippet in chosen:
        (project / "snippet.js").write_text(snippet.program)
        trial.on_linux(snippet, "node", project / "snippet.js", env=shared.frame_variables(snippet))


def _run_tests(project: Path, folder: str, arguments: Sequence[str], variables: dict[str, Word]) -> None:
    files = sorted(project.glob(f"tests/javascript/{folder}/*.test.js"))
    flags = ("--test", "--test-concurrency=1", "--test-reporter=spec")
    run_quiet("node", *flags, *arguments, *files, cwd=project, env={"OMNIFER_TEST_CASES": shared.cases(), **variables})


def _test_in_node(project: Path, arguments: Sequence[str]) -> None:
    _run_tests(project, "node", arguments, {"OMNIFER_TEST_ROLL": rust.stage() / "libroll.so"})
    if arguments:
        return
    strict = ("--noEmit", "--strict", "--target", "es2022", "--module", "nodenext")
    run(npm.tool("tsc"), *strict, "tests/javascript/types.ts", cwd=project)
    examples = project / "examples" / "javascript"
    shared.expect_examples(["node", examples / "classify.js"], ["node", examples / "search.js"])
    _try_snippets(project, snippets.runnable("js"))
    for platform in (WINDOWS, MAC):  # The one file of the addon that differs. Linking it is left to a release.
        output(*toolchains.syntax_checker(platform), *npm.addon_flags(), ADDON / "system.cc", cwd=STAGE)


def _test_in_browsers(project: Path, arguments: Sequence[str]) -> None:
    install.apt({"firefox-esr": "firefox-esr"})
    install.pip("pytest")
    model, vocabulary = shared.minilm()
    variables: dict[str, Word] = {
        "OMNIFER_TEST_MINILM": model,
        "OMNIFER_TEST_VOCABULARY": vocabulary,
        "OMNIFER_TEST_NODES": ROOT / "tests" / "javascript" / "onnx_nodes.py",
        "PYTHONPATH": python.STAGE,
    }
    _run_tests(project, "browser", arguments, variables)


class JavaScript(Language):
    def build(self) -> None:
        npm.pack(LOCAL, STAGE, has_engines=False)

    def format(self, paths: Sequence[str]) -> None:
        if source_files((*SUFFIXES, "omnifer.h"), paths):
            for path, text in _generated().items():
                if not path.exists() or path.read_text() != text:
                    path.write_text(text)
        if files := _sources(paths):
            run(npm.tool("biome"), "check", "--write", "--linter-enabled=false", *files)

    def lint(self, paths: Sequence[str]) -> None:
        if addon := [path for path in source_files((".cc",), paths) if ROOT / path.parent == ADDON]:
            tidy.check_alone(addon, npm.modules() / "node-api-headers" / "include", flags=["-std=c++20"])
        if not source_files((*SUFFIXES, "omnifer.h"), paths):
            return
        for path, text in _generated().items():
            if path.read_text() != text:
                raise Failure(f"{path.relative_to(ROOT)} is stale: run ./dev format javascript")
        if files := _sources(paths):
            run(npm.tool("biome"), "check", "--error-on-warnings", *files)
        run(npm.tool("tsc"), "--project", SOURCES, "--noEmit")

    def test(self, arguments: Sequence[str], *, full: bool) -> None:
        """The first argument may be `node` or `browser`. The rest go to Node's runner."""
        only = arguments[0] if arguments and arguments[0] in ("node", "browser") else None
        rest = arguments[1:] if only else arguments
        in_browser = only == "browser" or (full and not only)
        project = _project(has_engines=in_browser, beside=[_drivers()] if in_browser else [])
        if only != "browser":
            _test_in_node(project, rest)
        if in_browser:
            _test_in_browsers(project, rest)

    def document(self, folder: Path) -> None:
        checks = ("--validation.notDocumented", "--treatWarningsAsErrors", "--disableSources", "--excludeInternal")
        output(npm.tool("typedoc"), "src/index.ts", *checks, "--excludeExternals", "--out", folder, cwd=SOURCES)

    def release(self, release: Release) -> list[Promise]:
        return [npm.pack(release, DIST)]

    def try_release(self, release: Release) -> None:
        if HOST in release.platforms:
            project = npm.new_project(STAGE / "trial", DIST / f"omnifer-{version()}.tgz")
            _try_snippets(project, snippets.for_trials("js"))

    def overhead(self) -> None:
        project = _project(has_engines=False, beside=[install.npm("peers", *PEERS)])
        run("node", "benchmarks/javascript/overhead.js", shared.cases() / "relu.onnx", cwd=project)


def bench_in_chromium(arguments: Sequence[str]) -> None:
    """Beside onnxruntime-web. The arguments are models of the benchmarks' catalogue."""
    install.pip(*python.EXPORTERS)
    project = _project(has_engines=True, beside=[_drivers(), install.npm("peers", *PEERS)])
    python.run_staged("benchmarks/web_cases.py", STAGE / "web-cases", *arguments)
    run_quiet("node", "benchmarks/javascript/web.js", STAGE / "web-cases", cwd=project)
