"""Port: what a model declares of an input or an output."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping

from . import _raw
from ._arrays import Handle

_KINDS = {_raw.OMF_TENSOR: "tensor", _raw.OMF_SEQUENCE: "sequence", _raw.OMF_MAP: "map"}


@dataclass(frozen=True)
class Port:
    """An input or an output of a model."""

    name: str
    type: str
    """As ONNX writes it, such as "tensor(float)" or "seq(map(int64,tensor(float)))"."""
    kind: str | None
    """One of "tensor", "sequence" and "map"; of an optional, the kind of its content."""
    dtype: str | None
    """The element type of the tensor, of a sequence's tensors or of a map's values."""
    shape: tuple[int | str | None, ...] | None
    """Each size is fixed, or a free size's name, or None. The shape is None if the model gives no rank."""
    required: bool
    """False for an input that may be left out."""

    def __str__(self) -> str:
        if self.kind != "tensor":
            return f"{self.name}: {self.type}"
        sizes = ["..."] if self.shape is None else ["?" if size is None else str(size) for size in self.shape]
        return f"{self.name}: {self.dtype}[{', '.join(sizes)}]"


def _size(port: Handle, axis: int) -> int | str | None:
    size = _raw.omf_port_dim(port, axis)
    return size if size >= 0 else _raw.omf_port_dim_name(port, axis) or None


def declared_port(entry: Mapping[str, Any]) -> Port:
    """From an entry of `inspect`'s "inputs"."""
    outermost = entry["type"].replace("optional(", "", 1)[:3]
    kind = {"ten": "tensor", "seq": "sequence", "map": "map"}.get(outermost)
    shape = None if entry["shape"] is None else tuple(entry["shape"])
    return Port(entry["name"], entry["type"], kind, entry["dtype"], shape, entry["required"])


def read_port(port: Handle) -> Port:
    dtype, rank = _raw.omf_port_dtype(port), _raw.omf_port_rank(port)
    return Port(
        name=_raw.omf_port_name(port),
        type=_raw.omf_port_type(port),
        kind=_KINDS.get(_raw.omf_port_kind(port)),
        dtype=_raw.omf_dtype_name(dtype) if dtype else None,
        shape=tuple(_size(port, axis) for axis in range(rank)) if rank >= 0 else None,
        required=bool(_raw.omf_port_required(port)),
    )
