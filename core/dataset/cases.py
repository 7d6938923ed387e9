"""The four sets of extreme cases of McGovern, Lagerquist and Gagne (2020)."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.dataset.schema import NONTORNADIC, TORNADIC, labels_of, track_numbers
from hookecho.core.support.errors import HookechoError


class CaseSet(NamedTuple):
    """The outcome that a set's storms had, and which end of the forecasts it takes."""

    title: str
    label: int
    highest: bool


CASE_SETS = {
    "best-hits": CaseSet("Best hits", TORNADIC, True),
    "worst-misses": CaseSet("Worst misses", TORNADIC, False),
    "worst-false-alarms": CaseSet("Worst false alarms", NONTORNADIC, True),
    "best-nulls": CaseSet("Best nulls", NONTORNADIC, False),
}


def first_of_each_track(storms: xr.Dataset, ranked: np.ndarray) -> np.ndarray:
    """Return the ranked rows in order, without any whose track has come already."""
    _, firsts = np.unique(track_numbers(storms)[ranked], return_index=True)
    return ranked[np.sort(firsts)]


def sample_rows(storms: xr.Dataset, most: int, seed: int = 0) -> np.ndarray:
    """Return up to `most` rows in rising order, drawn from as many tracks as possible.

    Up to half of them had the event, so that a rare event is well represented.
    """
    shuffled = np.random.default_rng(seed).permutation(storms.sizes["storm"])
    turn = pd.Series(shuffled).groupby(track_numbers(storms)[shuffled]).cumcount().to_numpy()
    ranked = shuffled[np.argsort(turn, kind="stable")]
    had_event = labels_of(storms)[ranked] == TORNADIC
    events = ranked[had_event][: max(most // 2, most - (~had_event).sum())]
    return np.sort(np.r_[events, ranked[~had_event][: most - len(events)]])


def case_set(
    storms: xr.Dataset, probability: xr.DataArray | np.ndarray, name: str, size: int = 100
) -> np.ndarray:
    """Find the storms of one outcome that have the highest or the lowest forecasts.

    Parameters
    ----------
    storms : xarray.Dataset
        Storms with a `label` and, if it is known, a `track`.
    probability : xarray.DataArray or numpy.ndarray
        The forecast for each storm, from 0 to 1. Storms whose forecast is NaN are left out.
    name : str
        "best-hits", "worst-misses", "worst-false-alarms" or "best-nulls".
    size : int
        The most storms to return.

    Returns
    -------
    numpy.ndarray
        Positions along `storm`, the most extreme first, with at most one scan of each track.

    Raises
    ------
    HookechoError
        If there is no such set, or the forecasts are not one for each storm.

    References
    ----------
    McGovern, Lagerquist and Gagne (2020), "Using machine learning and model interpretation and
    visualization techniques to gain physical insights in atmospheric science".

    Examples
    --------
    >>> storms = xr.Dataset({"label": ("storm", [1, 0, 1])})
    >>> case_set(storms, np.array([0.6, 0.7, 0.9]), "best-hits").tolist()
    [2, 0]
    """
    if name not in CASE_SETS:
        raise HookechoError(f"there is no case set {name!r}; choose from {', '.join(CASE_SETS)}")
    if size < 0:
        raise HookechoError(f"a case set can't have {size} storms; give a positive size")
    wanted = CASE_SETS[name]
    labels = labels_of(storms)
    forecast = np.atleast_1d(probability)
    if forecast.shape != labels.shape:
        raise HookechoError(
            f"there are {forecast.size} forecasts for {labels.size} storms; predict these storms"
        )
    members = np.flatnonzero((labels == wanted.label) & np.isfinite(forecast))
    key = -forecast[members] if wanted.highest else forecast[members]
    return first_of_each_track(storms, members[np.argsort(key, kind="stable")])[:size]
