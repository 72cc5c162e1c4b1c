"""Usage: ./dev COMMAND. Every command first installs what it needs.

  demo [QUERY...]               a semantic search with MiniLM, or offline a digit classifier
  build [LANGUAGE | TARGET...]  build everything, a language, or CMake targets (omnifer, omnifer_graph, test_base)
  build FLAVOUR [TARGET...]     the same in build/FLAVOUR: asan, tsan, no-contrib, no-cuda or odr
  test                          what CI runs: the linters and every language's tests
  test full                     the same, what is too slow for CI, and the references
  test models [ARGUMENT...]     real models against onnxruntime and PyTorch, on every device here
  test clients [ARGUMENT...]    onnxruntime's clients on our libonnxruntime, against their answers on the real one
  test LANGUAGE [ARGUMENT...]   one language's tests, such as: test cpp base --gtest_filter='Json*'
  test asan|tsan [FOLDER...]    the C++ tests under a sanitizer
  test no-cuda [FOLDER...]      the C++ tests of a build with OMNIFER_CUDA=OFF
  test fuzz [SECONDS]           libFuzzer on opening and running models, for 20 minutes by default
  lint [LANGUAGE | PATH...]     run the linters
  format [LANGUAGE | PATH...]   rewrite sources in the project's style
  docs [LANGUAGE]               generate the languages' references in build/docs
  package [LANGUAGE]            write the packages to dist/
  release [--help]              build, pack and check every package for every platform, in dist/
  bench [--help]                measure beside onnxruntime, OpenVINO and PyTorch
  bench calls [LANGUAGE]        measure a call on a one-node model in each language; `cpp` is through libonnxruntime
  bench web [MODEL...]          measure the WebAssembly build in Chromium, beside onnxruntime-web
  bundle [LANGUAGE]             gather the languages' device tests in build/bundle, for a machine with a GPU
  python|pytest|omnifer ...     run these with the package of this tree, which is staged in build/python

OMNIFER_JOBS sets the number of parallel jobs, and OMNIFER_QUICK=1 halves the time to compile.
Downloads and tools are kept in ~/.cache/omnifer-dev.
"""

import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from dev import bundle, clients, fuzz, install, native
from dev.language import Language, each
from dev.languages import LANGUAGES, cpp, javascript, python
from dev.release.command import release
from dev.shell import BUILD, Failure


def _select(arguments: Sequence[str]) -> tuple[dict[str, Language], Sequence[str]]:
    """The language that the first argument names, or else all of them, and the remaining arguments."""
    if arguments and arguments[0] in LANGUAGES:
        return {arguments[0]: LANGUAGES[arguments[0]]}, arguments[1:]
    return LANGUAGES, arguments


def build(arguments: Sequence[str]) -> None:
    languages, targets = _select(arguments)
    if targets and targets[0] in native.FLAVOURS:
        native.build(*targets[1:], flavour=targets[0])
    elif targets:
        native.build(*targets)
    else:
        each("build", languages, lambda language: language.build())


def test(arguments: Sequence[str]) -> None:
    mode = arguments[0] if arguments else ""
    if mode in ("asan", "tsan", "no-cuda"):
        cpp.run_tests(arguments[1:], flavour=mode)
        return
    if mode == "fuzz":
        fuzz.run_fuzzer(int(arguments[1]) if arguments[1:] else 1200)
        return
    if mode == "clients":
        clients.test(arguments[1:])
        return
    if mode == "models":
        install.pip(*python.EXPORTERS, *python.CLASSICAL)
        python.run_pytest("-m", "models", *arguments[1:])
        return
    full = mode == "full"
    languages, rest = _select(arguments[1:] if full else arguments)
    if languages is LANGUAGES:
        if rest:
            raise Failure(f"no tests are called {rest[0]!r}: see ./dev --help")
        lint([])
    each("test", languages, lambda language: language.test(rest, full=full))
    if full and not rest:
        _document(languages)


def _document(languages: Mapping[str, Language]) -> None:
    for name, language in languages.items():
        folder = BUILD / "docs" / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        language.document(folder)
        if folder.exists():
            print(folder / "index.html", flush=True)


def lint(arguments: Sequence[str]) -> None:
    languages, paths = _select(arguments)
    each("lint", languages, lambda language: language.lint(paths))


def format_sources(arguments: Sequence[str]) -> None:
    languages, paths = _select(arguments)
    for language in languages.values():
        language.format(paths)


def package(arguments: Sequence[str]) -> None:
    each("package", _select(arguments)[0], lambda language: language.package())


def demo(arguments: Sequence[str]) -> None:
    print("Setting up and building. The first time takes some minutes.", flush=True)
    install.pip(python.TOKENIZERS)
    python.run_staged("examples/python/demo.py", *arguments)


def bench(arguments: Sequence[str]) -> None:
    if arguments and arguments[0] == "calls":
        for language in _select(arguments[1:])[0].values():
            language.overhead()
        return
    if arguments and arguments[0] == "web":
        javascript.bench_in_chromium(arguments[1:])
        return
    install.pip(*python.EXPORTERS, *python.CLASSICAL, "openvino")
    python.run_staged("benchmarks/bench.py", *arguments)


COMMANDS: dict[str, Callable[[Sequence[str]], None]] = {
    "demo": demo,
    "build": build,
    "test": test,
    "lint": lint,
    "format": format_sources,
    "docs": lambda arguments: _document(_select(arguments)[0]),
    "package": package,
    "release": release,
    "bench": bench,
    "bundle": lambda arguments: bundle.write(_select(arguments)[0]),
    "python": lambda arguments: python.run_staged(*arguments, cwd=Path.cwd()),
    "pytest": lambda arguments: python.run_pytest(*arguments),
    "omnifer": lambda arguments: python.run_staged("-m", "omnifer", *arguments, cwd=Path.cwd()),
}


def main() -> None:
    name, *arguments = sys.argv[1:] or ["--help"]
    if name not in COMMANDS:
        print(f"{__doc__}Languages: {', '.join(LANGUAGES)}.")
        sys.exit(0 if name in ("-h", "--help", "help") else 2)
    try:
        COMMANDS[name](arguments)
    except Failure as failure:
        sys.exit(f"FAILED: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
