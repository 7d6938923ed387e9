"""Gradient descent on a network's inputs: equation 3 of McGovern, Lagerquist and Gagne (2020)."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from hookecho.core.explain.optimize.settings import Settings
from hookecho.core.model.engine import Engine
from hookecho.core.model.spec import Input

SOFT_SHARE = 0.5
"""For this share of the steps the bounds are only a penalty. After it they hold exactly."""
MOMENTUM = 0.8


def _dot(first: Tensor, second: Tensor) -> np.ndarray:
    """Return one inner product a storm."""
    return torch.linalg.vecdot(first.flatten(1), second.flatten(1)).numpy().astype(float)


def _by_storm(values: np.ndarray, like: Tensor) -> Tensor:
    return torch.from_numpy(values.astype(np.float32).reshape(-1, *[1] * (like.ndim - 1)))


class Predictors:
    """One input on its way from `start`, in z-scores. Points where `free` is 0 never move."""

    def __init__(
        self,
        source: Input,
        start: Tensor,
        free: Tensor | None = None,
        constrain: Callable[[np.ndarray], None] | None = None,
    ) -> None:
        self.start = start
        self.now = start.clone()
        self.free = free
        self.constrain = constrain
        self.flat = [k for k, field in enumerate(source.fields) if field.flat]
        self.velocity = torch.zeros_like(start)
        self.size = math.prod(source.shape)
        self.field_size = math.prod(source.shape[1:])
        self.low = torch.from_numpy(source.standardise(source.column("minimum", -np.inf)))
        self.high = torch.from_numpy(source.standardise(source.column("maximum", np.inf)))

    def _bounded(self) -> Tensor:
        return self.now.clamp_min(self.low).clamp_max_(self.high)

    def penalty(self, settings: Settings, in_bounds: bool) -> tuple[np.ndarray, Tensor]:
        """Return the penalties and their gradient. Each is quadratic, so the one gives the other."""
        change = self.now - self.start
        gradient = change * (2 * settings.l2 / self.size)
        weight = 2 * settings.roughness / self.size
        for axis in range(2, change.ndim) if weight else ():
            rise = change.diff(dim=axis)
            gradient.narrow(axis, 1, rise.shape[axis]).add_(rise, alpha=weight)
            gradient.narrow(axis, 0, rise.shape[axis]).sub_(rise, alpha=weight)
        value = _dot(change, gradient) / 2
        if settings.minmax and not in_bounds:
            excess = self.now - self._bounded()
            weight = settings.minmax / self.field_size
            value += weight * _dot(excess, excess)
            gradient.add_(excess, alpha=2 * weight)
        return value, gradient

    def step(self, gradient: Tensor, rate: float, momentum: float) -> None:
        """Push against the gradient, with a root mean square of `rate` for each storm."""
        for k in self.flat:  # A field without heights is repeated at each, and moves as one.
            gradient[:, k] = gradient[:, k].mean(dim=1, keepdim=True)
        if self.free is not None:
            gradient *= self.free
        spread = np.sqrt(_dot(gradient, gradient) / self.size)
        push = _by_storm(-rate / np.maximum(spread, 1e-20), gradient)
        self.now += self.velocity.mul_(momentum).addcmul_(gradient, push)

    def project(self, bounds: bool) -> None:
        """Move to the nearest values that meet the constraint and, if asked, the bounds."""
        if self.constrain:
            self.constrain(self.now.numpy())
        if bounds:
            self.now = self._bounded()


class Step(NamedTuple):
    """The state after `number` steps, with one value a storm."""

    number: int
    probability: np.ndarray
    loss: np.ndarray
    admissible: bool
    """Whether this state meets every constraint, and so may be the answer."""


def _pull(logit: np.ndarray, settings: Settings) -> np.ndarray:
    """Return the slope of (p - target)² with respect to the logit.

    The sigmoid's own slope, p(1 - p), vanishes at a confident forecast. In its place stands its
    greatest value between p and the target, which is the same thing once p is closing on 0 or 1.
    """
    probability = expit(logit)
    steepest = probability
    if not settings.authors_descent:
        low = np.minimum(probability, settings.target)
        high = np.maximum(probability, settings.target)
        steepest = np.clip(0.5, low, high)
    return 2 * (probability - settings.target) * steepest * (1 - steepest)


def _stride(number: int, settings: Settings) -> tuple[float, float]:
    """Return the rate and the momentum of a step.

    Momentum carries a far-off forecast to its target in the authors' number of steps. The rate
    falls away over the last quarter, so that the descent settles and doesn't circle.
    """
    if settings.authors_descent:
        return settings.rate, 0.0
    return settings.rate * min(1.0, 4 * (1 - number / settings.steps)), MOMENTUM


def descend(engine: Engine, inputs: Sequence[Predictors], settings: Settings) -> Iterator[Step]:
    """Change `inputs` in place, yielding the start and then the state after each step."""
    exact = settings.has_exact_bounds
    unconstrained = all(x.constrain is None for x in inputs) and not exact
    in_bounds = False
    for number in range(settings.steps + 1):
        logits, gradients = engine.gradient([x.now for x in inputs])
        logit = logits.numpy().astype(float)
        penalties = [x.penalty(settings, in_bounds) for x in inputs]
        loss = np.square(expit(logit) - settings.target) + sum(value for value, _ in penalties)
        admissible = unconstrained or (number > 0 and in_bounds == exact)
        yield Step(number, expit(logit), loss, admissible)
        if number == settings.steps:
            return

        pull = _pull(logit, settings)
        in_bounds = exact and number + 1 > SOFT_SHARE * settings.steps
        rate, momentum = _stride(number, settings)
        for x, (_, total), gradient in zip(inputs, penalties, gradients, strict=True):
            x.step(total.addcmul_(gradient, _by_storm(pull, gradient)), rate, momentum)
            x.project(in_bounds)
