"""Inference with packed copies of the weights, for as long as PyTorch's own stay as they were.

A tensor's version counter misses a write through `.data`. So a weight's storage is marked as copy-on-write, with no
second owner: whatever asks to write to it clears the mark, and nothing is copied.
"""

from __future__ import annotations

import threading
from typing import Any, Iterable, Sequence

import torch
from torch._guards import TracingContext
from torch.fx import GraphModule, Node

from .._errors import OutOfMemoryError
from ._program import Plan, Program, Settings

_is_marked = torch._C._is_cow_tensor


def note_trained(inputs: Iterable[Any]) -> None:
    """Weights that are being trained would be packed anew for each evaluation, and held twice."""
    for tensor in inputs:
        if type(tensor) is torch.nn.Parameter and tensor.requires_grad:
            tensor.untyped_storage().omnifer_is_trained = True


class Weights:
    """The inputs of a graph that are a module's parameters and buffers, and that it only reads."""

    def __init__(self, nodes: Iterable[Node] = ()) -> None:
        self.nodes = set(nodes)

    @staticmethod
    def of(module: GraphModule) -> Weights:
        facts = TracingContext.get().fw_metadata
        inputs = module.graph.find_nodes(op="placeholder")
        if len(inputs) != len(facts.input_info):  # A subclass of Tensor has become several.
            return Weights()
        return Weights(
            inputs[index] for index in facts.static_input_indices if not facts.input_info[index].mutates_data
        )

    def among(self, inputs: Sequence[Node]) -> list[int]:
        def gains(node: Node) -> bool:
            is_table = all(user.target is torch.ops.aten.embedding.default for user in node.users)
            return not is_table and all(isinstance(size, int) and size > 0 for size in node.meta["val"].shape)

        return [index for index, node in enumerate(inputs) if node in self.nodes and gains(node)]


def _can_watch(tensor: torch.Tensor) -> bool:
    """A storage that cannot be resized shares its memory with NumPy, a file or another process. One with more owners
    than this tensor and its Python object may have gone out through DLPack."""
    storage = tensor.untyped_storage()
    is_lent = torch._C._storage_Use_Count(storage._cdata) > 2
    is_shared = is_lent or not storage.resizable() or (tensor.is_cpu and storage.is_shared())
    return not is_shared and not hasattr(storage, "omnifer_is_trained")


def _state(tensor: torch.Tensor) -> tuple[Any, ...]:
    """Equal to an earlier one only if the tensor has not been written since."""
    storage = tensor.untyped_storage()
    if not _is_marked(tensor) or not hasattr(storage, "omnifer_epoch"):
        storage.omnifer_epoch = object()
        try:
            torch._lazy_clone(tensor.detach())
        except RuntimeError:  # Its allocator does not allow the mark, so it is never taken for unchanged.
            return (object(),)
    return storage.omnifer_epoch, tensor.storage_offset(), tensor.stride()


class FreezingProgram:
    """A program that packs its weights, and borrows them while they keep changing."""

    def __init__(self, plan: Plan, settings: Settings, candidates: Sequence[int]) -> None:
        self._plan, self._settings, self._candidates = plan, settings, candidates
        self._watched: list[int] | None = None
        self._states: list[tuple[Any, ...]] = []
        self._frozen: Program | None = None
        self._borrowing: Program | None = None
        self._calm_runs = 0
        self._patience = 0  # So many calm runs come before packing. It grows, so packing takes a bounded share.
        self._choosing = threading.Lock()

    def __call__(self, symbols: tuple[Any, ...], inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        with self._choosing:
            program = self._choose(inputs)
        return program(symbols, inputs)

    def _choose(self, inputs: Sequence[torch.Tensor]) -> Program:
        if self._watched is None:
            self._watched = [index for index in self._candidates if _can_watch(inputs[index])]
            self._states = [_state(inputs[index]) for index in self._watched]
        states = [_state(inputs[index]) for index in self._watched]
        if states != self._states:
            self._watched = [index for index in self._watched if _can_watch(inputs[index])]
            self._states, self._calm_runs = [_state(inputs[index]) for index in self._watched], 0
            if self._frozen is not None or self._patience == 0:
                self._frozen, self._patience = None, max(16, 4 * self._patience)
        if self._frozen is None and self._watched and self._calm_runs >= self._patience:
            self._frozen = self._freeze(inputs, self._watched)
            if self._frozen is None:
                self._watched, self._states = [], []
        self._calm_runs += 1
        if self._frozen is not None:
            return self._frozen
        self._borrowing = self._borrowing or Program(self._plan, self._settings)
        return self._borrowing

    def _freeze(self, inputs: Sequence[torch.Tensor], indices: Sequence[int]) -> Program | None:
        """None if a second copy of the weights would crowd the GPU."""
        plan = self._plan
        weights = {plan.inputs[i][0].name: inputs[i].detach().permute(plan.inputs[i][1].order) for i in indices}
        size = sum(weight.nbytes for weight in weights.values())
        if plan.device.type == "cuda" and 4 * size > torch.cuda.mem_get_info(plan.device)[0]:
            return None
        try:
            return Program(plan, self._settings, weights)
        except OutOfMemoryError:
            return None
