"""Packages that pin versions of their own, and so are kept beside the environment."""

import os
import subprocess
import sys

import catalog


def install(*requirements):
    """Returns the folder for `sys.path`. NumPy, onnx, onnxruntime and PyTorch stay the environment's."""
    folder = catalog.FOLDER.parent / "clients" / requirements[0].partition("=")[0]
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        excludes = folder.parent / "excludes.txt"
        excludes.write_text("numpy\nonnx\nonnxruntime\ntorch\n")
        options = ["--quiet", "--system-certs", "--python", sys.executable, "--excludes", excludes]
        subprocess.run(["uv", "pip", "install", *options, "--target", f"{folder}.partial", *requirements], check=True)
        os.rename(f"{folder}.partial", folder)
    return folder
