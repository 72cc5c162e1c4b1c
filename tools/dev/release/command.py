"""The steps of `./dev release`, in their order."""

import argparse
import shutil
from collections.abc import Sequence

from dev.languages import LANGUAGES
from dev.release import manifest
from dev.release.manifest import Release
from dev.release.platforms import PLATFORMS
from dev.shell import DIST, Failure


def release(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="./dev release")
    parser.add_argument("--base-url", default=DIST.as_uri(), help="where the files of dist/ will be served")
    parser.add_argument("--only", action="append", choices=LANGUAGES, help="make only this language's packages")
    parser.add_argument("platforms", nargs="*", metavar="PLATFORM", help=f"of {', '.join(PLATFORMS)}; by default all")
    options = parser.parse_args(arguments)
    if unknown := set(options.platforms) - set(PLATFORMS):
        raise Failure(f"no platform is called {min(unknown)!r}: there are {', '.join(PLATFORMS)}")
    platforms = [platform for name, platform in PLATFORMS.items() if name in (options.platforms or PLATFORMS)]
    request = Release(platforms, options.base_url.rstrip("/"))
    languages = [language for name, language in LANGUAGES.items() if name in (options.only or LANGUAGES)]

    shutil.rmtree(DIST, ignore_errors=True)
    DIST.mkdir()
    manifest.check([promise for language in languages for promise in language.release(request)])
    for language in languages:
        language.try_release(request)
