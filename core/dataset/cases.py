"""The paper's four sets of extreme cases."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from hookecho.core.dataset.schema import NONTORNADIC, TORNADIC, track_numbers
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
    """Rows in order, without any whose track has come already."""
    return ranked[np.sort(np.unique(track_numbers(storms)[ranked], return_index=True)[1])]


def case_set(
    storms: xr.Dataset, probability: xr.DataArray | np.ndarray, name: str, size: int = 100
) -> np.ndarray:
    """Positions in the store of a case set, the most extreme first and one scan a track."""
    if name not in CASE_SETS:
        raise HookechoError(f"there is no case set {name!r}; choose from {', '.join(CASE_SETS)}")
    wanted = CASE_SETS[name]
    forecast = np.asarray(probability)
    members = np.flatnonzero((storms["label"].values == wanted.label) & np.isfinite(forecast))
    key = -forecast[members] if wanted.highest else forecast[members]
    return first_of_each_track(storms, members[np.argsort(key, kind="stable")])[:size]
