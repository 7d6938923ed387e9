"""The scene of permutation importance: bars for the single pass, and for the multi-pass test."""

import numpy as np
import xarray as xr

from hookecho.dashboard.scenes.scales import BLUE, NEUTRAL, ORANGE
from hookecho.dashboard.scenes.scene import Axis, Chart, Scene, Series


def _bars(names: list[str], values: np.ndarray, band: np.ndarray, colour: str) -> list[Series]:
    """Return bars from the top down, and one broken line that has all their intervals."""
    notes = tuple(
        f"{name}: {value:.3f}" + ("" if np.isnan(low) else f" ({low:.3f} to {high:.3f})")
        for name, value, (low, high) in zip(names, values, band, strict=True)
    )
    ends = np.c_[band, np.full(len(band), np.nan)].ravel()
    places = np.repeat(-np.arange(len(names), dtype=float), 3)
    return [
        Series(np.array(names, object), values, kind="bars", colour=colour, notes=notes),
        Series(ends, places, colour=NEUTRAL, notes=tuple(np.repeat(notes, 3).tolist())),
    ]


def _titles(result: xr.Dataset) -> list[str]:
    """Return the predictors' titles, or their names where two have the same title."""
    titles = result["title"].values.tolist()
    return titles if len(set(titles)) == len(titles) else result["predictor"].values.tolist()


def _single_pass(result: xr.Dataset) -> Chart:
    """Heights stay in their own order, with the highest at the top."""
    if result.attrs["by"] == "field":
        result = result.sortby("importance")
    result = result.isel(predictor=slice(None, None, -1))
    series = _bars(
        _titles(result), result["importance"].values, result["importance_band"].values, BLUE
    )
    title = f"Single pass: AUC {result['auc'].item():.3f} with nothing shuffled"
    return Chart(title, Axis(), Axis("Fall in AUC when this alone is shuffled"), tuple(series))


def _multi_pass(result: xr.Dataset) -> Chart:
    result = result.sortby("rank")
    values = np.r_[result["auc"].values, result["multi_pass"].values]
    band = np.vstack([result["auc_band"].values, result["multi_pass_band"].values])
    series = _bars(["Nothing shuffled", *_titles(result)], values, band, ORANGE)
    chance = np.array([0.5, 0.5 - len(values)])
    series.append(Series(np.full(2, 0.5), chance, kind="guide", colour=NEUTRAL, dashed=True))
    least = np.floor(10 * np.nanmin([0.45, *values, *band.ravel()])) / 10
    left = Axis("AUC when this and all above are shuffled", (float(least), 1.0))
    return Chart("Multi-pass: the most important first", Axis(), left, tuple(series))


def permutation_scene(result: xr.Dataset) -> Scene:
    """Return the bars of `core.permutation_importance`'s result."""
    charts = [_single_pass(result), *([_multi_pass(result)] if "rank" in result else [])]
    about = result.attrs
    notes = [f"{about['scans']:,} scans of {about['tracks']:,} tracks."]
    if result["auc_band"].notnull().all():
        notes.append(f"Grey lines: 95% of {about['draws']:,} resamples of whole tracks.")
    if about["trained_on"]:
        notes.append(f"The model trained on {about['trained_on']:,} of these scans.")
    return Scene(charts=charts, notes=[*notes, *filter(None, [about["caveat"]])])
