"""Generator: a language model."""

from __future__ import annotations

import json
import operator
import os
from collections.abc import Mapping
from typing import Any, Callable, Sequence

import numpy as np

from . import _raw
from ._arrays import Handle
from ._errors import Error, InvalidArgumentError
from ._generation import Generation
from ._session import Compiled, basic_options
from ._tensor import Tensor


def _token_tensor(tokens: Any) -> Tensor:
    is_empty = isinstance(tokens, Sequence) and len(tokens) == 0
    return Tensor(np.zeros(0, np.int64) if is_empty else tokens)


def _set_prompt(handle: Handle, prompt: Any) -> None:
    if isinstance(prompt, str):
        _raw.omf_generation_set_prompt(handle, prompt)
    else:
        _raw.omf_generation_set_tokens(handle, _token_tensor(prompt)._handle)


def _set_messages(handle: Handle, messages: Any) -> None:
    if isinstance(messages, (str, Mapping)) or not all(
        isinstance(each, Mapping) and "role" in each for each in messages
    ):
        raise TypeError('expected a list such as [{"role": "user", "content": "Hello"}]')
    if all(set(each) == {"role", "content"} and isinstance(each["content"], str) for each in messages):
        for message in messages:
            _raw.omf_generation_add_message(handle, message["role"], message["content"])
    else:
        _set_variables(handle, {"messages": [dict(each) for each in messages]})


def _set_variables(handle: Handle, variables: Mapping[str, Any]) -> None:
    for name, value in dict(variables).items():
        _raw.omf_generation_set_template_variable(handle, name, json.dumps(value))


def _add_stops(handle: Handle, stops: str | Sequence[str]) -> None:
    for stop in [stops] if isinstance(stops, str) else stops:
        _raw.omf_generation_add_stop(handle, stop)


def _set_schema(handle: Handle, schema: Any) -> None:
    _raw.omf_generation_set_json_schema(handle, schema if isinstance(schema, str) else json.dumps(schema))


def _with(function: Callable[[Handle, Any], None], convert: Callable[[Any], Any]) -> Callable[[Handle, Any], None]:
    return lambda handle, value: function(handle, convert(value))


_SETTINGS: dict[str, Callable[[Handle, Any], None]] = {
    "max_tokens": _with(_raw.omf_generation_set_max_tokens, operator.index),
    "temperature": _with(_raw.omf_generation_set_temperature, float),
    "top_k": _with(_raw.omf_generation_set_top_k, operator.index),
    "top_p": _with(_raw.omf_generation_set_top_p, float),
    "min_p": _with(_raw.omf_generation_set_min_p, float),
    "repetition_penalty": _with(_raw.omf_generation_set_repetition_penalty, float),
    "seed": _with(_raw.omf_generation_set_seed, operator.index),
    "stop": _add_stops,
    "json_schema": _set_schema,
    "regex": _raw.omf_generation_set_regex,
    "log_probabilities": _with(_raw.omf_generation_set_log_probabilities, bool),
}
_SETTERS: dict[str, Callable[[Handle, Any], None]] = {
    **_SETTINGS,
    "messages": _set_messages,
    "variables": _set_variables,
    "prompt": _set_prompt,
    "features": lambda handle, features: _raw.omf_generation_set_features(handle, Tensor(features)._handle),
}


class Generator:
    """A language model. Threads may share it, and their generations then run in one batch.

    `chat` and `complete` take these settings. One that is left out, or None, is the folder's.

    | setting | meaning |
    | --- | --- |
    | `max_tokens` | the most tokens to make |
    | `temperature` | divides the logits; 0 takes the likeliest token |
    | `top_k`, `top_p`, `min_p` | which of the likeliest tokens may be drawn |
    | `repetition_penalty` | above 1, makes the tokens so far less likely |
    | `seed` | makes the draws repeat |
    | `stop` | a string, or several, before which the text ends |
    | `json_schema`, `regex` | what the text must fit; a schema is a dict or its JSON |
    | `log_probabilities` | whether each `Piece` has one |

    Args:
        model: A folder, as onnxruntime-genai or optimum writes it, or one variant's ONNX file in it.
        device: As for `Session`, and so are `precision`, `threads` and `compiled`.
        memory_limit: The most bytes that the model and its cache may take; 0 is no limit.
        max_concurrent_runs: The most generations that run together; 0 is 16. Further ones wait their turn.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        device: str = "auto",
        precision: str = "model",
        threads: int = 0,
        memory_limit: int = 0,
        max_concurrent_runs: int = 0,
        compiled: Compiled = None,
    ) -> None:
        options = basic_options(
            device=device,
            precision=precision,
            threads=threads,
            memory_limit=memory_limit,
            max_concurrent_runs=max_concurrent_runs,
            compiled=compiled,
        )
        self._handle: Handle = _raw.omf_generator_open(os.fspath(model), options)
        self.device: str = _raw.omf_generator_device(self._handle)
        """Where the model really runs: "cpu" or "cuda:N"."""

    def chat(
        self, messages: Sequence[Mapping[str, Any]], *, variables: Mapping[str, Any] | None = None, **settings: Any
    ) -> Generation:
        """Answers a conversation.

        Args:
            messages: Each has a "role" and a "content", and whatever else the folder's chat template reads.
            variables: Further values for the template, such as `tools` or `enable_thinking`.
        """
        return self._start(settings, messages=messages, variables=variables)

    def complete(
        self, prompt: str | Sequence[int] | Any = None, *, features: Any = None, **settings: Any
    ) -> Generation:
        """Goes on from a text or from token ids. An encoder-decoder answers them.

        Args:
            prompt: A string, or a list or an array of token ids.
            features: For an encoder that takes floats, such as Whisper's spectrogram. Any prompt then starts the
                decoder.
        """
        return self._start(settings, prompt=prompt, features=features)

    def encode(self, text: str) -> list[int]:
        """The tokens that a text has as a prompt."""
        return Tensor._own(_raw.omf_generator_encode(self._open_handle(), text)).numpy().tolist()

    def decode(self, tokens: Sequence[int] | Any) -> str:
        """The text of token ids, without the special ones."""
        return _raw.omf_generator_decode(self._open_handle(), _token_tensor(tokens)._handle)

    def statistics(self) -> dict[str, int]:
        """The counts "runs", "read_tokens", "reused_tokens", "generated_tokens" and "largest_batch", whether
        "cache_in_place", and "memory_bytes" and "peak_memory_bytes"."""
        return json.loads(_raw.omf_generator_statistics(self._open_handle()))

    def close(self) -> None:
        """Frees the model, once its generations are gone too."""
        self._handle = None

    def __enter__(self) -> Generator:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open_handle(self) -> Handle:
        handle = self._handle
        if handle is None:
            raise InvalidArgumentError("the generator is closed")
        return handle

    def _start(self, settings: Mapping[str, Any], **request: Any) -> Generation:
        for name in settings.keys() - _SETTINGS.keys():
            raise InvalidArgumentError(f"there is no setting {name!r}: the settings are {', '.join(_SETTINGS)}")
        handle = _raw.omf_generation_create(self._open_handle())
        for name, value in {**request, **settings}.items():
            try:
                if value is not None:
                    _SETTERS[name](handle, value)
            except Error:
                raise
            except (TypeError, ValueError, OverflowError) as error:
                raise InvalidArgumentError(f"{name} cannot be {value!r:.80}: {error}") from error
        _raw.omf_generation_start(handle)
        return Generation(handle)
