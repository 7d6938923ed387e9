"""Occlusion (Zeiler and Fergus 2014): how far the logit falls when a part is taken away."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from hookecho.core.model.engine import Engine
from hookecho.core.support.blocks import spans

Part = Literal["field", "height", "patch"]
_SOUNDING_LAYER = 4  # levels: a kilometre
_AT_ONCE = 8


def parts(shape: Sequence[int], by: Part, patch: int) -> Tensor:
    """The number of the part that each value of a (field, *axes) input belongs to.

    A patch is a column of `patch` by `patch` cells, through every field and height.
    """
    index = torch.meshgrid(*map(torch.arange, shape), indexing="ij")
    if by == "field" or len(shape) == 1:
        return index[0]
    if len(shape) == 2:
        return index[1] // _SOUNDING_LAYER
    if by == "height":
        return index[-3]
    return index[-2] // patch * -(-shape[-1] // patch) + index[-1] // patch


def occlusion(
    engine: Engine, inputs: Sequence[Tensor], baselines: Sequence[Tensor], by: Part, patch: int
) -> list[Tensor]:
    """Every value of a part gets the whole of that part's effect."""
    whole, maps = engine.logit(inputs), []
    for k, (x, baseline) in enumerate(zip(inputs, baselines, strict=True)):
        numbers = parts(x.shape[1:], by, patch)
        count = int(numbers.max()) + 1
        samples, hidden = torch.cartesian_prod(torch.arange(len(x)), torch.arange(count)).T
        falls = []
        for span in spans(len(samples), _AT_ONCE):
            trial = [each[samples[span]] for each in inputs]
            covered = numbers == hidden[span].view(-1, *[1] * numbers.ndim)
            trial[k] = torch.where(covered, baseline, trial[k])
            falls.append(whole[samples[span]] - engine.logit(trial))
        maps.append(torch.cat(falls).view(len(x), count)[:, numbers])
    return maps
