"""Saliency (Simonyan et al. 2014): the gradient of the forecast with respect to the inputs."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hookecho.core.explain.methods.protocol import Explained
from hookecho.core.model.engine import Engine


def of_logit(engine: Engine, inputs: Sequence[Tensor]) -> Explained:
    """Return the gradient of the logit."""
    return engine.gradient(inputs)


def of_probability(engine: Engine, inputs: Sequence[Tensor]) -> Explained:
    """Return dp/dx in float64, since p(1 - p) vanishes in float32 for a confident forecast."""
    logit, maps = engine.gradient(inputs)
    slope = torch.sigmoid(logit.double()) * torch.sigmoid(-logit.double())
    return logit, [each * slope.view(-1, *[1] * (each.ndim - 1)) for each in maps]
