"""ATen's operators as ONNX nodes, a family a file."""

from __future__ import annotations

from typing import Any, Callable, Iterator

import torch
from torch.fx import Node, map_arg

from .._graph import CODES, DEVICES, HALVES, Graph, UnsupportedFormError
from .._layout import expression_of
from . import attention, elementwise, indexing, normalization, products, random, reductions, views, windows
from .site import Lowering, Site

aten = torch.ops.aten

_FAMILIES = (attention, elementwise, indexing, normalization, products, random, reductions, views, windows)
LOWERINGS: dict[Any, Lowering] = {key: value for family in _FAMILIES for key, value in family.lowers.table.items()}

_PRODUCTS = {*products.lowers.table, *attention.lowers.table}
_CONVOLUTIONS = {aten.convolution.default, aten.convolution_backward.default}
_SCATTERS = {
    aten._unsafe_index_put.default,
    aten.embedding_dense_backward.default,
    aten.index_add.default,
    aten.index_put.default,
    aten.max_pool2d_with_indices_backward.default,
    aten.max_pool3d_with_indices_backward.default,
    aten.scatter.src,
    aten.scatter_add.default,
}
UNORDERED_DEVICES = ("cuda",)


def _results(node: Node) -> list[Any]:
    fake = node.meta.get("val")
    return list(fake) if isinstance(fake, (list, tuple)) else [fake]


def tensors_of(node: Node) -> Iterator[torch.Tensor]:
    """What tracing has recorded of its results, and then of its inputs."""
    fakes = (*_results(node), *(source.meta.get("val") for source in node.all_input_nodes))
    return (fake for fake in fakes if isinstance(fake, torch.Tensor))


def device_of(node: Node) -> torch.device:
    """Where it runs. It refuses tensors of a kind that Omnifer does not take."""
    fakes = list(tensors_of(node))
    if not fakes or any(one.meta.get("val") is None for one in (node, *node.all_input_nodes)):
        raise UnsupportedFormError("values that were not traced")
    for fake in fakes:
        if fake.dtype not in CODES or fake.dtype == torch.uint32:
            raise UnsupportedFormError(str(fake.dtype))
        if fake.layout != torch.strided or fake.is_nested or fake.is_neg() or fake._is_zerotensor():
            raise UnsupportedFormError("tensors that are not plain arrays")
        if fake.device.type not in DEVICES or (fake.is_cuda and torch.version.hip):
            raise UnsupportedFormError(f"tensors on {fake.device.type}")
        if fake.dim() > 12:  # The engine takes 16, and some lowerings add axes.
            raise UnsupportedFormError(f"{fake.dim()} axes")
        # The engine reads the host's memory in its turn, and a GPU's only from a session there.
        if fake.device != fakes[0].device and not fake.is_cpu:
            raise UnsupportedFormError("tensors on two devices")
    return fakes[0].device


def check_repeatable(node: Node) -> None:
    """A GPU adds up a scatter's updates in no fixed order, which `torch.use_deterministic_algorithms` forbids."""
    is_unordered = node.target in _SCATTERS and device_of(node).type in UNORDERED_DEVICES
    if is_unordered and torch.are_deterministic_algorithms_enabled():
        raise UnsupportedFormError("deterministic algorithms")


def precision_of(node: Node) -> str | None:
    """The session's precision that follows PyTorch's switches for TF32, or None if any will do."""
    fake = next(tensors_of(node))
    if not fake.is_cuda or (node.target not in _PRODUCTS and node.target not in _CONVOLUTIONS):
        return None
    if fake.dtype in HALVES:
        return "model"
    switches = torch.backends.cudnn.conv if node.target in _CONVOLUTIONS else torch.backends.cuda.matmul
    if fake.dtype != torch.float32 or switches.fp32_precision == "tf32":
        return "model" if fake.dtype == torch.float32 else None
    # The engine never takes TF32 for so short a sum, as that of a rotary embedding's angles.
    depth = expression_of(node.args[0].meta["val"].shape[-1]) if node.target is aten.bmm.default else None
    return None if isinstance(depth, int) and depth < 16 else "strict"


def lower(graph: Graph, node: Node, value_of: Callable[[Node], Any]) -> Any:
    """The node's result, or a list of them. A lowering gets all of the schema's arguments by position."""
    given, named = map_arg((node.args, node.kwargs), value_of)
    rest = node.target._schema.arguments[len(given) :]
    arguments = (*given, *(named.get(argument.name, argument.default_value) for argument in rest))
    fakes = _results(node)
    graph.origin = node.name
    lowered = LOWERINGS[node.target](Site(graph, node, fakes), *arguments)
    is_several = isinstance(node.meta["val"], (list, tuple))
    values = [
        None if fake is None or value is None else value.to(fake.dtype).shaped([*map(expression_of, fake.shape)])
        for value, fake in zip(lowered if is_several else [lowered], fakes)
    ]
    return values if is_several else values[0]
