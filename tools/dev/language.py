"""What `./dev` asks of each language."""

from collections.abc import Sequence


class Language:
    """One language's steps. Each installs what it needs, and a step that a language lacks does nothing."""

    def build(self) -> None:
        """Builds it under build/."""

    def format(self, paths: Sequence[str]) -> None:
        """Rewrites its sources under `paths`, or all of them, in the project's style."""

    def lint(self, paths: Sequence[str]) -> None:
        """Checks its sources under `paths`, or all of them."""

    def test(self, arguments: Sequence[str], *, full: bool) -> None:
        """Builds it and runs its tests. `arguments` are for its own runner; `full` adds what is too slow for CI."""

    def package(self) -> None:
        """Writes its packages to dist/."""
