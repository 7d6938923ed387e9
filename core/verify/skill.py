"""Verification scores, with bands from a bootstrap over whole tracks."""

import numpy as np
import xarray as xr

from hookecho.core.dataset.schema import UNKNOWN, as_batch, track_numbers
from hookecho.core.support.blocks import Progress, silent, spans
from hookecho.core.support.errors import HookechoError
from hookecho.core.support.threads import in_threads
from hookecho.core.verify.counting import BINS, Scans, Totals, count

THRESHOLDS = np.unique(np.r_[np.geomspace(1e-6, 0.008, 24), np.arange(101) / 100, 1 + 1e-6])
MOST_DRAWS = 10_000
_DRAWS_A_BLOCK = 25
_BANDED = ("pod", "pofd", "success_ratio", "csi", "observed_frequency", "auc", "brier")


@np.errstate(divide="ignore", invalid="ignore")
def _scores(totals: Totals) -> xr.Dataset:
    """Return every score for each draw. A score that would divide by zero is NaN."""
    below = totals.by_threshold.cumsum(axis=2)
    nulls = below[:, 0, :-1]
    misses = below[:, 1, :-1]
    alarms = below[:, 0, -1:] - nulls
    hits = below[:, 1, -1:] - misses
    pod = hits / (hits + misses)
    pofd = alarms / (alarms + nulls)
    chance = (hits + misses) * (misses + nulls) + (hits + alarms) * (alarms + nulls)
    contingency = {
        "hits": hits,
        "false_alarms": alarms,
        "misses": misses,
        "correct_nulls": nulls,
        "pod": pod,
        "pofd": pofd,
        "success_ratio": hits / (hits + alarms),
        "far": alarms / (hits + alarms),
        "csi": hits / (hits + alarms + misses),
        "frequency_bias": (hits + alarms) / (hits + misses),
        "accuracy": (hits + nulls) / (hits + alarms + misses + nulls),
        "peirce_score": pod - pofd,
        "heidke_score": 2 * (hits * nulls - alarms * misses) / chance,
    }
    in_bin = totals.by_bin.sum(axis=1)
    reliability = {
        "count": in_bin,
        "observed_frequency": totals.by_bin[:, 1] / in_bin,
        "mean_forecast": totals.forecast_by_bin / in_bin,
    }
    return xr.Dataset(
        {name: (("draw", "threshold"), values) for name, values in contingency.items()}
        | {name: (("draw", "bin"), values) for name, values in reliability.items()}
        | {"auc": ("draw", totals.auc), "brier": ("draw", totals.brier)}
    )


def _resampled(
    scans: Scans, thresholds: int, draws: int, seed: int, progress: Progress
) -> xr.Dataset:
    """Return the scores of `draws` resamples, with replacement, of whole tracks."""
    tracks = int(scans.track.max()) + 1

    def resample(span: slice) -> Totals:
        rng = np.random.default_rng([seed, span.start])
        weights = [
            np.bincount(rng.integers(tracks, size=tracks), minlength=tracks)
            for _ in range(span.start, span.stop)
        ]
        return count(np.array(weights, np.int32), scans, thresholds)

    blocks = list(spans(draws, _DRAWS_A_BLOCK))
    parts = []
    for block, part in zip(blocks, in_threads(resample, blocks), strict=True):
        parts.append(part)
        progress(block.stop, draws)
    return _scores(Totals(*map(np.concatenate, zip(*parts, strict=True))))


def _band(resampled: xr.DataArray) -> xr.DataArray:
    """Return the middle 95% of the draws in which a score is defined, or NaN if it is in none."""
    defined = resampled.notnull().any("draw")
    band = resampled.where(defined, 0).quantile([0.025, 0.975], "draw")
    return band.rename(quantile="bound").where(defined)


def require_both_outcomes(label: np.ndarray) -> None:
    """Refuse labels that skill can't be measured against, because they lack a 1 or a 0."""
    known = label[np.isin(label, (0, 1))]
    if not len(known):
        raise HookechoError(
            "skill can't be measured: no storm has a known outcome; label them with 1 and 0"
        )
    if known.min() == known.max():
        raise HookechoError(
            f"skill can't be measured: all {len(known):,} labelled storms have the label "
            f"{known[0]:.0f}; add some with the label {1 - known[0]:.0f}"
        )


def matched(probability: xr.DataArray | np.ndarray, storms: xr.Dataset) -> xr.Dataset:
    """Return the storms that the forecasts are for, in the forecasts' order."""
    if "storm" in getattr(probability, "indexes", ()) and "storm" in storms.indexes:
        ids = xr.DataArray(probability).indexes["storm"]
        strangers = ids.difference(storms.indexes["storm"])
        if len(strangers):
            raise HookechoError(
                f"there is a forecast for {strangers[0]!r}, but no such storm; "
                "give the storms that the forecasts were made for"
            )
        storms = storms.sel(storm=ids.values)
    storms = as_batch(storms)
    if np.shape(probability) != (storms.sizes["storm"],):
        raise HookechoError(
            f"the forecasts have the shape {np.shape(probability)}, but there are "
            f"{storms.sizes['storm']:,} storms; give one probability for each"
        )
    return storms


