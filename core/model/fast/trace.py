"""Recording the calls that a network makes to PyTorch, as a graph.

The network is simply run, so its Python code may be anything, and Keras is no special case. Work on
weights and other constants is done as it comes, and only its result enters the graph. Unlike the
tracers of `torch.fx` and `torch.export`, this one changes nothing that another thread can see.

The graph never works in place and never depends on a layout in memory, so passes may rewrite it.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.fx import Graph, Node
from torch.fx.node import map_aggregate
from torch.overrides import TorchFunctionMode

Shapes = tuple[tuple[int, ...], ...]
"""The shape of one storm in each of a network's inputs."""

RECORDED_STORMS = 2
_MORE = 3
"""A second recording has this many storms. What differs between the two follows the batch."""
_ABOUT_SHAPE = {"get", "size", "dim", "ndimension", "len", "numel", "stride", "hash", "type"}
"""The calls that may give Python something other than a tensor, as they read no values."""
_COPIES = {"clone", "contiguous"}


class UntraceableError(Exception):
    """The network does something that a graph can't hold."""


def name_of(function: Any) -> str:
    """Return a function's name, which is the same for `torch.relu`, `Tensor.relu_` and `F.relu`."""
    return getattr(function, "__name__", "").strip("_")


def _leaves(arguments: Any) -> list[Any]:
    found: list[Any] = []
    map_aggregate(arguments, found.append)
    return found


