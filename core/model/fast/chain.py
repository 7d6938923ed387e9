"""Fused layers joined into one step of a graph, which spares autograd's bookkeeping between them."""

from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from hookecho.core.model.fast.arrays import as_array, as_tensor, rectify, through_rectifier


class Link(Protocol):
    """One step on channels-last arrays. It returns new arrays, and changes none that it is given."""

    def forward(self, x: np.ndarray) -> tuple[np.ndarray, Any]:
        """Return the output, and what `backward` needs."""

    def backward(self, gradient: np.ndarray, kept: Any, /) -> np.ndarray:
        """Return the gradient of the input."""


class Chain:
    """Links that follow one another. With none, it gives back its input."""

    def __init__(self, *links: Link) -> None:
        self.links = list(links)

    def __call__(self, x: Tensor) -> Tensor:
        if x.requires_grad:
            return _Differentiable.apply(x, self)
        values = as_array(x)
        for link in self.links:
            values, _ = link.forward(values)
        return as_tensor(values)

    def forward(self, x: np.ndarray) -> tuple[np.ndarray, list[Any]]:
        """Return the output, and what `backward` needs."""
        trail = []
        for link in self.links:
            x, kept = link.forward(x)
            trail.append(kept)
        return x, trail

    def backward(self, gradient: np.ndarray, trail: list[Any]) -> np.ndarray:
        """Return the gradient of the input. This uses up the trail."""
        for link in reversed(self.links):
            gradient = link.backward(gradient, trail.pop())
        return gradient


class Residual:
    """The sum of two chains from one input, through a leaky ReLU. Only `shortcut` may be empty."""

    def __init__(self, path: Chain, shortcut: Chain, leak: float) -> None:
        self.path = path
        self.shortcut = shortcut
        self.leak = leak

    def forward(self, x: np.ndarray) -> tuple[np.ndarray, Any]:
        """Return the output, and what `backward` needs."""
        first, path_trail = self.path.forward(x)
        second, shortcut_trail = self.shortcut.forward(x)
        total = torch.add(torch.from_numpy(first), torch.from_numpy(second)).numpy()
        return rectify(total, self.leak), (total, path_trail, shortcut_trail)

    def backward(self, gradient: np.ndarray, kept: Any) -> np.ndarray:
        """Return the gradient of the input."""
        total, path_trail, shortcut_trail = kept
        gradient = through_rectifier(gradient, total, self.leak)
        first = torch.from_numpy(self.path.backward(gradient, path_trail))
        second = torch.from_numpy(self.shortcut.backward(gradient, shortcut_trail))
        return first.add_(second).numpy()


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, chain: Chain) -> Tensor:
        context.chain = chain
        values, context.trail = chain.forward(as_array(x))
        return as_tensor(values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return as_tensor(context.chain.backward(as_array(gradient), context.trail)), None
