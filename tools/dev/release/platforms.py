"""The platforms that a release serves."""

from dataclasses import dataclass

GLIBC = "2.28"
MACOS = "12.0"


@dataclass(frozen=True)
class Platform:
    name: str
    system: str  # linux, windows or macos
    architecture: str  # x86_64 or aarch64
    wheel_tag: str
    conda_name: str
    rust_target: str = ""  # Without one, a release has no text library there.

    def library_file(self, stem: str = "omnifer") -> str:
        """What a shared library is called there."""
        return {"linux": f"lib{stem}.so", "windows": f"{stem}.dll", "macos": f"lib{stem}.dylib"}[self.system]

    def library_files(self) -> list[str]:
        """What every package of a release carries, in one folder."""
        return [self.library_file(), *([self.library_file("omnifer_text")] if self.rust_target else [])]


LINUX = Platform(
    "linux-x86_64",
    "linux",
    "x86_64",
    f"manylinux_{GLIBC.replace('.', '_')}_x86_64",
    "linux-64",
    "x86_64-unknown-linux-gnu",
)
LINUX_ARM = Platform(
    "linux-aarch64", "linux", "aarch64", f"manylinux_{GLIBC.replace('.', '_')}_aarch64", "linux-aarch64"
)
WINDOWS = Platform("windows-x64", "windows", "x86_64", "win_amd64", "win-64")
MAC = Platform("macos-arm64", "macos", "aarch64", f"macosx_{MACOS.replace('.', '_')}_arm64", "osx-arm64")

PLATFORMS = {platform.name: platform for platform in (LINUX, LINUX_ARM, WINDOWS, MAC)}
