"""The blocks of code in README.md and docs/, as programs. docs/development.md says how a block is marked."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from dev.shell import ROOT, Failure

FRAMES = ROOT / "tests" / "docs" / "frames"
MARKS = ("gpu", "full", "ray")
# The folder that a snippet opens a generator on. A tiny model stands in for it.
LANGUAGE_MODEL = "smollm2"
_BLOCK = re.compile(r"^( *)```(\S*)(.*?)\n(.*?)^\1```$", re.S | re.M)
_PRINTED = re.compile(r"^.*(?:print|WriteLine|console\.log).*\s(?://|#) (.+)$", re.M)


@dataclass(frozen=True)
class Snippet:
    place: str  # Such as "README.md:17".
    language: str
    marks: frozenset[str]
    program: str  # The block's code, inside its frame if it names one.
    source: Path | None  # The file from which it is an excerpt.

    def check(self, printed: str) -> None:
        """A comment at the end of a line that prints is a line of the output."""
        expected = _PRINTED.findall(self.program)
        if not expected:
            raise Failure(f"{self.place} does not say what it prints: add a comment that does, or a frame")
        if missing := [line for line in expected if line not in printed.splitlines()]:
            raise Failure(f"{self.place} printed no {missing[0]!r}:\n{printed}")


def _read(page: Path) -> list[Snippet]:
    text, found = page.read_text(), []
    for block in _BLOCK.finditer(text):
        indent, language, words, code = block.groups()
        place = f"{page.relative_to(ROOT)}:{len(text[: block.start()].splitlines()) + 1}"
        program = re.sub(f"(?m)^{indent}", "", code)
        marks = dict(word.partition("=")[::2] for word in words.split())
        frame, source = marks.pop("frame", None), marks.pop("from", None)
        if unknown := set(marks) - set(MARKS):
            raise Failure(f"{place} has the unknown mark {min(unknown)!r}")
        if frame:
            program = (FRAMES / f"{frame}.txt").read_text().replace("SNIPPET\n", program)
        found.append(Snippet(place, language, frozenset(marks), program, ROOT / source if source else None))
    return found


def every() -> list[Snippet]:
    """The README's come first. One that a page repeats is left out."""
    distinct: dict[str, Snippet] = {}
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))):
        for snippet in _read(page):
            distinct.setdefault(snippet.program, snippet)
    return list(distinct.values())


def runnable(language: str) -> list[Snippet]:
    """Those in a language that this machine can run."""
    whole = [each for each in every() if each.language == language and not each.source]
    return [each for each in whole if "gpu" not in each.marks or shutil.which("nvidia-smi")]


def for_trials(language: str) -> list[Snippet]:
    """The README's, and the one that generates text, for which a package must find its text library."""
    own = runnable(language)
    return [own[0], next(each for each in own if LANGUAGE_MODEL in each.program)]