def _scored_rows(forecast: np.ndarray, label: np.ndarray, refusal: np.ndarray) -> np.ndarray:
    """Return the rows that have both a label and a forecast, in rising order of the forecast.

    `refusal` has the reason for each forecast that is missing.
    """
    impossible = forecast[(forecast < 0) | (forecast > 1)]
    if len(impossible):
        raise HookechoError(f"a forecast is {impossible[0]:g}; give probabilities from 0 to 1")
    require_both_outcomes(label)
    rows = np.flatnonzero(np.isin(label, (0, 1)) & np.isfinite(forecast))
    if not len(rows):
        raise HookechoError(
            f"skill can't be measured: no labelled storm has a forecast. In the first, "
            f"{refusal[np.isin(label, (0, 1))][0]}; store a number where there is nothing"
        )
    for outcome in (0, 1):
        if outcome not in label[rows]:
            raise HookechoError(
                f"skill can't be measured: no storm with the label {outcome} has a forecast. "
                f"In the first, {refusal[label == outcome][0]}; add some that have forecasts"
            )
    return rows[np.argsort(forecast[rows], kind="stable")]


def evaluate(
    probability: xr.DataArray | np.ndarray,
    storms: xr.Dataset,
    draws: int = 1000,
    seed: int = 0,
    thresholds: np.ndarray = THRESHOLDS,
    progress: Progress = silent,
) -> xr.Dataset:
    """Measure the skill of forecasts against the storms' labels.

    The intervals come from resampling whole tracks, since one storm's scans aren't independent.
    Storms without a label or without a forecast are left out, and counted.

    Parameters
    ----------
    probability : xarray.DataArray or numpy.ndarray
        One probability from 0 to 1 for each storm, or NaN where there is no forecast. What
        `predict` returns is matched to the storms by id, and a plain array by position.
    storms : xarray.Dataset
        Storms with a `label` of 1 where the event happened, 0 where it didn't, and -1 where that
        is unknown. A scan with no `track` counts as a track of its own.
    draws : int
        The number of resamples, up to 10,000. With 0 there are no intervals.
    seed : int
        The seed of the resamples, 0 or more.
    thresholds : numpy.ndarray
        The probabilities at or above which a forecast counts as a yes.
    progress : callable
        Called with the draws done and the draws in all. It cancels the work by raising.

    Returns
    -------
    xarray.Dataset
        Along `threshold` are the contingency table and its scores, such as `pod`, `pofd`, `far`
        and `csi`. Along `bin` are `count`, `mean_forecast` and `observed_frequency`. `auc`,
        `brier`, `brier_skill` and `base_rate` are single numbers. Each `*_band` is a 95% interval,
        which is NaN if there is only one track. The attributes are those of `probability`, and the
        counts `scans`, `tracks`, `unknown_labels` and `no_forecast`.

    Raises
    ------
    HookechoError
        If the forecasts aren't probabilities for these storms, or if either outcome has no storm
        with a forecast.

    References
    ----------
    McGovern, Lagerquist and Gagne (2020), Using machine learning and model interpretation and
    visualization techniques to gain physical insights in atmospheric science, figure 5.

    Examples
    --------
    >>> import numpy as np
    >>> import xarray as xr
    >>> from hookecho import core
    >>> storms = xr.Dataset({"label": ("storm", [0, 0, 1, 1])})
    >>> scores = core.evaluate(np.array([0.1, 0.4, 0.35, 0.8]), storms, draws=0)
    >>> scores["auc"].item()
    0.75
    """
    if not 0 <= draws <= MOST_DRAWS:
        raise HookechoError(f"draws must be from 0 to {MOST_DRAWS:,}, not {draws:,}")
    if seed < 0:
        raise HookechoError(f"the seed must be 0 or more, not {seed}")
    storms = matched(probability, storms)
    forecast = np.asarray(probability, float)
    label = np.broadcast_to(storms.get("label", UNKNOWN), forecast.shape)
    refusal = getattr(probability, "coords", {}).get("refusal", "the probability is NaN")
    rows = _scored_rows(forecast, label, np.broadcast_to(refusal, forecast.shape))
    thresholds = np.sort(np.asarray(thresholds, float))
    tracks, track = np.unique(track_numbers(storms)[rows], return_inverse=True)
    scans = Scans(
        probability=forecast[rows],
        label=label[rows].astype(np.uint32),
        track=track.astype(np.uint32),
        passed=np.searchsorted(thresholds, forecast[rows], side="right").astype(np.uint32),
        bin=np.digitize(forecast[rows], BINS[1:-1]).astype(np.uint32),
    )

    each_once = np.ones((1, len(tracks)), np.int32)
    result = _scores(count(each_once, scans, len(thresholds))).isel(draw=0)
    if draws:
        resampled = _resampled(scans, len(thresholds), draws, seed, progress)
        for name in _BANDED:
            # Every resample of a single track is the same, which would look like certainty.
            meaningful = result[name].notnull() & (len(tracks) > 1)
            result[f"{name}_band"] = _band(resampled[name]).where(meaningful)
    base_rate = float(scans.label.mean())
    result["base_rate"] = base_rate
    result["brier_skill"] = 1 - result["brier"] / (base_rate * (1 - base_rate))
    labelled = int(np.isin(label, (0, 1)).sum())
    result.attrs = getattr(probability, "attrs", {}) | {
        "scans": len(rows),
        "tracks": len(tracks),
        "unknown_labels": len(label) - labelled,
        "no_forecast": labelled - len(rows),
        "method": "evaluate",
        "draws": draws,
        "seed": seed,
    }
    return result.assign_coords(threshold=thresholds, bin=(BINS[1:] + BINS[:-1]) / 2)
