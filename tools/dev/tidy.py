"""Runs clang-tidy, and remembers in the cache which contents were clean."""

import hashlib
import json
import re
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from dev import install, native, progress
from dev.shell import CACHE, JOBS, ROOT, Failure, environment

CLANG_TIDY = "clang-tidy==23.*"
CLEAN = CACHE / "tidy"


def parsing_flags(command: str) -> list[str]:
    """What decides how a file parses, out of g++'s command line."""
    kept = re.compile(r"-(I|D|std=|isystem)")
    return [word for word in shlex.split(command.replace("-isystem ", "-isystem")) if kept.match(word)]


def _key(path: Path) -> str:
    """Covers the file and its own header. Any other header is checked through the source file that belongs to it."""
    inputs = [ROOT / ".clang-tidy", ROOT / path, (ROOT / path).with_suffix(".h")]
    return hashlib.sha256(CLANG_TIDY.encode() + b"".join(p.read_bytes() for p in inputs if p.exists())).hexdigest()


def _passes(path: Path, command: str) -> bool:
    key = _key(path)
    words = ["clang-tidy", "--quiet", str(path), "--", "-w", *parsing_flags(command)]
    done = subprocess.run(words, cwd=ROOT, env=environment(), capture_output=True, text=True, check=False)
    if done.returncode == 0:
        (CLEAN / key).touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def check(files: Sequence[Path]) -> None:
    files = [path for path in files if not (CLEAN / _key(path)).exists()]
    if not files:
        return
    install.pip(CLANG_TIDY)
    CLEAN.mkdir(parents=True, exist_ok=True)
    database = json.loads((native.build("onnx_schema") / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in database}
    files = [path for path in files if ROOT / path in commands]
    if not all(progress.in_parallel("clang-tidy", lambda path: _passes(path, commands[ROOT / path]), files, JOBS)):
        raise Failure("clang-tidy")


def check_alone(files: Sequence[Path], *folders: Path, flags: Sequence[str] = ()) -> None:
    """For files that CMake does not build. They see omnifer.h and the headers in `folders`."""
    install.pip(CLANG_TIDY)
    CLEAN.mkdir(parents=True, exist_ok=True)
    command = shlex.join([*flags, *(f"-isystem{folder}" for folder in (ROOT / "capi" / "include", *folders))])
    if [path for path in files if not (CLEAN / _key(path)).exists() and not _passes(path, command)]:
        raise Failure("clang-tidy")
