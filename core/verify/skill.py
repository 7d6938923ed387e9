"""Verification scores, with bands from a bootstrap over whole tracks."""

import numba
import numpy as np
import xarray as xr

from hookecho.core.dataset.schema import NONTORNADIC, TORNADIC, track_numbers
from hookecho.core.support.blocks import Progress, silent, spans
from hookecho.core.support.errors import HookechoError
from hookecho.core.support.threads import in_threads

THRESHOLDS = np.unique(np.r_[np.geomspace(1e-6, 0.008, 24), np.arange(101) / 100, 1 + 1e-6])
BINS = np.arange(11) / 10
_BANDED = ("pod", "pofd", "success_ratio", "csi", "observed_frequency", "auc", "brier")


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _totals(
    draws: np.ndarray, scans: tuple[np.ndarray, ...], thresholds: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each draw of track counts, one pass over the scans in order of probability."""
    probability, label, track, passed, bin_ = scans
    by_threshold = np.zeros((len(draws), 2, thresholds + 1))
    by_bin = np.zeros((len(draws), 3, len(BINS) - 1))
    auc, brier = np.empty(len(draws)), np.empty(len(draws))
    for draw in range(len(draws)):
        events = others = level_events = level_others = area = error = 0.0
        for k in range(len(label)):
            weight = draws[draw, track[k]]
            by_threshold[draw, label[k], passed[k]] += weight
            by_bin[draw, label[k], bin_[k]] += weight
            by_bin[draw, 2, bin_[k]] += weight * probability[k]
            error += weight * (probability[k] - label[k]) ** 2
            level_events += weight * label[k]
            level_others += weight * (1 - label[k])
            if k + 1 == len(label) or probability[k + 1] != probability[k]:
                area += level_events * (others + level_others / 2)
                events, others = events + level_events, others + level_others
                level_events = level_others = 0.0
        auc[draw], brier[draw] = area / (events * others), error / (events + others)
    return by_threshold, by_bin, auc, brier


@np.errstate(divide="ignore", invalid="ignore")
def _scores(
    by_threshold: np.ndarray, by_bin: np.ndarray, auc: np.ndarray, brier: np.ndarray
) -> xr.Dataset:
    below = by_threshold.cumsum(axis=2)
    nulls, misses = below[:, 0, :-1], below[:, 1, :-1]
    alarms, hits = below[:, 0, -1:] - nulls, below[:, 1, -1:] - misses
    pod, pofd = hits / (hits + misses), alarms / (alarms + nulls)
    chance = (hits + misses) * (misses + nulls) + (hits + alarms) * (alarms + nulls)
    table = {"hits": hits, "false_alarms": alarms, "misses": misses, "correct_nulls": nulls}
    table |= {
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
    count = by_bin[:, 0] + by_bin[:, 1]
    reliability = {
        "count": count,
        "observed_frequency": by_bin[:, 1] / count,
        "mean_forecast": by_bin[:, 2] / count,
    }
    return xr.Dataset(
        {name: (("draw", "threshold"), values) for name, values in table.items()}
        | {name: (("draw", "bin"), values) for name, values in reliability.items()}
        | {"auc": ("draw", auc), "brier": ("draw", brier)}
    )


def evaluate(
    probability: xr.DataArray | np.ndarray,
    storms: xr.Dataset,
    draws: int = 1000,
    seed: int = 0,
    thresholds: np.ndarray = THRESHOLDS,
    progress: Progress = silent,
) -> xr.Dataset:
    """Scores at each threshold (yes at or above it), reliability, the AUC and the Brier score.

    Each `*_band` is the 95% interval over `draws` resamples of whole tracks, since one storm's
    scans aren't independent. Storms without a label or a forecast are left out, and counted.
    """
    if (
        isinstance(probability, xr.DataArray)
        and "storm" in probability.coords
        and "storm" in storms.coords
    ):
        storms = storms.sel(storm=probability["storm"].values)
    forecast = np.asarray(probability, float)
    label = storms["label"].values if "label" in storms else np.full(len(forecast), -1)
    labelled = np.isin(label, (TORNADIC, NONTORNADIC))
    rows = np.flatnonzero(labelled & np.isfinite(forecast))
    if len(kinds := np.unique(label[rows])) < 2:
        have = "no storm has both a forecast and a known outcome"
        if len(kinds):
            have = f"all {len(rows):,} labelled storms are {'tornadic' if kinds[0] else 'non-tornadic'}"
        raise HookechoError(f"skill can't be measured: {have}, and it takes some of each kind")
    rows = rows[np.argsort(forecast[rows], kind="stable")]
    thresholds = np.sort(np.asarray(thresholds, float))
    tracks, track = np.unique(track_numbers(storms)[rows], return_inverse=True)
    passed = np.searchsorted(thresholds, forecast[rows], side="right")
    bins = np.digitize(forecast[rows], BINS[1:-1])
    scans = (
        forecast[rows],
        *(each.astype(np.uint32) for each in (label[rows], track, passed, bins)),
    )

    def resample(span: slice) -> tuple[np.ndarray, ...]:
        rng, size = np.random.default_rng([seed, span.start]), len(tracks)
        counts = [
            np.bincount(rng.integers(size, size=size), minlength=size)
            for _ in range(span.start, span.stop)
        ]
        return _totals(np.array(counts, np.int32), scans, len(thresholds))

    result = _scores(*_totals(np.ones((1, len(tracks)), np.int32), scans, len(thresholds))).isel(
        draw=0
    )
    parts = []
    for part in in_threads(resample, list(spans(draws, 25))):
        parts.append(part)
        progress(min(25 * len(parts), draws), draws)
    if parts:
        spread = _scores(*map(np.concatenate, zip(*parts, strict=True)))
        for name in _BANDED:
            values = spread[name].where(spread[name].notnull().any("draw"), 0)
            band = values.quantile([0.025, 0.975], "draw").rename(quantile="bound")
            result[f"{name}_band"] = band.where(result[name].notnull())
    base_rate = float(label[rows].mean())
    counted = {
        "scans": len(rows),
        "tracks": len(tracks),
        "unknown_labels": int((~labelled).sum()),
        "no_forecast": int(labelled.sum()) - len(rows),
    }
    result = result.assign(
        base_rate=base_rate, brier_skill=1 - result["brier"] / (base_rate * (1 - base_rate))
    )
    attrs = (
        getattr(probability, "attrs", {})
        | counted
        | {"method": "evaluate", "draws": draws, "seed": seed}
    )
    return result.assign_coords(threshold=thresholds, bin=(BINS[1:] + BINS[:-1]) / 2).assign_attrs(
        attrs
    )
