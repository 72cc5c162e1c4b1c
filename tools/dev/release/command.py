"""The steps of `./dev release`, in their order."""

import argparse
import re
import shutil
from collections.abc import Sequence

from dev.language import each
from dev.languages import LANGUAGES
from dev.release import manifest
from dev.release.manifest import Promise, Release
from dev.release.platforms import PLATFORMS
from dev.shell import DIST, Failure


def release(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="./dev release")
    parser.add_argument("--base-url", default=DIST.as_uri(), help="where the files of dist/ will be served")
    parser.add_argument("--repository", default="", metavar="URL", help="the public git repository, for the registries")
    parser.add_argument("--maven-group", default=Release.maven_group, help="a namespace that is yours on Maven Central")
    parser.add_argument("--signing-key", default="", metavar="KEY", help="the gpg key that signs the Maven bundle")
    parser.add_argument("--only", action="append", choices=LANGUAGES, help="make only this language's packages")
    parser.add_argument("platforms", nargs="*", metavar="PLATFORM", help=f"of {', '.join(PLATFORMS)}; by default all")
    options = parser.parse_args(arguments)
    if unknown := set(options.platforms) - set(PLATFORMS):
        raise Failure(f"no platform is called {min(unknown)!r}: there are {', '.join(PLATFORMS)}")
    platforms = [platform for name, platform in PLATFORMS.items() if name in (options.platforms or PLATFORMS)]
    for address in filter(None, (options.base_url, options.repository)):
        if not re.fullmatch(r'[a-z]+://[^\s"\\]+', address):
            raise Failure(f"{address!r} is not a URL")
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", options.maven_group, re.ASCII):
        raise Failure(f"{options.maven_group!r} is not a Maven group: that is a domain's name, reversed")
    publisher = (options.repository, options.maven_group, options.signing_key)
    request = Release(platforms, options.base_url.rstrip("/"), *publisher)
    languages = {name: language for name, language in LANGUAGES.items() if name in (options.only or LANGUAGES)}

    shutil.rmtree(DIST, ignore_errors=True)
    DIST.mkdir()
    promises: list[Promise] = []
    each("release", languages, lambda language: promises.extend(language.release(request)))
    manifest.check(promises)
    each("try", languages, lambda language: language.try_release(request))
    # Last, so that only a release that has passed has its checksums.
    manifest.write(promises, DIST)
