"""Splits a graph of ATen's operators into programs for Omnifer, and what is left to PyTorch between them.

A view is made where it is read: within a program from its base, and for PyTorch as a real view. So none is ever copied.
A size is worked out from the symbols in the same way.
"""

from __future__ import annotations

import functools
import operator
import warnings
from typing import Any, Iterator

import sympy
import torch
from torch.fx import GraphModule, Node, map_arg
from torch.utils._python_dispatch import _disable_current_modes

from ._freezing import FreezingProgram, Weights
from ._graph import Graph, UnsupportedFormError, Value
from ._layout import SYMBOLIC, Evaluator, Layout, expression_of
from ._lowering import LOWERINGS, check_repeatable, device_of, lower, precision_of, tensors_of
from ._program import Plan, Program, Settings
from ._randomness import DRAW_KEYS, draw_keys_at_once

aten = torch.ops.aten

# They compute nothing, and so neither end a program nor deserve a warning.
_BOOKKEEPING = {
    DRAW_KEYS,
    operator.getitem,
    aten._assert_scalar.default,
    aten.sym_constrain_range.default,
    aten.sym_constrain_range_for_size.default,
}


class FallbackWarning(UserWarning):
    """An operator runs in PyTorch, because Omnifer lacks it or this form of it. Each is named once."""


_warned: set[str] = set()


def _is_view(node: Node) -> bool:
    if node.target is operator.getitem:
        return _is_view(node.args[0])
    return getattr(node.target, "is_view", False) or node.target is aten._unsafe_view.default


def _is_number(node: Node) -> bool:
    """Whether it follows from the symbols, unlike the result of `item`."""
    is_arithmetic = not isinstance(node.target, torch._ops.OperatorBase) or node.target.name().startswith("aten::sym_")
    is_scalar = isinstance(node.meta.get("val"), (*SYMBOLIC, int, float))
    return node.op == "call_function" and node.target is not operator.getitem and is_arithmetic and is_scalar


class _Part:
    """The nodes that go into one program."""

    def __init__(self, device: torch.device, graph: Graph) -> None:
        self.device = device
        self.precision: str | None = None
        self.graph = graph
        self.values: dict[Node, Any] = {}
        self.computed: list[Node] = []
        self.inputs: dict[Node, tuple[Value, Layout]] = {}


