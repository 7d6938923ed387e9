"""Two ways to run a network faster than plain autograd on the CPU does."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.fx import Node
from torch.fx.node import map_arg

from hookecho.core.model.engine import Autograd
from hookecho.core.model.fast.passes import PASSES
from hookecho.core.model.fast.trace import RECORDED_STORMS, Shapes, trace

_gpu_lock = threading.Lock()


class Traced(Autograd):
    """The engine of a module whose graph has been rewritten for the CPU.

    `widest` is the number of values that one storm has in the graph's largest tensor.
    """

    def __init__(self, module: nn.Module, shapes: Shapes) -> None:
        super().__init__(module)
        self.graph = trace(module, shapes)
        sizes = [math.prod(node.meta.get("shape", ())) for node in self.graph.nodes]
        self.widest = max(sizes) // RECORDED_STORMS
        for rewrite in PASSES:
            rewrite(self.graph)

        *nodes, self._output = self.graph.nodes
        self._inputs = nodes[: len(shapes)]
        last_users = {source: node for node in self.graph.nodes for source in node.all_input_nodes}
        self._steps: list[tuple[Any, list[Node]]] = [
            (node, [source for source in node.all_input_nodes if last_users[source] is node])
            for node in nodes[len(shapes) :]
        ]

    def _run(self, inputs: Sequence[Tensor]) -> Tensor:
        values: dict[Any, Any] = dict(zip(self._inputs, inputs, strict=True))
        for node, finished in self._steps:
            args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
            values[node] = node.target(*args, **kwargs)
            for source in finished:
                del values[source]
        return values[self._output.args[0]]


@contextmanager
def _in_float32() -> Iterator[None]:
    """Stop cuDNN from rounding to 10 bits. All threads share that setting, so they take turns."""
    with _gpu_lock, torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


class OnGpu(Autograd):
    """The engine of a module whose weights are on a GPU. Inputs and results are on the CPU."""

    def logit(self, inputs: Sequence[Tensor]) -> Tensor:
        with _in_float32():
            return super().logit(inputs)

    def gradient(self, inputs: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        with _in_float32():
            return super().gradient(inputs)
