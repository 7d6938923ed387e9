"""Fitting and describing the second paper's models, on arrays of standardised samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from scipy import linalg
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from torch.nn import functional

from hookecho.core.explain.method import Method
from hookecho.core.model.engine import Autograd, Engine
from hookecho.core.support.blocks import spans
from hookecho.core.support.errors import HookechoError
from hookecho.core.variants.networks import initialised

# The most samples that describe a network by each method. Saliency takes them all.
_COSTLY = {"integrated-gradients": 96, "smoothgrad": 96, "occlusion-patch": 48}
_OTHERS = 256
_FEWEST_DRAWN = 10


class Fitted(Protocol):
    """A trained model, which takes an array with one sample on each row."""

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The logit, or the forecast value, of each sample."""

    def importance(self, x: np.ndarray, methods: Sequence[str]) -> dict[str, np.ndarray]:
        """By each method, the global importance of each value of a sample."""


def mean_attribution(
    engine: Engine,
    inputs: Sequence[torch.Tensor],
    baselines: Sequence[torch.Tensor],
    method: str,
    block: int,
) -> np.ndarray:
    """The first input's absolute attribution, averaged over the samples or an even part of them."""
    most = len(inputs[0]) if method == "saliency" else _COSTLY.get(method, _OTHERS)
    inputs = [x[:: math.ceil(len(x) / most)] for x in inputs]
    settings = {"samples": 20} if method in ("integrated-gradients", "smoothgrad") else {}
    explain = Method.model_validate({"name": method, **settings})
    total = torch.zeros(inputs[0].shape[1:], dtype=torch.float64)
    for span in spans(len(inputs[0]), block):
        _, maps = explain(engine, [x[span] for x in inputs], baselines)
        total += maps[0].abs().sum(dim=0)
    return total.numpy() / len(inputs[0])


@dataclass
class Weights:
    """A linear or logistic model, which its absolute weights describe."""

    weights: np.ndarray
    bias: float

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Return the logit, or the forecast value, of each sample."""
        return x.reshape(len(x), -1) @ self.weights + self.bias

    def importance(self, x: np.ndarray, methods: Sequence[str]) -> dict[str, np.ndarray]:
        """Return the absolute weights in the shape of a sample, whatever the methods."""
        return {"weights": np.abs(self.weights).reshape(x.shape[1:])}


def fit_linear(x: np.ndarray, y: np.ndarray, ridge: float = 0.0) -> Weights:
    """Minimise the mean squared error, plus `ridge` times the sum of the squared weights."""
    fit = (Ridge(ridge * len(x)) if ridge else LinearRegression()).fit(x.astype(float), y)
    return Weights(fit.coef_, fit.intercept_)


def fit_logistic(x: np.ndarray, y: np.ndarray, c: float = 1.0) -> Weights:
    """Fit a logistic model with liblinear, under an L2 penalty of 1 / `c`.

    That penalty is the same in any orthonormal basis, and the best weights lie in the span of the
    samples. So with fewer samples than values, the same problem is solved in that span, where the
    samples are the rows of a triangular matrix.
    """
    flat = x.reshape(len(x), -1).astype(float)
    solver = LogisticRegression(C=c, solver="liblinear", random_state=0)
    if len(flat) >= flat.shape[1]:
        return Weights(solver.fit(flat, y).coef_[0], solver.intercept_[0])
    gram = flat @ flat.T
    gram[np.diag_indices_from(gram)] *= 1 + 1e-10  # Repeated samples would make it singular.
    lower = linalg.cholesky(gram, lower=True, overwrite_a=True, check_finite=False)
    mix = linalg.solve_triangular(lower, solver.fit(lower, y).coef_[0], lower=True, trans="T")
    return Weights(mix @ flat, solver.intercept_[0])


def _tensor(x: np.ndarray) -> torch.Tensor:
    tensor = torch.from_numpy(x)
    return tensor.contiguous(memory_format=torch.channels_last) if x.ndim == 4 else tensor


@dataclass
class Network:
    """A trained network, and the number of samples that go through it together."""

    engine: Autograd
    block: int

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Return the logit, or the forecast value, of each sample."""
        parts = [self.engine.logit([_tensor(x[span])]) for span in spans(len(x), self.block)]
        return torch.cat(parts).numpy()

    def importance(self, x: np.ndarray, methods: Sequence[str]) -> dict[str, np.ndarray]:
        """Return each method's absolute attribution, averaged over the samples."""
        samples = [_tensor(x)]
        mean = [torch.from_numpy(x.mean(axis=0))]
        return {m: mean_attribution(self.engine, samples, mean, m, self.block) for m in methods}


def fit_network(name: str, x: np.ndarray, y: np.ndarray, epochs: int, seed: int) -> Network:
    """Train by Adam, at a rate that falls from 0.001 along a cosine, on the GPU if there is one.

    A boolean target is learned by cross-entropy, and any other by squared error.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    block = 32 if x.ndim == 4 else 256
    loss = functional.binary_cross_entropy_with_logits if y.dtype == bool else functional.mse_loss
    network = initialised(name, x.shape[1:], seed)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    rng = np.random.default_rng(seed)
    batches = max(len(x) // block, 1)
    optimiser = torch.optim.Adam(network.parameters(), 0.001, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * batches)
    inputs = _tensor(x)
    targets = torch.from_numpy(y.astype(np.float32))
    with torch.backends.cudnn.flags(enabled=True, deterministic=True):
        for _ in range(epochs):
            for rows in torch.from_numpy(rng.permutation(len(x))).tensor_split(batches):
                optimiser.zero_grad()
                loss(network(inputs[rows].to(device)), targets[rows].to(device)).backward()
                optimiser.step()
                schedule.step()
    return Network(Autograd(network), block)


def part_of(rows: np.ndarray, share: float, seed: int) -> np.ndarray:
    """A random share of the rows, without replacement and in order."""
    if share < 1 and share * len(rows) < _FEWEST_DRAWN:
        raise HookechoError(
            f"{share:g} of {len(rows):,} training samples is too few; raise `share`"
        )
    return np.sort(np.random.default_rng(seed).permutation(rows)[: round(share * len(rows))])