class _Splitter:
    def __init__(self, module: GraphModule, settings: Settings, weights: Weights) -> None:
        self._module, self._settings, self._weights = module, settings, weights
        self._outer = torch.fx.Graph()
        self._in_pytorch: dict[Node, Node] = {}
        self._symbols: dict[sympy.Symbol, Node] = {}
        self._lazy: set[Node] = set()
        self._visited: set[Node] = set()
        self._part: _Part | None = None
        self.left: dict[str, str] = {}

    def split(self) -> GraphModule:
        for node in self._module.graph.nodes:
            if node.op == "call_function":
                self._visit(node)
            else:
                if node.op == "output":
                    self._finish_part()
                self._copy(node)
            self._visited.add(node)
        return GraphModule(self._module, self._outer)

    def _visit(self, node: Node) -> None:
        if node.target is aten._assert_tensor_metadata.default:  # Tracing has checked it.
            return
        if _is_number(node) and self._knows(expression_of(node.meta["val"])):
            self._lazy.add(node)
        elif node.target is operator.getitem and node.args[0] not in self._in_pytorch:
            if node.args[0] in self._lazy:
                self._lazy.add(node)
            elif self._part is not None:
                self._part.values[node] = self._part.values[node.args[0]][node.args[1]]
                self._part.computed.append(node)
        elif node.target in _BOOKKEEPING:
            self._copy(node)
        else:
            try:
                self._take(node)
            except UnsupportedFormError as error:
                if not _is_number(node) and not _is_view(node):
                    self.left.setdefault(str(node.target), str(error))
                self._finish_part()
                self._copy(node)

    def _knows(self, size: Any) -> bool:
        return not isinstance(size, sympy.Basic) or size.free_symbols <= self._symbols.keys()

    def _take(self, node: Node) -> None:
        if node.target not in LOWERINGS:
            raise UnsupportedFormError
        device, precision = device_of(node), precision_of(node)
        check_repeatable(node)
        for fake in tensors_of(node):
            if not Layout.of(fake).symbols() <= self._symbols.keys():
                raise UnsupportedFormError("sizes that depend on the data")
        if _is_view(node):
            # A trial, with stand-ins for its inputs. It may be a view of what another device has computed.
            graph = Graph()
            lower(graph, node, lambda x: self._number(x) if x in self._lazy and _is_number(x) else _stand_in(graph, x))
            self._lazy.add(node)
            return
        part = self._part
        if part is not None and (part.device != device or len({part.precision, precision} - {None}) > 1):
            self._finish_part()
        part = self._part = self._part or _Part(device, Graph(packs_weights=bool(self._weights.nodes)))
        part.values[node] = lower(part.graph, node, functools.partial(self._value, part))
        part.computed.append(node)
        part.precision = part.precision or precision

    def _number(self, node: Node) -> Any:
        expression = expression_of(node.meta["val"])
        if not self._knows(expression):
            raise UnsupportedFormError("sizes that depend on the data")
        return expression

    def _value(self, part: _Part, node: Node) -> Any:
        if node in part.values:
            return part.values[node]
        fake = node.meta["val"]
        if not isinstance(fake, (torch.Tensor, list, tuple)):
            return self._number(node)
        if node not in self._lazy:
            layout = Layout.of(fake)
            stored = part.graph.fresh(layout.dtype, layout.stored_shape)
            part.inputs[node] = (stored, layout)
            if any(isinstance(size, sympy.Basic) and not size.is_Symbol for size in layout.shape):
                stored = stored.reshape(layout.stored_shape)
            value = stored.permute([layout.order.index(axis) for axis in range(len(layout.order))])
        elif node.target is operator.getitem:
            value = self._value(part, node.args[0])[node.args[1]]
        else:
            value = lower(part.graph, node, functools.partial(self._value, part))
        part.values[node] = value
        return value

    def _is_read_later(self, node: Node) -> bool:
        for user in node.users:
            if user not in self._visited or (user in self._lazy and _is_view(user) and self._is_read_later(user)):
                return True
        return False

    def _finish_part(self) -> None:
        part, self._part = self._part, None
        if part is None:
            return
        nodes = [node for node in part.computed if isinstance(part.values[node], Value) and self._is_read_later(node)]
        if not nodes:
            return
        outputs = [(part.values[node], Layout.of(node.meta["val"])) for node in nodes]
        plan = Plan(part.graph, list(part.inputs.values()), outputs, part.device, part.precision)
        inputs = [node for node, (value, _) in part.inputs.items() if value.name in plan.read]
        frozen = self._weights.among(inputs)
        program = FreezingProgram(plan, self._settings, frozen) if frozen else Program(plan, self._settings)
        arguments = (tuple(self._symbols[symbol] for symbol in plan.symbols), [*map(self._real, inputs)])
        results = self._outer.call_function(_function(program), arguments)
        for index, node in enumerate(nodes):
            self._in_pytorch[node] = self._outer.call_function(operator.getitem, (results, index))

    def _real(self, node: Node) -> Any:
        if node not in self._in_pytorch:
            if _is_number(node):
                return self._evaluated(expression_of(node.meta["val"]))
            if node not in self._lazy:  # A gradient that was not asked for.
                return None
            self._copy(node)
        return self._in_pytorch[node]

    def _evaluated(self, size: Any) -> Any:
        if not isinstance(size, sympy.Basic) or size in self._symbols:
            return self._symbols.get(size, size) if isinstance(size, sympy.Basic) else size
        evaluate = Evaluator()
        symbols = {symbol.name: self._symbols[symbol] for symbol in size.free_symbols}
        return self._outer.call_function(_function(lambda values: evaluate(size, values)), (symbols,))

    def _copy(self, node: Node) -> None:
        if node.op == "get_attr":
            self._compile_subgraph(node)
        map_arg((node.args, node.kwargs), self._real)  # Its inputs come first.
        copy = self._in_pytorch[node] = self._outer.node_copy(node, self._real)
        for expression, function, arguments in _sizes_in(node.meta.get("val")):
            if isinstance(expression, sympy.Symbol) and expression not in self._symbols:
                self._symbols[expression] = (
                    function and self._outer.call_function(function, (copy, *arguments))
                ) or copy

    def _compile_subgraph(self, node: Node) -> None:
        """A branch or a loop's body runs in PyTorch, unless it has operators that only Omnifer can run."""
        body = getattr(self._module, node.target, None)
        if not isinstance(body, GraphModule):
            return
        graphs = [module.graph for module in body.modules() if isinstance(module, GraphModule)]
        if any(getattr(inner.target, "namespace", "") == "omnifer" for graph in graphs for inner in graph.nodes):
            draw_keys_at_once(body)
            setattr(self._module, node.target, split(body, self._settings, Weights()))


def _stand_in(graph: Graph, node: Node) -> Any:
    fake = node.meta["val"]
    if not isinstance(fake, torch.Tensor):
        return expression_of(fake)
    return graph.fresh(fake.dtype, [*map(expression_of, fake.shape)])


def _sizes_in(fake: Any) -> Iterator[tuple[Any, Any, tuple[int, ...]]]:
    """Each size of a value, with the function and the arguments that read it."""
    if isinstance(fake, SYMBOLIC):
        yield expression_of(fake), None, ()
    elif isinstance(fake, torch.Tensor) and fake.layout == torch.strided and not fake.is_nested:
        for axis in range(fake.dim()):
            yield expression_of(fake.shape[axis]), torch.Tensor.size, (axis,)
            yield expression_of(fake.stride(axis)), torch.Tensor.stride, (axis,)
        yield expression_of(fake.storage_offset()), torch.Tensor.storage_offset, ()


def _function(callee: Any) -> Any:
    """A node's target must have a name."""

    def omnifer(*arguments: Any) -> Any:
        return callee(*arguments)

    return omnifer


def split(module: GraphModule, settings: Settings, weights: Weights) -> GraphModule:
    """A module that does the same, with Omnifer running all that it can."""
    splitter = _Splitter(module, settings, weights)
    with _disable_current_modes():  # Constants are real tensors.
        result = splitter.split()
    if new := [name for name in splitter.left if name not in _warned]:
        listed = ", ".join(f"{name} with {splitter.left[name]}" if splitter.left[name] else name for name in new)
        warnings.warn(f"Omnifer lacks {listed}, so PyTorch runs that part of the model", FallbackWarning, stacklevel=1)
        _warned.update(new)
    return result
