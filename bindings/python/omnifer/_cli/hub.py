"""Models named hf://owner/name/file, from the Hugging Face Hub."""

from __future__ import annotations

from contextlib import suppress

from omnifer import InvalidArgumentError, NotFoundError

PREFIX = "hf://"


def resolve(model: str) -> str:
    """The model's local path. A file of the hub goes into the hub's usual cache, with a progress bar."""
    if not model.startswith(PREFIX):
        return model
    parts = model[len(PREFIX) :].split("/", 2)
    if len(parts) < 3 or not all(parts):
        raise InvalidArgumentError(f"expected hf://owner/name/file or hf://owner/name@revision/file, got {model}")
    repository, _, revision = "/".join(parts[:2]).partition("@")
    name = parts[2]

    import huggingface_hub

    # The client's errors have no common base, and differ between its releases.
    siblings: list[str] = []
    with suppress(Exception):  # Offline, the cache has them already.
        siblings = list(huggingface_hub.list_repo_files(repository, revision=revision or None))
    # Weights that lie outside the model are named after it: model.onnx_data, model.onnx.data, model.onnx_data_1.
    weights = [sibling for sibling in siblings if sibling.startswith((f"{name}_data", f"{name}.data"))]
    try:
        paths = [
            huggingface_hub.hf_hub_download(repository, file, revision=revision or None) for file in (name, *weights)
        ]
    except Exception as error:
        raise NotFoundError(f"cannot download {model}: {error}") from error
    return paths[0]
