"""The snippets of README.md and docs/. Those in the other bindings' languages run in the tests of their packages."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import tiny_models
from samples import ROOT

import omnifer
from dev import install, native, shell, snippets
from dev.languages import cpp, csharp, julia
from dev.main import COMMANDS

ELSEWHERE = ("java", "csharp", "rust", "julia", "js")
# Commands that a test cannot run, and why.
LEFT_OUT = {
    r"\./dev test( full| models)?\s*(#|$)|-m pytest|gpu_suite\.py": "it runs the tests",
    r"\./dev bench|benchmarks/": "it measures, for up to an hour",
    r"\./dev release": "it builds for every platform, and makes its own checks",
    r"pip install .*nvidia-": "it fetches gigabytes; tests/cuda_setup has stand-ins for these wheels",
    r'pip install "?\.': "test_packages.py does that, into an environment of its own",
    r"^git clone|^cd omnifer": "this is the clone",
}


def is_left_out(line):
    return any(re.search(pattern, line) for pattern in LEFT_OUT)


def cases(wanted):
    """A snippet that calls ./dev builds something, so CI does without it."""
    for snippet in filter(wanted, snippets.every()):
        marks = snippet.marks | ({"full"} if "./dev " in script(snippet) else set())
        yield pytest.param(snippet, id=snippet.place, marks=[getattr(pytest.mark, name) for name in marks])


def script(snippet):
    lines = snippet.program.replace("\\\n", "").splitlines()
    return "\n".join(line for line in lines if not is_left_out(line))


def run(*command, cwd, **variables):
    path = os.pathsep.join([str(Path(omnifer.__file__).parents[1]), str(Path(__file__).parent)])
    environment = {**os.environ, "PYTHONPATH": path, **{name: str(value) for name, value in variables.items()}}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def folder(tmp_path):
    """Looks like the checkout to a snippet, which may write to it."""
    for name in ("examples", "dev", "dist"):
        (tmp_path / name).symlink_to(ROOT / name)
    tiny_models.reciter(tmp_path / snippets.LANGUAGE_MODEL)
    return tmp_path


def is_run_here(snippet):
    return not (snippet.language in ELSEWHERE or snippet.source or "ray" in snippet.marks)


@pytest.mark.parametrize("snippet", list(cases(lambda each: is_run_here(each) and each.language == "python")))
def test_python_prints_what_it_says(snippet, folder):
    snippet.check(run(sys.executable, "-c", snippet.program, cwd=folder))


def is_script(snippet):
    return is_run_here(snippet) and snippet.language not in ("python", "text") and script(snippet).strip()


@pytest.mark.parametrize("snippet", list(cases(is_script)))
def test_a_script_succeeds(snippet, folder):
    """The frame of a snippet in C, CMake or another such language is a script."""
    text = script(snippet).replace("CHECKOUT", str(ROOT)).replace("/opt/omnifer", str(folder / "opt"))
    programs = {"omnifer": [sys.executable, "-m", "omnifer"]}
    if "dotnet " in text:
        programs["dotnet"] = ["env", *(f"{name}={value}" for name, value in csharp.SETTINGS.items()), csharp.dotnet()]
    if "julia " in text:
        programs["julia"] = ["command", julia.program()]
    if "mvn " in text:
        install.apt({"mvn": "maven"})
    if "omnifer compile " in text:
        install.pip(cpp.NVRTC)
    if "curl " in text:
        install.apt({"curl": "curl"})
    functions = "".join(f'{name}() {{ {shlex.join(map(str, words))} "$@"; }}\n' for name, words in programs.items())
    variables = {"DEVELOPMENT_CACHE": shell.CACHE, "DEVELOPMENT_OPTIONS": " ".join(native.common_options())}
    run("bash", "-eo", "pipefail", "-c", functions + text, cwd=folder, **variables)


@pytest.mark.parametrize("snippet", list(cases(lambda each: each.source)))
def test_an_excerpt_is_in_its_file(snippet):
    assert snippet.program.split() and " ".join(snippet.program.split()) in " ".join(snippet.source.read_text().split())


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_a_page_names_only_commands_extras_and_pages_that_exist(page):
    text = page.read_text()
    assert set(re.findall(r"\./dev ([a-z]+)", text)) <= set(COMMANDS)
    for extra in re.findall(r'"\.\[([\w-]+)\]"', text):
        assert f"\n{extra} = [" in (ROOT / "pyproject.toml").read_text()
    for name, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", re.sub(r"(?s)```.*?```", "", text)):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], name