def _on_a_copy(function: Callable[..., Any], x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    copy = x.clone()
    function(copy, *args, **kwargs)
    return copy


def _out_of_place(function: Callable[..., Any], kwargs: dict[str, Any]) -> Callable[..., Any]:
    """Return the form of an in-place function that leaves its argument as it is."""
    if kwargs.pop("inplace", False):
        return function
    if name_of(function) in ("add", "sub", "subtract", "mul", "div", "relu"):
        return getattr(Tensor, name_of(function))
    return partial(_on_a_copy, function)


class _Recorder(TorchFunctionMode):
    """Adds a node to `graph` for each call that depends on the inputs."""

    def __init__(self, inputs: Sequence[Tensor]) -> None:
        super().__init__()
        self.graph = Graph()
        # Each tensor is kept alive here, so that no other takes its id.
        self._known: dict[int, tuple[Tensor, int, Node]] = {}
        for k, x in enumerate(inputs):
            self._bind(x, self.graph.placeholder(f"input_{k}"))

    def _bind(self, result: Any, node: Node) -> None:
        if isinstance(result, Tensor):
            self._known[id(result)] = (result, result._version, node)
            node.meta["shape"] = tuple(result.shape)
            node.meta["dtype"] = result.dtype
            return
        for k, part in enumerate(result):
            self._bind(part, self.graph.call_function(operator.getitem, (node, k)))

    def argument(self, value: Any) -> Any:
        """Return the node that stands for a value, or a copy of the value if it is a constant."""
        if not isinstance(value, Tensor):
            return value
        if id(value) not in self._known:
            return value.detach().clone()
        _, version, node = self._known[id(value)]
        if value._version != version:
            raise UntraceableError("it changes a tensor through a view of it")
        return node

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        tensors = [leaf for leaf in _leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        if not any(id(tensor) in self._known for tensor in tensors):
            return func(*args, **kwargs)
        if kwargs.get("out") is not None:
            raise UntraceableError("it passes `out`")
        operands: Any = map_aggregate(args, self.argument)
        options = {key: map_aggregate(value, self.argument) for key, value in kwargs.items()}
        first = tensors[0]
        version = first._version
        result = func(*args, **kwargs)

        name = name_of(func)
        if first._version != version:
            self._add(first, _out_of_place(func, options), operands, options)
        elif not any(isinstance(leaf, Tensor) for leaf in _leaves(result)):
            if name not in _ABOUT_SHAPE and not name.startswith(("is_floating", "is_co")):
                raise UntraceableError(f"its Python code reads a tensor's values, with `{name}`")
        elif name in _COPIES:
            self._bind(result, self.argument(first))
        elif name == "view" and result.dtype == first.dtype:
            self._add(result, Tensor.reshape, operands, options)
        elif name == "squeeze" and len(args) == 1 and not kwargs:
            # Left as it is, this would take away the axis of a single storm.
            axes = tuple(axis for axis, size in enumerate(first.shape) if size == 1)
            self._add(result, Tensor.squeeze, (*operands, axes), {})
        elif result is not first:
            self._add(result, func, operands, options)
        return result

    def _add(self, result: Any, function: Any, args: Any, kwargs: dict[str, Any]) -> None:
        self._bind(result, self.graph.create_node("call_function", function, args, kwargs, "call"))


def noise(shapes: Shapes, storms: int) -> list[Tensor]:
    """Return made-up z-scores for inputs of these shapes. They are the same each time."""
    generator = torch.Generator().manual_seed(storms)
    return [torch.randn(storms, *shape, generator=generator) for shape in shapes]


def drop_unused(graph: Graph) -> None:
    """Remove every step that the output doesn't depend on."""
    for node in reversed(graph.nodes):
        if node.op == "call_function" and not node.users:
            graph.erase_node(node)


@torch.no_grad()
def _record(module: nn.Module, inputs: Sequence[Tensor]) -> Graph:
    with _Recorder(inputs) as recorder:
        output = module(*inputs)
    result = recorder.argument(output)
    if not isinstance(result, Node):
        raise UntraceableError("its work is hidden from Python, as in TorchScript")
    recorder.graph.output(result)
    drop_unused(recorder.graph)
    return recorder.graph


def _repeated(row: Tensor, axis: int, storms: int) -> Tensor:
    return row.expand(*row.shape[:axis], storms, *row.shape[axis + 1 :])


def _for_any_batch(count: Node, few: Any, more: Any) -> Any:
    """Return an argument that suits `count` storms, given what it was in the two recordings."""
    if isinstance(few, Node):
        return few
    if isinstance(few, Tensor) and few.shape != more.shape:
        axis = list(map(operator.eq, few.shape, more.shape)).index(False)
        row = few.narrow(axis, 0, 1)
        if more.allclose(_repeated(row, axis, _MORE), rtol=0, atol=0, equal_nan=True):
            return count.graph.call_function(_repeated, (row, axis, count))
    elif isinstance(few, Tensor):
        if few.allclose(more, rtol=0, atol=0, equal_nan=True):
            return few
    elif few is more or repr(few) == repr(more):
        return few
    elif isinstance(few, int) and few * _MORE == more * RECORDED_STORMS:
        return count.graph.call_function(operator.mul, (count, few // RECORDED_STORMS))
    raise UntraceableError(
        "it uses a value that is random, or that depends on the size of the batch"
    )


def trace(module: nn.Module, shapes: Shapes) -> Graph:
    """Return the graph of a module, for any number of storms.

    Each node that gives a tensor has its `shape`, for `RECORDED_STORMS`, and its `dtype` in `meta`.
    """
    graph = _record(module, noise(shapes, RECORDED_STORMS))
    other = _record(module, noise(shapes, _MORE))
    nodes = list(graph.nodes)
    if [name_of(node.target) for node in nodes] != [name_of(node.target) for node in other.nodes]:
        raise UntraceableError("its steps depend on the size of the batch")
    with graph.inserting_before(nodes[len(shapes)]):
        count = graph.call_function(len, (nodes[0],))
    for node, twin in zip(nodes, other.nodes, strict=True):
        theirs = iter(_leaves((twin.args, twin.kwargs)))
        with graph.inserting_before(node):
            node.args, node.kwargs = map_aggregate(
                (node.args, node.kwargs),
                lambda few, theirs=theirs: _for_any_batch(count, few, next(theirs)),  # type: ignore[misc]
            )
    return graph
