"""Occlusion (Zeiler and Fergus 2014): how far the logit falls when a part is taken away."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from hookecho.core.explain.methods.protocol import Explained
from hookecho.core.model.engine import Engine
from hookecho.core.support.blocks import spans

Part = Literal["field", "height", "patch"]
SOUNDING_LAYER = 4
"""The levels of a sounding that are taken away together. They usually make a kilometre."""
_AT_ONCE = 8


def parts(shape: Sequence[int], by: Part, patch: int) -> Tensor:
    """Return the number of the part that each value of a (field, *axes) input belongs to.

    A patch is a column of `patch` by `patch` cells, through every field and height.
    """
    index = torch.meshgrid(*map(torch.arange, shape), indexing="ij")
    if by == "field" or len(shape) == 1:
        return index[0]
    if len(shape) == 2:
        return index[1] // SOUNDING_LAYER
    if by == "height":
        return index[-3]
    patches_in_a_row = math.ceil(shape[-1] / patch)
    return index[-2] // patch * patches_in_a_row + index[-1] // patch


def occlusion(
    engine: Engine, inputs: Sequence[Tensor], baseline: Sequence[Tensor], by: Part, patch: int = 1
) -> Explained:
    """Give every value of a part the whole of the fall when that part becomes the baseline."""
    whole = engine.logit(inputs)
    maps = []
    for k, (x, nothing) in enumerate(zip(inputs, baseline, strict=True)):
        numbers = parts(x.shape[1:], by, patch)
        count = int(numbers.max()) + 1
        storms, hidden = torch.cartesian_prod(torch.arange(len(x)), torch.arange(count)).T
        falls = []
        for span in spans(len(storms), _AT_ONCE):
            trial = [each[storms[span]] for each in inputs]
            covered = numbers == hidden[span].view(-1, *[1] * numbers.ndim)
            trial[k] = torch.where(covered, nothing, trial[k])
            falls.append(whole[storms[span]] - engine.logit(trial))
        maps.append(torch.cat(falls).view(len(x), count)[:, numbers])
    return whole, maps


by_field = partial(occlusion, by="field")
by_height = partial(occlusion, by="height")
by_patch = partial(occlusion, by="patch")
