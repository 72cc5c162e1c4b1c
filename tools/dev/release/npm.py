"""The npm package: the addon, the bundles, the types and the engines, gathered in a folder and packed."""

import functools
import json
import re
import shutil
from pathlib import Path

from dev import install, webassembly
from dev.release import toolchains
from dev.release.manifest import Promise, Release
from dev.release.payload import LOCAL, NOTICES, Payload, notices, payloads
from dev.release.platforms import Platform
from dev.shell import BUILD, ROOT, Failure, Word, output, run_quiet, version

SOURCES = ROOT / "bindings" / "javascript"
STAGE = BUILD / "javascript"
ADDON = SOURCES / "addon"
# Its classes are bundled into omnifer/ort, so that the package depends on nothing.
COMMON = "onnxruntime-common"


def _description() -> dict[str, object]:
    return dict(json.loads((SOURCES / "package.json").read_text()))


@functools.cache
def modules() -> Path:
    """The package's devDependencies, which a link lets the sources see."""
    wanted = json.loads((SOURCES / "package.json").read_text())["devDependencies"]
    folder = install.npm("tools", *(f"{name}@{release}" for name, release in wanted.items()))
    if not (SOURCES / "node_modules").exists():
        (SOURCES / "node_modules").unlink(missing_ok=True)
        (SOURCES / "node_modules").symlink_to(folder)
    return folder


def tool(name: str) -> Path:
    return modules() / ".bin" / name


def addon_flags() -> list[Word]:
    headers = modules() / "node-api-headers" / "include"
    return ["-std=c++20", "-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'capi' / 'include'}", f"-isystem{headers}"]


def addon(platform: Platform, compiler: list[Word], folder: Path) -> Path:
    built = folder / platform.name / "omnifer.node"
    sources = [*ADDON.iterdir(), ROOT / "capi" / "include" / "omnifer.h", Path(__file__)]
    if not built.exists() or any(source.stat().st_mtime_ns > built.stat().st_mtime_ns for source in sources):
        built.parent.mkdir(parents=True, exist_ok=True)
        # Zig links its C++ library statically without being asked, and would say so.
        runtime = ("-pthread", "-static-libstdc++", "-static-libgcc", "-ldl", "-Wno-unused-command-line-argument")
        own = {
            "linux": (*runtime, f"-Wl,-z,defs,-z,nodelete,--gc-sections,--version-script={ADDON / 'exports.map'}"),
            "windows": ("-DNOMINMAX", "-DWIN32_LEAN_AND_MEAN"),
            "macos": (f"-Wl,-install_name,@rpath/{built.name}",),
        }[platform.system]
        flags = ("-O2", "-fPIC", "-fvisibility=hidden", *addon_flags())
        run_quiet(*compiler, *flags, *sorted(ADDON.glob("*.cc")), "-shared", "-s", *own, "-o", built)
    return built


def _native_folder(platform: Platform) -> str:
    """Named as Node's process.platform and process.arch."""
    system = {"linux": "linux", "windows": "win32", "macos": "darwin"}[platform.system]
    return f"native/{system}-{'x64' if platform.architecture == 'x86_64' else 'arm64'}"


def _bundle(*arguments: Word) -> None:
    output(tool("esbuild"), "--bundle", "--target=es2022", "--log-level=warning", *arguments, cwd=SOURCES)


def _write_scripts(folder: Path) -> None:
    for system in ("node", "browser"):
        entries = ("index=src/index.ts", "ort=src/ort/index.ts")
        _bundle(*entries, f"--platform={system}", "--format=esm", "--splitting", f"--outdir={folder / system}")
    types = folder / "types"
    output(tool("tsc"), "--project", SOURCES, "--declaration", "--emitDeclarationOnly", "--outDir", types)
    for internal in ("browser", "node", "worker", "engine"):
        shutil.rmtree(types / internal)
    (types / "ort" / "common").mkdir()
    for file in (modules() / COMMON / "dist" / "esm").glob("*.d.ts"):
        shutil.copy(file, types / "ort" / "common")
    entry = types / "ort" / "index.d.ts"
    entry.write_text(entry.read_text().replace(f'"{COMMON}"', '"./common/index.js"'))


def _write_engines(folder: Path) -> None:
    """The worker is one classic script, which a bundler copies as it is."""
    built = webassembly.build()
    loaders = {(built / f"{name}.js").read_text().replace(name, "engine") for name in webassembly.ENGINES}
    if len(loaders) != 1:
        raise Failure("Emscripten wrote different loaders for the engines, and the package has room for one")
    _bundle("src/worker/main.ts", "--format=iife", f"--outfile={STAGE / 'worker.js'}")
    (STAGE / "whole.js").write_text(loaders.pop() + (STAGE / "worker.js").read_text())
    output(tool("esbuild"), STAGE / "whole.js", "--minify", "--target=es2022", f"--outfile={folder / 'worker.js'}")
    for name in webassembly.ENGINES:
        shutil.copyfile(built / f"{name}.wasm", folder / f"{name}.wasm")


def _notices(carried: list[Payload], *, has_engines: bool) -> str:
    parts = {name: path.read_text() for name, path in webassembly.runtime_licences().items()} if has_engines else {}
    # It has no file of its licence, whose terms are those of Omnifer's.
    parts[COMMON] = re.sub(r"(?m)^Copyright.*", "Copyright (c) Microsoft Corporation", (ROOT / "LICENSE").read_text())
    return notices(carried) + "".join(f"\n======== LICENSE-{name} ========\n\n{text}" for name, text in parts.items())


def pack(release: Release, destination: Path, *, has_engines: bool = True) -> Promise:
    """Without the engines, which take long to build, the package serves only Node."""
    folder = STAGE / "package"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    carried, binaries = payloads(release), {}
    for payload in carried:
        compiler: list[Word] = ["c++"] if release is LOCAL else toolchains.cxx_compiler(payload.platform)
        built = addon(payload.platform, compiler, STAGE / ("local" if release is LOCAL else "release"))
        (folder / _native_folder(payload.platform)).mkdir(parents=True)
        for file in (built, *payload.libraries):
            shutil.copy(file, folder / _native_folder(payload.platform))
            binaries[f"package/{_native_folder(payload.platform)}/{file.name}"] = payload.platform
    _write_scripts(folder)
    if has_engines:
        _write_engines(folder / "browser")
    description = {key: value for key, value in _description().items() if key not in ("imports", "devDependencies")}
    if release.repository:
        description["repository"] = {"type": "git", "url": release.repository}
    (folder / "package.json").write_text(json.dumps(description | {"version": version()}, indent=2) + "\n")
    (folder / NOTICES).write_text(_notices(carried, has_engines=has_engines))
    for file in (SOURCES / "README.md", ROOT / "LICENSE"):
        shutil.copy(file, folder)
    destination.mkdir(parents=True, exist_ok=True)
    output("npm", "pack", "--pack-destination", destination, cwd=folder)
    members = ["LICENSE", NOTICES, "types/index.d.ts", "node/index.js", "node/ort.js", "browser/index.js"]
    if has_engines:
        members += ["browser/worker.js", *(f"browser/{name}.wasm" for name in webassembly.ENGINES)]
    return Promise(destination / f"omnifer-{version()}.tgz", [f"package/{name}" for name in members], binaries)


def new_project(folder: Path, tarball: Path) -> Path:
    """Installs the package as a user would, but with no registry to turn to."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "package.json").write_text('{"private": true, "type": "module"}\n')
    output("npm", "install", "--offline", "--no-audit", "--cache", folder / ".cache", tarball, cwd=folder)
    return folder
