"""Fitting and describing the second paper's models, on arrays of standardised samples."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from scipy import linalg
from sklearn.linear_model import LinearRegression, LogisticRegression
from torch.nn import functional

from hookecho.core.explain.method import Method
from hookecho.core.model.engine import Autograd, Engine
from hookecho.core.support.blocks import spans
from hookecho.core.variants.networks import NETWORKS

_SEEDING = threading.Lock()  # PyTorch has one generator for all of a worker's threads
_COSTLY = {"integrated-gradients": 96, "smoothgrad": 96, "occlusion-patch": 48}
_OTHERS = 256
"""Samples that describe a network by methods other than saliency."""


class Fitted(Protocol):
    def predict(self, x: np.ndarray) -> np.ndarray: ...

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
    inputs = [x[:: -(-len(x) // most)] for x in inputs]
    explain = Method.model_validate({"name": method, "samples": 20})
    total = torch.zeros(inputs[0].shape[1:], dtype=torch.float64)
    for span in spans(len(inputs[0]), block):
        total += explain(engine, [x[span] for x in inputs], baselines)[1][0].abs().sum(dim=0)
    return total.numpy() / len(inputs[0])


@dataclass
class Weights:
    """A linear or logistic model, which its absolute weights describe."""

    weights: np.ndarray
    bias: float

    def predict(self, x: np.ndarray) -> np.ndarray:
        return x.reshape(len(x), -1) @ self.weights + self.bias

    def importance(self, x: np.ndarray, methods: Sequence[str]) -> dict[str, np.ndarray]:
        return {"weights": np.abs(self.weights).reshape(x.shape[1:])}


def fit_linear(x: np.ndarray, y: np.ndarray) -> Weights:
    fit = LinearRegression().fit(x.astype(float), y)
    return Weights(fit.coef_, fit.intercept_)


def fit_logistic(x: np.ndarray, y: np.ndarray, c: float = 1.0) -> Weights:
    """liblinear, with an L2 penalty.

    That penalty is the same in any orthonormal basis, and the best weights lie in the span of the
    samples. So with fewer samples than values, the same problem is solved in that span, where the
    samples are the rows of a triangular matrix.
    """
    flat = x.reshape(len(x), -1).astype(float)
    solver = LogisticRegression(C=c, solver="liblinear", random_state=0)
    if len(flat) >= flat.shape[1]:
        return Weights(solver.fit(flat, y).coef_[0], solver.intercept_[0])
    gram = flat @ flat.T
    gram[np.diag_indices_from(gram)] *= 1 + 1e-10  # repeated samples would make it singular
    lower = linalg.cholesky(gram, lower=True, overwrite_a=True, check_finite=False)
    mix = linalg.solve_triangular(lower, solver.fit(lower, y).coef_[0], lower=True, trans="T")
    return Weights(mix @ flat, solver.intercept_[0])


def _tensor(x: np.ndarray) -> torch.Tensor:
    tensor = torch.from_numpy(x)
    return tensor.contiguous(memory_format=torch.channels_last) if x.ndim == 4 else tensor


@dataclass
class Network:
    engine: Autograd
    block: int

    def predict(self, x: np.ndarray) -> np.ndarray:
        parts = [self.engine.logit([_tensor(x[span])]) for span in spans(len(x), self.block)]
        return torch.cat(parts).numpy()

    def importance(self, x: np.ndarray, methods: Sequence[str]) -> dict[str, np.ndarray]:
        samples, mean = [_tensor(x)], [torch.from_numpy(x.mean(axis=0))]
        return {m: mean_attribution(self.engine, samples, mean, m, self.block) for m in methods}


def fit_network(name: str, x: np.ndarray, y: np.ndarray, epochs: int, seed: int) -> Network:
    """Adam from 0.001, falling along a cosine, on the GPU if there is one.

    A boolean target is learned by cross-entropy, and any other by squared error.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    block = 32 if x.ndim == 4 else 256
    loss = functional.binary_cross_entropy_with_logits if y.dtype == bool else functional.mse_loss
    with _SEEDING, torch.random.fork_rng([]):
        torch.manual_seed(seed)
        network = NETWORKS[name](x.shape[1:]).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    rng, batches = np.random.default_rng(seed), max(len(x) // block, 1)
    optimiser = torch.optim.Adam(network.parameters(), 0.001, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * batches)
    inputs, targets = _tensor(x), torch.from_numpy(y.astype(np.float32))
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
    return np.sort(np.random.default_rng(seed).permutation(rows)[: round(share * len(rows))])
