"""The Python package, and every Python script in the repository."""

from collections.abc import Sequence

from dev import install
from dev.language import Language
from dev.shell import run, source_files

LINTERS = ("ruff==0.17.*", "mypy==2.5.*")


class Python(Language):
    def format(self, paths: Sequence[str]) -> None:
        if files := source_files((".py", ".pyi"), paths):
            install.pip(*LINTERS)
            run("ruff", "check", "--quiet", "--fix-only", *files)
            run("ruff", "format", "--quiet", *files)

    def lint(self, paths: Sequence[str]) -> None:
        if files := source_files((".py", ".pyi"), paths):
            install.pip(*LINTERS)
            run("ruff", "check", "--quiet", *files)
            run("ruff", "format", "--quiet", "--check", *files)
            run("mypy", "--strict", "tools/dev")
