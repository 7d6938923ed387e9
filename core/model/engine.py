"""What the methods of explanation need of a network."""

import copy
from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor, nn


class Engine(Protocol):
    """Gives one number for each sample, here called the logit. Threads may share an engine."""

    def logit(self, inputs: Sequence[Tensor]) -> Tensor:
        """Return one logit for each sample."""

    def gradient(self, inputs: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """Return the logits, and for each input the gradient of its own sample's logit."""

    def module(self) -> nn.Module:
        """Return a private copy as a plain module, which the caller may put hooks on."""


class Calibrated(nn.Module):
    """A network followed by an affine map."""

    def __init__(self, network: nn.Module, slope: float, intercept: float) -> None:
        super().__init__()
        self.network = network
        self.slope = slope
        self.intercept = intercept

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.slope * self.network(*inputs) + self.intercept


class Autograd:
    """The engine of any module, wherever its weights are. Results come back to the CPU."""

    def __init__(self, module: nn.Module) -> None:
        self._module = module.eval().requires_grad_(False)
        self._device = next(module.parameters(), torch.empty(0)).device
        self._idle: list[nn.Module] = []

    def _run(self, inputs: Sequence[Tensor]) -> Tensor:
        # A module may keep results on itself, so no two threads run the same one. Weights are shared.
        try:
            module = self._idle.pop()
        except IndexError:
            weights = {id(weight): weight for weight in self._module.parameters()}
            with torch.inference_mode(False):
                module = copy.deepcopy(self._module, weights)
        try:
            # It gets copies of the inputs, since it may work in place.
            return module(*(x.to(self._device, copy=True) for x in inputs))
        finally:
            self._idle.append(module)

    def module(self) -> nn.Module:
        return copy.deepcopy(self._module).cpu()

    @torch.no_grad()
    def logit(self, inputs: Sequence[Tensor]) -> Tensor:
        return self._run([x.detach() for x in inputs]).cpu()

    @torch.enable_grad()
    def gradient(self, inputs: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        leaves = [x.detach().requires_grad_() for x in inputs]
        logit = self._run(leaves)
        gradients = torch.autograd.grad(logit.sum(), leaves, materialize_grads=True)
        return logit.detach().cpu(), list(gradients)
