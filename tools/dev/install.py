"""Installs what a step needs, if it is missing: Python packages, system packages and conda-forge programs."""

import fcntl
import functools
import importlib.util
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from dev.shell import CACHE, PYTHON, VENV, Failure, output, run, run_quiet

_QUIET = ("--quiet", "--disable-pip-version-check", "--no-compile")


@contextmanager
def _locked() -> Iterator[None]:
    """Checkouts share the cache, so they take turns to change it."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _is_installed(requirement: str) -> bool:
    name, _, version = requirement.partition("==")
    pattern = f"{re.sub(r'[-.]', '_', name)}-{version or '*'}.dist-info"
    return any(VENV.glob(f"lib/python*/site-packages/{pattern}"))


def pip(*requirements: str) -> None:
    """Puts packages, each `name` or `name==1.2.*` in lower case, into the virtual environment."""
    missing = [requirement for requirement in requirements if not _is_installed(requirement)]
    if not missing:
        return
    if not importlib.util.find_spec("ensurepip"):
        apt({"ensurepip": "python3-venv"})
    with _locked():
        if not (VENV / "bin" / "pip").exists():
            run(sys.executable, "-m", "venv", VENV)
        run_quiet(PYTHON, "-m", "pip", "install", *_QUIET, *missing)


def wheels(folder: Path, *arguments: str) -> Path:
    """A folder that holds the packages that pip installs with these arguments, and no others."""
    done = folder / "installed.txt"
    if not done.exists() or done.read_text().split() != list(arguments):
        shutil.rmtree(folder, ignore_errors=True)
        pip("pip==25.*")  # That of Python 3.11 holds dependencies to its own version, despite --python-version.
        run_quiet(PYTHON, "-m", "pip", "install", *_QUIET, "--no-warn-conflicts", "--target", folder, *arguments)
        done.write_text(" ".join(arguments))
    return folder


def apt(packages: Mapping[str, str], *, optional: bool = False) -> None:
    """Installs each Debian package whose key, a program's name or a file's path, is not on this machine."""
    missing = sorted({name for sign, name in packages.items() if not (shutil.which(sign) or Path("/", sign).is_file())})
    if not missing:
        return
    sudo = [] if os.geteuid() == 0 else ["sudo", "-n"]
    try:
        with _locked():
            run(*sudo, "apt-get", "update", "-qq")
            install = ["apt-get", "install", "-qq", "--yes", "--no-install-recommends"]
            run(*sudo, *install, *missing, env={"DEBIAN_FRONTEND": "noninteractive"})
    except (Failure, FileNotFoundError) as error:
        if not optional:
            raise Failure(f"please install these, as Debian names them: {' '.join(missing)}") from error


def conda(name: str, *specs: str) -> Path:
    """The prefix of an environment in the cache that holds these conda-forge packages."""
    prefix = CACHE / name
    done = prefix / "installed.txt"
    if not done.exists() or done.read_text().split() != list(specs):
        if not shutil.which("micromamba"):
            raise Failure(f"please install micromamba, which provides {' '.join(specs)}")
        with _locked():
            run_quiet(
                "micromamba", "create", "--quiet", "--yes", "--prefix", prefix, "--channel", "conda-forge", *specs
            )
            done.write_text(" ".join(specs))
    return prefix


def npm(name: str, *specs: str) -> Path:
    """The node_modules of a folder in the cache that holds these packages. None of their scripts is run."""
    apt({"npm": "npm"})
    prefix = CACHE / "npm" / name
    done = prefix / "installed.txt"
    if not done.exists() or done.read_text().split() != list(specs):
        with _locked():
            output("npm", "install", "--ignore-scripts", "--no-audit", "--no-package-lock", "--prefix", prefix, *specs)
            done.write_text(" ".join(specs))
    return prefix / "node_modules"


@functools.cache
def cargo() -> Path:
    """Rust's other tools lie beside it. Packaging crates that are not published needs cargo 1.90."""
    own = shutil.which("cargo")
    found = re.search(r"cargo 1\.(\d+)", output(own, "--version")) if own else None
    return Path(own) if own and found and int(found[1]) >= 90 else conda("rust", "rust") / "bin" / "cargo"
