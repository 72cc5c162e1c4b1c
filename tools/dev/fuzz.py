"""libFuzzer on the opening, planning and running of models."""

from dev import install, native
from dev.languages import python
from dev.shell import ROOT, run


def run_fuzzer(seconds: int) -> None:
    """The corpus, and any model that shows a fault, stay in build/fuzz. `model_fuzzer FILE` there repeats one."""
    version = native.CLANG.removeprefix("clang-")
    install.apt(
        {
            native.CLANG: native.CLANG,
            f"/usr/lib/llvm-{version}/lib/clang/{version}/share/asan_ignorelist.txt": f"libclang-rt-{version}-dev",
        }
    )
    folder = native.build("model_fuzzer", flavour="fuzz")
    python.run_staged(ROOT / "tests" / "python" / "fuzz_seeds.py", folder / "corpus")
    # A model may ask for any amount of memory, and is then refused.
    limits = ["-max_len=4096", "-timeout=60", "-malloc_limit_mb=1000000000", f"-max_total_time={seconds}"]
    refusal = {"ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=256"}
    run(folder / "model_fuzzer", *limits, "corpus", cwd=folder, env=refusal)
