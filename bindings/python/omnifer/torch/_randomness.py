"""Random numbers as a pure function of a key that PyTorch's generator draws.

So they follow `torch.manual_seed`, and the backward graph computes a dropout mask again rather than keep it.
"""

from __future__ import annotations

from typing import Any, Sequence

import torch
from torch import Tensor
from torch._guards import detect_fake_mode
from torch.fx import GraphModule, Node
from torch.utils.checkpoint import CheckpointPolicy

from ._graph import DEVICES

aten = torch.ops.aten

_library = torch.library.Library("omnifer", "FRAGMENT")
# Two numbers of 32 bits. It stands in a graph only until `draw_keys_at_once`.
_library.define("key(Tensor like) -> Tensor")
# Float32 in [0, 1).
_library.define("uniform(Tensor key, SymInt[] size) -> Tensor")
torch.library.register_fake("omnifer::key", lambda like: like.new_empty(2, dtype=torch.int64), lib=_library)
torch.library.register_fake(
    "omnifer::uniform", lambda key, size: key.new_empty(size, dtype=torch.float32), lib=_library
)

KEY, UNIFORM = torch.ops.omnifer.key.default, torch.ops.omnifer.uniform.default


def _dropout(x: Tensor, p: float, train: bool | None) -> Any:
    if x.device.type not in DEVICES or not x.is_floating_point():
        return NotImplemented
    if train is False or p == 0:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    # The result lies in memory as x does, and so do the numbers.
    order = x.dim_order()
    numbers = UNIFORM(KEY(x), [x.shape[axis] for axis in order])
    kept = numbers >= p
    if list(order) != sorted(order):
        kept = kept.permute([order.index(axis) for axis in range(x.dim())])
    return aten.native_dropout_backward(x, kept, 1 / (1 - p) if p < 1 else 0.0), kept


def _bernoulli(x: Tensor, p: float | Tensor = 0.5, *, generator: Any = None) -> Any:
    if x.device.type not in DEVICES or generator is not None:
        return NotImplemented
    return aten.copy(x, UNIFORM(KEY(x), x.shape) < p)


DECOMPOSITIONS = {
    aten.native_dropout.default: _dropout,
    aten.bernoulli.p: _bernoulli,
    aten.bernoulli.default: lambda x, generator=None: _bernoulli(x, x, generator=generator),
}


def _draw(count: int, device: torch.device) -> Tensor:
    return torch.randint(1 << 32, (count, 2), device=device)


_library.define("draw_keys(int count, Device device) -> Tensor", tags=torch.Tag.nondeterministic_seeded)
_library.impl("draw_keys", _draw, "CompositeExplicitAutograd")
DRAW_KEYS = torch.ops.omnifer.draw_keys.default


def draw_keys_at_once(module: GraphModule) -> None:
    """One call of PyTorch's generator, before all else, gives every key of a device."""
    graph = module.graph
    keys: Sequence[Node] = graph.find_nodes(op="call_function", target=KEY)
    for device in dict.fromkeys(key.meta["val"].device for key in keys):
        own = [key for key in keys if key.meta["val"].device == device]
        with graph.inserting_before(next(node for node in graph.nodes if node.op != "placeholder")):
            table = graph.call_function(DRAW_KEYS, (len(own), device))
        with detect_fake_mode([own[0].meta["val"]]):
            table.meta["val"] = torch.empty(len(own), 2, dtype=torch.int64, device=device)
        for row, key in enumerate(own):
            key.target, key.args = aten.select.int, (table, 0, row)
    module.recompile()


def recompute_masks(joint: GraphModule) -> None:
    for numbers in joint.graph.find_nodes(op="call_function", target=UNIFORM):
        for node in (numbers, *(user for user in numbers.users if user.target is aten.ge.Scalar)):
            node.meta["recompute"] = CheckpointPolicy.MUST_RECOMPUTE
