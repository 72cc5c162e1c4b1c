"""Gathers each language's device test into build/bundle, for a machine with a GPU but no toolchain and no network."""

import shutil
from collections.abc import Mapping

from dev.language import Language
from dev.languages import shared
from dev.shell import BUILD

FOLDER = BUILD / "bundle"
SCRIPT = """#!/bin/sh
# Runs each language's device test: OMNIFER_LIBRARY=libomnifer.so sh run.sh [DEVICE]
OMNIFER_LIBRARY=$(realpath "${OMNIFER_LIBRARY:?must name libomnifer.so}") || exit
cd "$(dirname "$0")" || exit
export OMNIFER_LIBRARY OMNIFER_TEST_CASES="$PWD/cases" OMNIFER_TEST_DEVICE="${1:-cuda}"
status=0
check() {
  if sh -c "$2"; then echo "== $1 passed"; else echo "== $1 FAILED"; status=1; fi
}
"""


def write(languages: Mapping[str, Language]) -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    shutil.copytree(shared.cases(), FOLDER / "cases")
    commands = {name: language.bundle(FOLDER) for name, language in languages.items()}
    checks = "".join(f"check {name} '{command}'\n" for name, command in commands.items() if command)
    (FOLDER / "run.sh").write_text(f"{SCRIPT}{checks}exit $status\n")
    print(shutil.make_archive(str(FOLDER), "gztar", BUILD, FOLDER.name))
