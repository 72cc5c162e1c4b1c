"""Usage: ./dev COMMAND. Every command first installs what it needs.

  build [LANGUAGE | TARGET...]  build everything, a language, or CMake targets (omnifer, omnifer_graph, test_base)
  test                          what CI runs: the linters and every language's tests
  test full                     the same, and what is too slow for CI
  test LANGUAGE [ARGUMENT...]   one language's tests, such as: test cpp base --gtest_filter='Json*'
  test asan|tsan [FOLDER...]    the C++ tests under a sanitizer
  lint [LANGUAGE | PATH...]     run the linters
  format [LANGUAGE | PATH...]   rewrite sources in the project's style
  package [LANGUAGE]            write the packages to dist/

OMNIFER_JOBS sets the number of parallel jobs. Downloads and tools are kept in ~/.cache/omnifer-dev.
"""

import sys
import time
from collections.abc import Callable, Sequence

from dev import native
from dev.language import Language
from dev.languages import LANGUAGES, cpp
from dev.shell import Failure


def _select(arguments: Sequence[str]) -> tuple[dict[str, Language], Sequence[str]]:
    """The language that the first argument names, or else all of them, and the remaining arguments."""
    if arguments and arguments[0] in LANGUAGES:
        return {arguments[0]: LANGUAGES[arguments[0]]}, arguments[1:]
    return LANGUAGES, arguments


def _each(verb: str, languages: dict[str, Language], step: Callable[[Language], None]) -> None:
    for name, language in languages.items():
        start = time.monotonic()
        step(language)
        print(f"== {verb} {name}: done in {time.monotonic() - start:.0f} s", flush=True)


def build(arguments: Sequence[str]) -> None:
    languages, targets = _select(arguments)
    if targets:
        native.build(*targets)
    else:
        _each("build", languages, lambda language: language.build())


def test(arguments: Sequence[str]) -> None:
    mode = arguments[0] if arguments else ""
    if mode in ("asan", "tsan"):
        cpp.run_tests(arguments[1:], flavour=mode)
        return
    full = mode == "full"
    languages, rest = _select(arguments[1:] if full else arguments)
    if languages is LANGUAGES:
        if rest:
            raise Failure(f"no tests are called {rest[0]!r}: see ./dev --help")
        lint([])
    _each("test", languages, lambda language: language.test(rest, full=full))


def lint(arguments: Sequence[str]) -> None:
    languages, paths = _select(arguments)
    _each("lint", languages, lambda language: language.lint(paths))


def format_sources(arguments: Sequence[str]) -> None:
    languages, paths = _select(arguments)
    for language in languages.values():
        language.format(paths)


def package(arguments: Sequence[str]) -> None:
    _each("package", _select(arguments)[0], lambda language: language.package())


COMMANDS: dict[str, Callable[[Sequence[str]], None]] = {
    "build": build,
    "test": test,
    "lint": lint,
    "format": format_sources,
    "package": package,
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
