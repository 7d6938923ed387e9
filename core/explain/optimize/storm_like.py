"""Changing a storm only in the ways that similar storms differ from one another.

As in ensemble data assimilation, the change is `wᵀE`, where the rows of E are the similar storms'
departures from their mean, divided by the square root of one less than their number. The length of
w is then the size of the change, in standard deviations of those storms.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy import ndimage
from scipy.special import expit
from torch import Tensor

from hookecho.core.explain.optimize.descent import Predictors, Step
from hookecho.core.explain.optimize.settings import Settings
from hookecho.core.explain.optimize.similar import Spread
from hookecho.core.model.engine import Engine
from hookecho.core.model.spec import Input

_WEIGHT = 1 / 6000
"""The penalty is this times `l2` times the squared length of w."""
_LONGEST_STEP = 1.0
_LENGTHS = np.linspace(-50, 50, 4001)
_NO_ROOM = 1e-6
_FAINTEST = 0.5
"""How far above "nothing there" the storm's own echo is, at least, in standard deviations."""
_NEAR = 2.0
_FAR = 6.0
"""The change is whole up to `_NEAR` cells from that echo, and has faded away by `_FAR`."""
_EDGE = 0.4
"""The standard deviations by which an echo is taken to go on falling, in each cell past its edge."""


def _localised(source: Input, start: Tensor) -> tuple[Tensor, Tensor]:
    """Return what one storm's change is added to, and the share of the change that each cell gets.

    The echo is the first field that has a floor, such as reflectivity. Clear air is put below that
    floor, so that an echo grows outward from its edge and no faint haze appears round it. Without
    such a field there is no echo to stay near.
    """
    for k, field in enumerate(source.fields):
        if field.record.floor is None:
            continue
        above = start[0, k].numpy() - (field.record.floor - field.mean) / field.deviation
        if above.max() < _FAINTEST:
            return start, torch.zeros(())
        base = start.clone()
        base[0, k] -= _EDGE * torch.from_numpy(ndimage.distance_transform_edt(above < 1e-4))
        distance = ndimage.distance_transform_edt(above < _FAINTEST)
        way_out = np.clip((distance - _NEAR) / (_FAR - _NEAR), 0, 1)
        return base, torch.from_numpy((1 + np.cos(np.pi * way_out)) / 2).float()
    return start, torch.ones(())


class _Blend:
    """One input of one storm, as its start plus a blend of other storms' departures.

    A blend alone would run on past any storm. So each value slows as it nears the most extreme one
    that those storms have at that point, and never gets there unless that is a physical bound.
    """

    def __init__(self, x: Predictors, spread: Spread, base: Tensor, share: Tensor) -> None:
        self.x = x
        self.departures = spread.departures
        self.base = base
        self.share = share if x.free is None else share * x.free
        self.room_above = (spread.greatest - base).clamp_min(_NO_ROOM)
        room_below = (base - spread.least).clamp_min(_NO_ROOM)
        self.room_below = torch.where(spread.least < x.low + 0.01, torch.inf, room_below)
        self.response = self.share
        """The derivative of each value with respect to the blend."""

    def move(self, weights: Tensor) -> None:
        blend = self.share * (weights @ self.departures).view(self.base.shape)
        room = torch.where(blend > 0, self.room_above, self.room_below)
        slowing = (1 + (blend / room).square()).rsqrt()
        wanted = self.base + slowing * blend
        self.response = self.share * slowing**3 * (wanted > self.x.low)
        self.x.now = torch.where(self.share > 0, wanted, self.x.start)
        self.x.project(bounds=True)

    def slope(self, gradient: Tensor) -> np.ndarray:
        """Return the gradient with respect to w, from the one with respect to the input."""
        return (self.departures @ (gradient * self.response).flatten()).numpy()


def _best_weights(
    weights: np.ndarray, logit: float, slope: np.ndarray, settings: Settings
) -> np.ndarray:
    """Return the w that would have the least loss, if the logit were linear in w.

    It lies along the slope, so its length is found by trying them all. That also finds the way out
    of a saturated forecast, where the loss itself has no gradient.
    """
    steepness = np.linalg.norm(slope)
    if not steepness:
        return weights
    logits = logit - slope @ weights + steepness * _LENGTHS
    loss = np.square(expit(logits) - settings.target) + _WEIGHT * settings.l2 * _LENGTHS**2
    # Among equal losses, as there are without a penalty, the shortest is taken.
    return _LENGTHS[np.argmin(loss + 1e-9 * _LENGTHS**2)] * slope / steepness


class StormLike:
    """The weights of one storm's change, and the descent on them."""

    def __init__(
        self, engine: Engine, source: Input, inputs: Sequence[Predictors], ensemble: list[Spread]
    ) -> None:
        self.engine = engine
        radar, *sounding = inputs
        self.blends = [_Blend(radar, ensemble[0], *_localised(source, radar.start))]
        self.blends += [_Blend(x, ensemble[1], x.start, torch.ones(())) for x in sounding]
        self.lengths: list[float] = []
        """The length of w at each step so far."""

    def descend(self, settings: Settings) -> Iterator[Step]:
        """Change the inputs in place, yielding the start and then the state after each step.

        Each step goes part of the way to `_best_weights`. That part shrinks, so that w settles.
        """
        weights = np.zeros(len(self.blends[0].departures))
        for number in range(settings.steps + 1):
            logits, gradients = self.engine.gradient([each.x.now for each in self.blends])
            logit = logits.numpy().astype(float)
            self.lengths.append(float(np.linalg.norm(weights)))
            penalty = _WEIGHT * settings.l2 * self.lengths[-1] ** 2
            loss = np.square(expit(logit) - settings.target) + penalty
            yield Step(number, expit(logit), loss, admissible=number > 0)
            if number == settings.steps:
                return

            slope = np.sum(list(map(_Blend.slope, self.blends, gradients)), axis=0, dtype=float)
            move = _best_weights(weights, logit[0], slope, settings) - weights
            move *= 0.5 - 0.4 * number / settings.steps
            weights = weights + move / max(np.linalg.norm(move) / _LONGEST_STEP, 1)
            for blend in self.blends:
                blend.move(torch.from_numpy(weights).float())
