"""The `omnifer` command: its arguments, and how results and errors are printed."""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import re
import sys
from pathlib import Path
from typing import Callable, Sequence

import omnifer

from . import commands


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive integer, got {text!r}")
    return int(text)


def _dimension(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.isdecimal():
        raise argparse.ArgumentTypeError(f"expected NAME=SIZE, such as batch=8, got {text!r}")
    return name, int(size)


def _shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, shape = text.rpartition("=")
    sizes = shape.split("x") if shape else []
    if not name or not all(size.isdecimal() for size in sizes):
        raise argparse.ArgumentTypeError(f"expected INPUT=SHAPE, such as image=1x3x224x224, got {text!r}")
    return name, tuple(map(int, sizes))


def _setting(text: str) -> str:
    if not re.fullmatch(r"plain|onnxruntime|(auto|cpu|cuda(:\d+)?)(,\w+)?", text):
        raise argparse.ArgumentTypeError(f"expected plain, onnxruntime, or a setting such as cuda,strict, got {text!r}")
    return text


def _tolerance(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number from 0 up, such as 1e-3, got {text!r}")


def _chat_options(*parents: argparse.ArgumentParser) -> argparse.ArgumentParser:
    chat = argparse.ArgumentParser(add_help=False, parents=parents)
    add = chat.add_argument
    add("model", help="a folder, one variant's ONNX file in it, hf://owner/name or hf://owner/name/path")
    add("--prompt", help="answer this and end; otherwise each line of the input is a turn")
    add("--system", metavar="TEXT", help="instructions for the whole conversation")
    add("--plain", action="store_true", help="go on from each prompt, with no chat template")
    add("--max-tokens", type=_positive, metavar="COUNT", help="the longest answer")
    add("--temperature", type=float, help="0 takes the likeliest token")
    add("--top-k", type=int, metavar="COUNT", help="draw from the likeliest so many tokens")
    add("--top-p", type=float, metavar="SHARE", help="draw from the likeliest that together have this probability")
    add("--min-p", type=float, metavar="SHARE", help="draw from those with this share of the likeliest's probability")
    add("--repetition-penalty", type=float, metavar="FACTOR", help="above 1, makes the tokens so far less likely")
    add("--seed", type=int, help="makes the draws repeat")
    add("--stop", action="append", metavar="TEXT", help="end an answer before this; may be repeated")
    add("--schema", type=Path, metavar="FILE", help="a JSON schema that each answer must fit")
    add("--regex", help="a regular expression that each answer must match")
    return chat


def _parser() -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--json", action="store_true", help="print JSON instead of text")

    model = argparse.ArgumentParser(add_help=False, parents=[common])
    model.add_argument("model", help="an ONNX file, or hf://owner/name/file")

    device = argparse.ArgumentParser(add_help=False)
    add = device.add_argument
    add("--device", default="auto", help="auto (the default), cpu, cuda or cuda:N")
    add("--precision", default="model", help="model (the default), strict, fp16, bf16 or fp8")
    add("--threads", type=_positive, default=0, help="CPU threads; all by default")

    session = argparse.ArgumentParser(add_help=False, parents=[model, device])
    add = session.add_argument
    add(
        "inputs", nargs="*", metavar="INPUT", help="NAME=FILE.npy, NAME=VALUE, FILE.npy for the only input, or FILE.npz"
    )
    add("--no-optimize", action="store_true", help="no fusion, and only the plain CPU kernels")

    sized = argparse.ArgumentParser(add_help=False, parents=[session])
    add = sized.add_argument
    add(
        "--dim", type=_dimension, action="append", default=[], metavar="NAME=SIZE", help="a free size of made-up inputs"
    )
    add("--shape", type=_shape, action="append", default=[], metavar="INPUT=AxB", help="a made-up input's shape")

    timing = argparse.ArgumentParser(add_help=False, parents=[sized])
    timing.add_argument("--runs", type=_positive, help="how many runs to time; by default as many as fit two seconds")

    parser = argparse.ArgumentParser(prog="omnifer", description="Runs ONNX models on CPUs and NVIDIA GPUs.")
    parser.add_argument("--version", action="version", version=f"omnifer {omnifer.__version__}")
    subparsers = parser.add_subparsers(dest="name", metavar="COMMAND", required=True)

    def command(function: Callable[..., commands.Result], parent: argparse.ArgumentParser) -> argparse.ArgumentParser:
        subparser = subparsers.add_parser(
            function.__name__.replace("_", "-"), parents=[parent], help=function.__doc__, description=function.__doc__
        )
        subparser.set_defaults(command=function, parser=subparser)
        return subparser

    command(commands.inspect, model).add_argument("--tensors", action="store_true", help="also list the inner tensors")
    add = command(commands.run, session).add_argument
    add("-o", "--output", metavar="FILE", help="a .npz, or a .npy for one output")
    add(
        "--tensor",
        action="append",
        metavar="NAME",
        help="an output or an inner tensor to give, in place of all outputs",
    )
    command(commands.chat, _chat_options(common, device))
    command(commands.bench, timing)
    add = command(commands.profile, timing).add_argument
    add("--trace", metavar="FILE", help="write a trace that Perfetto opens")
    add("--top", type=_positive, metavar="COUNT", help="list only so many steps")
    add = command(commands.compare, sized).add_argument
    add(
        "--against", type=_setting, default="plain", help="plain (the default), onnxruntime, DEVICE or DEVICE,PRECISION"
    )
    add("--tolerance", type=_tolerance, default=1e-3, help="of an error, as a share of its tensor's largest value")
    add = command(commands.compile, sized).add_argument
    add("--gpu", action="append", default=[], metavar="sm_80,sm_90", help="the GPUs; by default this machine's")
    add("--fix", type=_dimension, action="append", default=[], metavar="NAME=SIZE", help="a size that sessions fix")
    add("-o", "--output", metavar="FILE", help="by default beside the model, where sessions look")
    command(commands.doctor, common)
    add = command(commands.drop_in, common).add_argument
    add("folder", metavar="FOLDER", help="where to write it")
    add("--force", action="store_true", help="replace another onnxruntime that is there")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else list(argv)
    # Twice, because subcommands cannot take input files and options in any order.
    arguments = _parser().parse_known_args(words)[0].parser.parse_intermixed_args(words[1:])
    try:
        result = arguments.command(arguments)
        if arguments.json or result.text:
            print(json.dumps(result.data, indent=2) if arguments.json else result.text.rstrip())
    except BrokenPipeError:
        return 1
    except (omnifer.Error, OSError, MemoryError, UnicodeError) as error:
        if arguments.json:
            print(json.dumps({"error": {"type": type(error).__name__, "message": str(error)}}, indent=2))
        print(f"omnifer: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0 if result.ok else 1
