"""Integrated gradients (Sundararajan et al. 2017) and SmoothGrad (Smilkov et al. 2017).

Both are weighted sums of the gradient at points near the input.
"""

from collections.abc import Callable, Sequence
from functools import cache, reduce

import numpy as np
import torch
from scipy.special import roots_sh_legendre
from torch import Tensor

from hookecho.core.explain.methods.protocol import Explained
from hookecho.core.model.engine import Engine
from hookecho.core.support.blocks import spans
from hookecho.core.support.threads import in_threads

_AT_ONCE = 5


def _weighted_gradient(
    engine: Engine, points: Callable[[slice], list[Tensor]], weights: np.ndarray
) -> list[np.ndarray]:
    """Return the sum for one storm. `points` makes the inputs that go with a slice of the weights.

    Sums are NumPy's: after one of PyTorch's, its idle threads spin, and take a core from ours.
    """

    def part(span: slice) -> list[np.ndarray]:
        _, gradients = engine.gradient(points(span))
        return [np.einsum("i,i...", weights[span], each.numpy()) for each in gradients]

    parts = in_threads(part, list(spans(len(weights), _AT_ONCE)))
    return reduce(lambda totals, others: list(map(np.add, totals, others)), parts)


def _each_sample(
    inputs: Sequence[Tensor], explain: Callable[[list[Tensor]], list[np.ndarray]]
) -> list[Tensor]:
    maps = [explain(list(sample)) for sample in zip(*inputs, strict=True)]
    return [torch.from_numpy(np.stack(column)) for column in zip(*maps, strict=True)]


@cache
def _quadrature(steps: int) -> np.ndarray:
    """Return the Gauss-Legendre nodes and weights, from 0 to 1."""
    return np.array(roots_sh_legendre(steps), np.float32)


def integrated_gradients(
    engine: Engine, inputs: Sequence[Tensor], baseline: Sequence[Tensor], samples: int
) -> Explained:
    """Return the change from the baseline times the mean gradient on the way, by Gauss-Legendre.

    The map adds up to the logit less the baseline's logit.
    """
    nodes, weights = _quadrature(samples)

    def explain(sample: list[Tensor]) -> list[np.ndarray]:
        ends = list(zip(baseline, sample, strict=True))

        def points(span: slice) -> list[Tensor]:
            along = torch.from_numpy(nodes[span])
            return [torch.lerp(base, x, along.view(-1, *[1] * x.ndim)) for base, x in ends]

        means = _weighted_gradient(engine, points, weights)
        return [
            mean * (x.numpy() - base.numpy()) for mean, (base, x) in zip(means, ends, strict=True)
        ]

    return engine.logit(inputs), _each_sample(inputs, explain)


def smoothgrad(
    engine: Engine, inputs: Sequence[Tensor], samples: int, noise: float, seed: int
) -> Explained:
    """Return the mean gradient over noisy copies. Every storm meets the same noise."""

    def explain(sample: list[Tensor]) -> list[np.ndarray]:
        def points(span: slice) -> list[Tensor]:
            generator = torch.Generator().manual_seed(seed * 100_003 + span.start)
            return [
                torch.randn(span.stop - span.start, *x.shape, generator=generator)
                .mul_(noise)
                .add_(x)
                for x in sample
            ]

        return _weighted_gradient(engine, points, np.full(samples, 1 / samples, np.float32))

    return engine.logit(inputs), _each_sample(inputs, explain)
