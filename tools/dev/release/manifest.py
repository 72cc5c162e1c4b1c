"""What a release promises, and the check that dist/ keeps it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dev.release.platforms import Platform
from dev.shell import Failure


@dataclass(frozen=True)
class Release:
    """What is asked for."""

    platforms: Sequence[Platform]
    base_url: str  # Where the files of dist/ will be served, with no slash at the end.
    repository: str = ""  # The address of the sources, which the registries show.
    maven_group: str = "omnifer"
    signing_key: str = ""  # As gpg names it.


@dataclass(frozen=True)
class Promise:
    """A file in dist/. If it is a zip or tar archive, under any suffix, the rest says what it holds."""

    file: Path
    members: Sequence[str] = ()
    # Native code, which may need only its system's own libraries and libomnifer. There must be none besides.
    binaries: Mapping[str, Platform] = field(default_factory=dict)
    most_bytes: int | None = None


def check(promises: Sequence[Promise]) -> None:
    if missing := [str(promise.file) for promise in promises if not promise.file.is_file()]:
        raise Failure(f"the release lacks {', '.join(missing)}")
