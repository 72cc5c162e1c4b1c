"""The cases that every language runs, in C and Python, and what else the languages' tests have in common."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path

from dev import install
from dev.language import Language
from dev.languages import python
from dev.shell import BUILD, PYTHON, ROOT, Failure, Word, output, run

MINILM = "Xenova/all-MiniLM-L6-v2"


@functools.cache
def cases() -> Path:
    """Writes the cases, which tests/shared/README.md describes, and returns their folder."""
    python.run_staged("tests/shared/generate.py", BUILD / "cases")
    return BUILD / "cases"


@functools.cache
def minilm() -> tuple[str, str]:
    """Downloads MiniLM, once, and returns the paths of the model and of its vocab.txt."""
    install.pip("huggingface_hub")
    script = (
        "import sys, huggingface_hub as hub\nfor name in sys.argv[2:]: print(hub.hf_hub_download(sys.argv[1], name))"
    )
    model, vocabulary = output(PYTHON, "-c", script, MINILM, "onnx/model.onnx", "vocab.txt").splitlines()
    return model, vocabulary


def snippet(language: str, page: str) -> str:
    """The first block of code in this language: the README's if it has one, and otherwise that of docs/`page`."""
    for path in (ROOT / "README.md", ROOT / "docs" / page):
        if path.exists() and (found := re.search(rf"^```{language}\n(.*?)^```", path.read_text(), re.S | re.M)):
            return found[1]
    raise Failure(f"docs/{page} has no {language} code")


def expect(text: str, *command: Word, cwd: Path = ROOT) -> None:
    """Runs a program as its user would, with no library named, and checks that it prints `text`."""
    printed = output("env", "-u", "LD_LIBRARY_PATH", "-u", "OMNIFER_LIBRARY", *command, cwd=cwd)
    if text not in printed:
        raise Failure(f"{' '.join(map(str, command))} printed no {text!r}:\n{printed}")


class Shared(Language):
    def test(self, arguments: Sequence[str], *, full: bool) -> None:
        install.pip("pytest")
        variables = {"OMNIFER_TEST_CASES": cases(), "PYTHONPATH": python.STAGE}
        run(PYTHON, "-B", "-m", "pytest", "-q", "tests/shared", *arguments, env=variables)
