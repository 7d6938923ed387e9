"""Integrated gradients (Sundararajan et al. 2017) and SmoothGrad (Smilkov et al. 2017).

Both are weighted sums of the gradient at points near the input.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from hookecho.core.blocks import spans
from hookecho.core.model.engine import Engine
from hookecho.core.threads import in_threads

_AT_ONCE = 5


def _weighted_gradient(
    engine: Engine, points: Callable[[slice], list[Tensor]], weights: Tensor
) -> list[Tensor]:
    """For one sample. `points` makes the inputs that go with a slice of the weights."""

    def part(span: slice) -> list[Tensor]:
        _, gradients = engine.gradient(points(span))
        return [sum(map(torch.mul, gradient, weights[span])) for gradient in gradients]  # type: ignore[misc]

    parts = in_threads(part, list(spans(len(weights), _AT_ONCE)))
    totals = next(parts)
    for others in parts:
        torch._foreach_add_(totals, others)
    return totals


def _each_sample(
    inputs: Sequence[Tensor], explain: Callable[[list[Tensor]], list[Tensor]]
) -> list[Tensor]:
    maps = [explain(list(sample)) for sample in zip(*inputs, strict=True)]
    return [torch.stack(column) for column in zip(*maps, strict=True)]


def integrated_gradients(
    engine: Engine, inputs: Sequence[Tensor], baselines: Sequence[Tensor], steps: int
) -> list[Tensor]:
    """The change from the baseline times the mean gradient on the way, by Gauss-Legendre.

    The map adds up to the logit less the baseline's logit.
    """
    nodes, weights = torch.tensor(np.array(np.polynomial.legendre.leggauss(steps))).float()

    def explain(sample: list[Tensor]) -> list[Tensor]:
        changes = [x - base for x, base in zip(sample, baselines, strict=True)]

        def points(span: slice) -> list[Tensor]:
            along = (nodes[span] + 1) / 2
            return [
                torch.addcmul(base, along.view(-1, *[1] * change.ndim), change)
                for base, change in zip(baselines, changes, strict=True)
            ]

        return list(map(torch.mul, _weighted_gradient(engine, points, weights / 2), changes))

    return _each_sample(inputs, explain)


def smoothgrad(
    engine: Engine, inputs: Sequence[Tensor], samples: int, noise: float, seed: int
) -> list[Tensor]:
    """The mean gradient over noisy copies. Every storm meets the same noise."""

    def explain(sample: list[Tensor]) -> list[Tensor]:
        def points(span: slice) -> list[Tensor]:
            generator = torch.Generator().manual_seed(seed * 100_003 + span.start)
            return [
                torch.randn(span.stop - span.start, *x.shape, generator=generator)
                .mul_(noise)
                .add_(x)
                for x in sample
            ]

        return _weighted_gradient(engine, points, torch.full((samples,), 1 / samples))

    return _each_sample(inputs, explain)
