"""Training, validation and test sets that share no track and no weather."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.dataset.schema import NONTORNADIC, TORNADIC, track_numbers
from hookecho.core.support.errors import HookechoError
from hookecho.core.training.recipe import Recipe

GAP = np.timedelta64(7, "D")


class Splits(NamedTuple):
    """Positions in the store, and how they were chosen."""

    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    method: str


def _by_period(scans: pd.DataFrame, cuts: list[float]) -> np.ndarray:
    """Each scan's period, or -1 if its track runs into the last week before the next."""
    times = scans.groupby("track")["time"]
    first, last = times.transform("min").to_numpy(), times.transform("max").to_numpy()
    ordered = np.sort(first)
    edges = ordered[[int(cut * len(ordered)) for cut in cuts]]
    period = np.searchsorted(edges, first, side="right")
    return np.where(period == np.searchsorted(edges, last + GAP, side="right"), period, -1)


def _by_track(scans: pd.DataFrame, cuts: list[float]) -> np.ndarray:
    """Whole tracks dealt at random, with the tornadic ones shared out fairly."""
    tracks = scans.groupby("track")["label"].max().sample(frac=1, random_state=0)
    place = (tracks.groupby(tracks).cumcount() + 0.5) / tracks.groupby(tracks).transform("size")
    return np.searchsorted(cuts, place[scans["track"]].to_numpy())


def _drawn(scans: pd.DataFrame, recipe: Recipe) -> np.ndarray:
    """The scans of a random share of the tornadic tracks, and of the others."""
    tracks = scans.groupby("track")["label"].max().sample(frac=1, random_state=recipe.seed)
    kinds = tracks.groupby(tracks)
    kept = tracks.index[kinds.cumcount() < recipe.training_share * kinds.transform("size")]
    return scans.index[scans["track"].isin(kept)].to_numpy()


def split(storms: xr.Dataset, recipe: Recipe, usable: np.ndarray | bool = True) -> Splits:
    """By period, dropping each one's last week; by track if the times can't support that."""
    label = storms["label"].values if "label" in storms else np.array([])
    if not np.isin(label, (TORNADIC, NONTORNADIC)).any():
        raise HookechoError("no storm has a label; training needs label 1 (tornado) or 0 (none)")
    rows = np.flatnonzero(np.isin(label, (TORNADIC, NONTORNADIC)) & usable)
    scans = pd.DataFrame({"track": track_numbers(storms)[rows], "label": label[rows]})
    cuts = [1 - recipe.test_share - recipe.validation_share, 1 - recipe.test_share]
    cuts = cuts if recipe.test_share else cuts[:1]

    candidates = {"by track": _by_track}
    if "time" in storms and len(rows) and storms["time"][rows].notnull().all():
        scans["time"] = storms["time"].values[rows]
        candidates = {"by period": _by_period, **candidates}
    for method, deal in candidates.items():
        part = deal(scans, cuts)
        if all(scans["label"][part == k].nunique() == 2 for k in range(len(cuts) + 1)):
            return Splits(
                rows[_drawn(scans[part == 0], recipe)], rows[part == 1], rows[part == 2], method
            )
    tornadic = scans["track"][scans["label"] == TORNADIC].nunique()
    raise HookechoError(
        f"{tornadic} tornadic and {scans['track'].nunique() - tornadic} other tracks are too few "
        "to put both kinds in every split; add storms"
    )
