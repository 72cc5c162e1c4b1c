"""libomnifer as each platform's packages carry it."""

import os
from pathlib import Path

from dev.release.platforms import Platform
from dev.shell import ROOT, Failure


def library(platform: Platform) -> Path:
    """The stripped library. OMNIFER_RELEASE_LIBRARIES may name a folder of finished ones, as <platform>/<file>."""
    ready = Path(os.environ.get("OMNIFER_RELEASE_LIBRARIES", ""), platform.name, platform.library_file())
    if not ready.exists():
        raise Failure(f"there is no {ready}")
    return ready


def licences(platform: Platform) -> list[Path]:
    """Omnifer's licence and those of all that the library links in. No two platforms differ in a file of one name."""
    return [ROOT / "LICENSE"]
