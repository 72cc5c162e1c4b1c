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
    rust_target: str

    def library_file(self, stem: str = "omnifer") -> str:
        """What a shared library is called there."""
        return {"linux": f"lib{stem}.so", "windows": f"{stem}.dll", "macos": f"lib{stem}.dylib"}[self.system]

    def library_files(self) -> list[str]:
        """What every package of a release carries, in one folder."""
        return [self.library_file(), self.library_file("omnifer_text")]


_MANYLINUX = f"manylinux_{GLIBC.replace('.', '_')}"
_MACOSX = f"macosx_{MACOS.replace('.', '_')}"

LINUX = Platform("linux-x86_64", "linux", "x86_64", f"{_MANYLINUX}_x86_64", "linux-64", "x86_64-unknown-linux-gnu")
LINUX_ARM = Platform(
    "linux-aarch64", "linux", "aarch64", f"{_MANYLINUX}_aarch64", "linux-aarch64", "aarch64-unknown-linux-gnu"
)
WINDOWS = Platform("windows-x64", "windows", "x86_64", "win_amd64", "win-64", "x86_64-pc-windows-gnullvm")
MAC = Platform("macos-arm64", "macos", "aarch64", f"{_MACOSX}_arm64", "osx-arm64", "aarch64-apple-darwin")

PLATFORMS = {platform.name: platform for platform in (LINUX, LINUX_ARM, WINDOWS, MAC)}
