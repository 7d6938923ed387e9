"""Training, validation and test sets that share no track and no weather."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.dataset.schema import (
    NONTORNADIC,
    TORNADIC,
    as_batch,
    as_text,
    labels_of,
    track_numbers,
)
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


def _dealt(scans: pd.DataFrame, cuts: list[float]) -> tuple[np.ndarray, str]:
    """Return each scan's part and the method, the first under which every part has both labels."""
    candidates = {"by track": _by_track}
    if len(scans) and scans["time"].notna().all():
        candidates = {"by period": _by_period, **candidates}
    for method, deal in candidates.items():
        part = deal(scans, cuts)
        if all(scans["label"][part == k].nunique() == 2 for k in range(len(cuts) + 1)):
            return part, method
    with_event = scans["track"][scans["label"] == TORNADIC].nunique()
    others = scans["track"].nunique() - with_event
    raise HookechoError(
        f"{with_event} tracks with the event (label 1) and {others} without are too few to put "
        "both kinds in every split; add storms"
    )


def _stated_split(storms: xr.Dataset) -> np.ndarray:
    """Return the store's own "train" or "test" for each scan, or "" where it states neither."""
    if "split" not in storms or storms["split"].dims != ("storm",):
        return np.full(storms.sizes["storm"], "")
    stated = as_text(storms["split"].values)
    return np.where(np.isin(stated, ("train", "test")), stated, "")


def _beside_the_test(scans: pd.DataFrame) -> pd.DataFrame:
    """Return the scans that may be learned from, when some are stated to be for testing.

    A scan of no stated split is left out if it has the track or the day of a test scan.
    """
    test = scans[scans["split"] == "test"]
    days = scans["time"].dt.floor("D")
    is_near = scans["track"].isin(test["track"]) | days.isin(days[test.index].dropna())
    others = scans[(scans["split"] == "train") | ~is_near]
    if others.empty:
        raise HookechoError(
            "all its labelled scans are in the split 'test', which is never trained on; import "
            "some from the split 'train'"
        )
    return others


def split(storms: xr.Dataset, recipe: Recipe, usable: np.ndarray | bool = True) -> Splits:
    """Split by period, dropping each one's last week, or by track if the times can't support that.

    If the store's variable `split` says that some scans are "test", as TorNet's does, those are the
    test set, and only the others are split.
    """
    storms = as_batch(storms)
    label = labels_of(storms)
    is_labelled = np.isin(label, (TORNADIC, NONTORNADIC))
    if not is_labelled.any():
        raise HookechoError("no storm has a label; training needs label 1 (the event) or 0 (none)")
    time = storms["time"].values if "time" in storms else np.datetime64("NaT", "ns")
    columns = {"track": track_numbers(storms), "label": label, "split": _stated_split(storms)}
    scans = pd.DataFrame(columns | {"time": time})[is_labelled & usable]
    test = scans.index[scans["split"] == "test"].to_numpy()
    test_share = 0 if len(test) else recipe.test_share
    scans = _beside_the_test(scans) if len(test) else scans
    cuts = [1 - test_share - recipe.validation_share, 1 - test_share]
    part, method = _dealt(scans, cuts if test_share else cuts[:1])
    rows = scans.index.to_numpy()
    training = _drawn(scans[part == 0], recipe)
    if len(test):
        return Splits(
            training, rows[part == 1], test, f"as the store says, with validation {method}"
        )
    return Splits(training, rows[part == 1], rows[part == 2], method)
