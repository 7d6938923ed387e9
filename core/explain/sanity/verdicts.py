"""The outcome of a sanity check, and a sentence that claims no more than the check shows."""

import math
from typing import Literal, NamedTuple

import numpy as np
import xarray as xr
from scipy.stats import false_discovery_control

FEWEST_STORMS = 5
"""With fewer, a mean map describes those storms and not the network."""
MARGIN = 2.0
"""How many times as far out as the furthest copy a model must lie. Storms that were chosen by a
network's own forecasts set it slightly apart even if it is untrained."""
LEAST_SHARE = 0.01
"""The share of points that must differ significantly."""
MEMORISED = 0.95
"""The least training accuracy of a network that has memorised its shuffled labels."""


class Verdict(NamedTuple):
    """An outcome, and the sentence that goes with it."""

    outcome: Literal["passed", "failed", "inconclusive"]
    sentence: str


def inconclusive(reason: str) -> Verdict:
    """Return the verdict of a check that could not tell, for this reason."""
    return Verdict("inconclusive", f"Inconclusive: {reason}.")


def too_few_storms(count: int) -> Verdict:
    """Return the verdict on a set that is too small."""
    storms = "1 storm is" if count == 1 else f"{count} storms are"
    return inconclusive(f"{storms} too few for this check to tell; use 20 or more")


def is_blank(maps: np.ndarray, axis: int | tuple[int, ...] = ()) -> bool:
    """Return whether most maps of (storm, field, *axes) are NaN, or constant along `axis`.

    The default is every axis but the first.
    """
    varies = np.ptp(maps, axis=axis or tuple(range(1, maps.ndim))) > 0
    return bool(varies.reshape(len(maps), -1).any(axis=1).mean() < 0.5)


def against_copies(distance: np.ndarray, blank: np.ndarray, storms: int) -> Verdict:
    """Judge the "untrained" check. The model comes first in `distance` and in `blank`."""
    copies = f"{len(distance) - 1} untrained copies of its network"
    further = int((distance[1:] >= distance[0]).sum())
    if storms < FEWEST_STORMS:
        return too_few_storms(storms)
    if blank[0]:
        return inconclusive("the model's map is blank; choose another method or other storms")
    if blank[1:].mean() > 0.5:
        return inconclusive(f"most of the {copies} have blank maps; choose another method")
    if further:
        return Verdict(
            "failed",
            f"Failed: the model's map doesn't stand out from those of {copies}, {further} of which "
            "are as unusual or more. It gives no evidence of what was learned.",
        )
    if distance[0] < MARGIN * distance[1:].max():
        return inconclusive(
            f"the model's map stands out only narrowly from those of {copies}, as it can by chance "
            "or when its own forecasts chose the storms"
        )
    return Verdict(
        "passed",
        f"Passed: the model's map stands out from those of all {copies}, which an untrained "
        f"network would do at most 1 time in {len(distance)}. So the map as a whole depends on "
        "what was learned. That doesn't show that any one feature of it does, or that it is right.",
    )


def against_dummy(test: xr.Dataset, storms: int, dummy: str) -> Verdict:
    """Judge a Monte Carlo test of the maps of `storms` against the map of `dummy`.

    Under either preset, the outcome rests on p-values that allow for the many points tested.
    """
    iterations = test.attrs["iterations"]
    level = test.attrs["level"]
    p_value = test["p_value"].values[np.isfinite(test["p_value"].values)]
    found = f"at {test.attrs['share_significant']:.0%} of points"
    found += f" the map differs significantly from that of {dummy}."
    arrangements = 2**storms
    if test.attrs["preset"] == "as-published":
        arrangements = math.comb(2 * storms, storms)
        p_value = np.minimum((p_value * iterations + 2) / (iterations + 1), 1)
        found += f" About {level:.0%} would by chance."

    # No p-value can be much under this, however different the maps are.
    floor = 2 / arrangements + 2 / (iterations + 1)
    if floor < level and (false_discovery_control(p_value) < level).mean() > LEAST_SHARE:
        return Verdict("passed", f"Passed: {found} An untrained network can pass this check too.")
    if floor < level and (p_value < 1.5 * floor).mean() <= LEAST_SHARE:
        return Verdict("failed", f"Failed: {found} This check can't tell the two maps apart.")
    if arrangements <= iterations or 2 / arrangements >= level:
        return too_few_storms(storms)
    return inconclusive(
        f"{iterations:,} shuffles are too few to reach significance; use {max(10_000, 10 * iterations):,}"
    )
