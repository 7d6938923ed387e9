"""Baselines in plain PyTorch. The tests hold the fast paths to these, too."""

from typing import Any

import numpy as np
import torch
import xarray as xr
from captum.attr import Saliency
from torch import Tensor

from hookecho import core
from hookecho.core.explain.optimize.descent import MOMENTUM, SOFT_SHARE
from hookecho.core.explain.optimize.settings import Settings


class Calibrated(torch.nn.Module):
    """A model's plain network, giving the calibrated logit."""

    def __init__(self, model: core.Model) -> None:
        super().__init__()
        self.network, self.output = model.network(), model.spec.output

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.output.slope * self.network(*inputs) + self.output.intercept


def z_scores(model: core.Model, storms: xr.Dataset) -> tuple[Tensor, ...]:
    """The network's inputs."""
    return tuple(
        torch.from_numpy(
            np.stack([(storms[f.name].values - f.mean) / f.deviation for f in source.fields], 1)
        )
        for source in model.spec.inputs
    )


def captum_saliency(network: Calibrated, inputs: tuple[Tensor, ...]) -> Any:
    return Saliency(network).attribute(tuple(x.requires_grad_() for x in inputs), abs=False)


def optimise(
    model: core.Model, starts: tuple[Tensor, ...], settings: Settings
) -> tuple[list[Tensor], Tensor]:
    """The optimiser as an autograd loop, with `physical` off. Gives the inputs and the losses."""
    network, ours = Calibrated(model), not settings.authors_descent
    bounds = [
        [
            torch.from_numpy(source.standardise(source.column(*end)))
            for end in (("minimum", -np.inf), ("maximum", np.inf))
        ]
        for source in model.spec.inputs
    ]
    inputs = [start.detach().clone().requires_grad_() for start in starts]
    velocities, losses = [torch.zeros_like(start) for start in starts], []
    for step in range(settings.steps + 1):
        logit = network(*inputs).double()
        penalty: Any = 0
        for x, start, (low, high) in zip(inputs, starts, bounds, strict=True):
            change, excess = x - start.detach(), x - x.clamp(low, high)
            penalty += settings.l2 * change.square().flatten(1).mean(1)
            penalty += settings.minmax * excess.square().flatten(2).mean(2).sum(1)
            for axis in range(2, x.ndim):
                squares = change.diff(dim=axis).square().flatten(1).sum(1)
                penalty += settings.roughness * squares / x[0].numel()
        error = torch.sigmoid(logit) - settings.target
        losses.append((error.square() + penalty).detach())
        if step == settings.steps:
            break
        objective = error.square()
        if ours:
            ends = torch.stack([error + settings.target, torch.full_like(error, settings.target)])
            steepest = torch.full_like(error, 0.5).clamp(ends.amin(0), ends.amax(0))
            objective = (2 * error * steepest * (1 - steepest)).detach() * logit
        gradients = torch.autograd.grad((objective + penalty).sum(), inputs)
        rate = settings.rate * (min(1, 4 * (1 - step / settings.steps)) if ours else 1)
        with torch.no_grad():
            for x, gradient, velocity, ends in zip(
                inputs, gradients, velocities, bounds, strict=True
            ):
                spread = gradient.square().mean(tuple(range(1, x.ndim)), keepdim=True).sqrt()
                x += velocity.mul_(MOMENTUM * ours).sub_(rate * gradient / spread)
                if ours and settings.minmax and step + 1 > SOFT_SHARE * settings.steps:
                    x.clamp_(*ends)
    return [x.detach() for x in inputs], torch.stack(losses, dim=1)
