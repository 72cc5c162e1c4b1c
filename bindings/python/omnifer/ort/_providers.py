"""Execution providers, which stand for Omnifer's devices."""

from __future__ import annotations

import warnings
from collections import abc
from typing import Any, Mapping, Sequence, Tuple, Union

import omnifer

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

Provider = Union[str, Tuple[str, Mapping[str, Any]]]


def get_all_providers() -> list[str]:
    """The providers that Omnifer has, whether or not they work on this machine."""
    return [CUDA, CPU]


def get_available_providers() -> list[str]:
    """CUDA is listed only if a GPU really works."""
    return [CUDA, CPU] if len(omnifer.devices()["devices"]) > 1 else [CPU]


def get_device() -> str:
    """ "GPU" if one works, and otherwise "CPU"."""
    return "GPU" if CUDA in get_available_providers() else "CPU"


def check_and_normalize_provider_args(
    providers: Sequence[Provider] | None, provider_options: Sequence[Mapping[str, Any]] | None, available: Sequence[str]
) -> tuple[list[str], list[dict[str, str]]]:
    """The names, each once, and their options as strings. What is not `available` is left to the caller."""
    providers = () if providers is None else providers
    if isinstance(providers, str) or not isinstance(providers, abc.Sequence):
        raise ValueError(f"expected a list of providers, not {providers!r}")
    pairs = [(each, {}) if isinstance(each, str) else each for each in providers]
    if provider_options:
        if not isinstance(provider_options, abc.Sequence) or len(provider_options) != len(providers):
            raise ValueError("expected as many provider_options as providers")
        pairs = list(zip(providers, provider_options))  # type: ignore[arg-type]
    chosen: dict[str, dict[str, str]] = {}
    for pair in pairs:
        name, settings = pair if isinstance(pair, (tuple, list)) and len(pair) == 2 else (None, None)
        if not isinstance(name, str) or not isinstance(settings or {}, abc.Mapping):
            raise ValueError(f"expected a provider's name with one dict of options, not {pair!r}")
        if name in chosen:
            warnings.warn(f"{name} is given twice, and the first counts", stacklevel=2)
        chosen.setdefault(name, {str(key): str(value) for key, value in (settings or {}).items()})
    return list(chosen), list(chosen.values())


def preferences(
    providers: Sequence[Provider] | None, options: Sequence[Mapping[str, Any]] | None
) -> dict[str, dict[str, str]]:
    """Each provider that Omnifer has, with its options, best first. The CPU is always among them."""
    chosen = dict(zip(*check_and_normalize_provider_args(providers or get_available_providers(), options, (CUDA, CPU))))
    if lacking := [name for name in chosen if name not in (CPU, CUDA)]:
        warnings.warn(f"Omnifer has no {', '.join(lacking)}: skipped. It has {CUDA} and {CPU}.", stacklevel=4)
    chosen.setdefault(CPU, {})
    return {name: settings for name, settings in chosen.items() if name not in lacking}


def cuda_session_options(settings: Mapping[str, str]) -> dict[str, Any]:
    """The CUDA provider's options as arguments of omnifer.Session."""
    return {
        "device": f"cuda:{settings.get('device_id', 0)}",
        "memory_limit": int(settings.get("gpu_mem_limit", 0)),
        "precision": "strict" if settings.get("use_tf32") in ("0", "False") else "model",
    }
