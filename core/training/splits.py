"""Training, validation and test sets that share no track and no weather."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.dataset.schema import NONTORNADIC, TORNADIC, as_batch, labels_of, track_numbers
from hookecho.core.support.errors import HookechoError
from hookecho.core.training.recipe import SEEDS, Recipe

GAP = np.timedelta64(7, "D")


class Splits(NamedTuple):
    """Positions in the store, and how they were chosen."""

    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    method: str


def _by_period(scans: pd.DataFrame, cuts: list[float]) -> np.ndarray:
    """Return each scan's period, or -1 if its track runs into the last week before the next."""
    times = scans.groupby("track")["time"]
    first = times.transform("min").to_numpy()
    last = times.transform("max").to_numpy()
    ordered = np.sort(first)
    edges = ordered[[int(cut * len(ordered)) for cut in cuts]]
    period = np.searchsorted(edges, first, side="right")
    return np.where(period == np.searchsorted(edges, last + GAP, side="right"), period, -1)


def _by_track(scans: pd.DataFrame, cuts: list[float]) -> np.ndarray:
    """Return each scan's part, dealing whole tracks at random and those with the event fairly."""
    tracks = scans.groupby("track")["label"].max().sample(frac=1, random_state=0)
    place = (tracks.groupby(tracks).cumcount() + 0.5) / tracks.groupby(tracks).transform("size")
    return np.searchsorted(cuts, place[scans["track"]].to_numpy())


def _drawn(scans: pd.DataFrame, recipe: Recipe) -> np.ndarray:
    """Return the scans of a random share of the tracks with the event, and of the others."""
    tracks = scans.groupby("track")["label"].max().sample(frac=1, random_state=recipe.seed % SEEDS)
    kinds = tracks.groupby(tracks)
    kept = tracks.index[kinds.cumcount() < recipe.training_share * kinds.transform("size")]
    return scans.index[scans["track"].isin(kept)].to_numpy()


def split(storms: xr.Dataset, recipe: Recipe, usable: np.ndarray | bool = True) -> Splits:
    """Split by period, dropping each one's last week, or by track if the times can't support that."""
    storms = as_batch(storms)
    label = labels_of(storms)
    if not np.isin(label, (TORNADIC, NONTORNADIC)).any():
        raise HookechoError("no storm has a label; training needs label 1 (the event) or 0 (none)")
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
            training = rows[_drawn(scans[part == 0], recipe)]
            return Splits(training, rows[part == 1], rows[part == 2], method)
    with_event = scans["track"][scans["label"] == TORNADIC].nunique()
    others = scans["track"].nunique() - with_event
    raise HookechoError(
        f"{with_event} tracks with the event (label 1) and {others} without are too few to put "
        "both kinds in every split; add storms"
    )
