"""Real language models, in the folders that the exporters write. Each is downloaded and exported once."""

import os
import shutil
import sys
from pathlib import Path

import catalog

sys.path.append(str(Path(__file__).resolve().parents[1] / "tools"))
from dev import clients, install, shell

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
FOLDER = catalog.FOLDER / "language"
# optimum needs a transformers of its own.
OPTIMUM = (
    "optimum-onnx==0.1.*",
    "optimum==2.1.*",
    "transformers==4.57.*",
    "tokenizers==0.22.*",
    "huggingface_hub==0.36.*",
)
ITS_HTTP = ("requests", "urllib3", "certifi", "charset_normalizer")


def source(name: str) -> str:
    """The folder with the model's weights for PyTorch."""
    import huggingface_hub

    patterns = ["*.json", "*.txt", "*.model", "model.safetensors"]
    return str(huggingface_hub.snapshot_download(name, allow_patterns=patterns, ignore_patterns=["*/*"]))


def _made(folder: Path, packages: Path, *command: str) -> Path:
    """The command's last word is to be the folder that it writes."""
    if not folder.exists():
        partial = folder.with_name(f"{folder.name}.{os.getpid()}")
        partial.mkdir(parents=True)
        try:
            shell.output(sys.executable, *command, partial / "made", cwd=partial, env={"PYTHONPATH": packages})
            (partial / "made").rename(folder)
        finally:
            shutil.rmtree(partial)
    return folder


def by_optimum(name: str, task: str) -> Path:
    packages = install.wheels(clients.FOLDER / "optimum-exporter", "--no-deps", *OPTIMUM, *ITS_HTTP)
    folder = FOLDER / f"{name.partition('/')[2]}-optimum"
    options = ("--model", source(name), "--task", f"{task}-with-past")
    return _made(folder, packages, "-m", "optimum.exporters.onnx", *options)


def by_genai(name: str, precision: str) -> Path:
    options = ("-i", source(name), "-p", precision, "-e", "cpu", "--extra_options", "hf_token=false")
    folder = FOLDER / f"{name.partition('/')[2]}-genai-{precision}"
    return _made(folder, clients.wheels("genai"), "-m", "onnxruntime_genai.models.builder", *options, "-o")


def for_llama_cpp(name: str, packages: Path) -> Path:
    """A GGUF file in Q4_0."""
    script = str(Path(__file__).with_name("llama_gguf.py"))
    return _made(FOLDER / f"{name.partition('/')[2]}-gguf", packages, script, source(name)) / "model.gguf"
