"""The scene of a model's skill: ROC, performance and reliability diagrams."""

import numpy as np
import xarray as xr

from hookecho.dashboard.scenes.scales import NEUTRAL, ORANGE
from hookecho.dashboard.scenes.scene import Axis, Chart, Scene, Series

_ENDS = np.array([0.0, 1.0])
_DIAGONAL = Series(_ENDS, _ENDS, kind="guide", colour=NEUTRAL, dashed=True)
_DETECTION = "Probability of detection"


def _with_interval(scores: xr.Dataset, name: str) -> str:
    """Write a score, and its 95% interval if it has one."""
    value = f"{scores[name].item():.3f}"
    band = scores.get(f"{name}_band")
    if band is None or band.isnull().any():
        return value
    low, high = band.values
    return f"{value} ({low:.3f} to {high:.3f})"


def _band(scores: xr.Dataset, x: str, y: str) -> list[Series]:
    """Return the 95% band, through each point's worst corner and back through its best."""
    if f"{y}_band" not in scores:
        return []
    ys = scores[f"{y}_band"].values
    xs = scores.get(f"{x}_band", scores[x].expand_dims(bound=2)).values
    if x == "pofd":
        # This is the only score that is better when it is lower.
        xs = xs[::-1]
    known = np.isfinite([xs, ys]).all(axis=(0, 1))
    if not known.any():
        return []
    across = np.r_[xs[0, known], xs[1, known][::-1]]
    up = np.r_[ys[0, known], ys[1, known][::-1]]
    return [Series(across, up, kind="band")]


def _curve(scores: xr.Dataset, x: str, y: str, about: list[str]) -> Series:
    """Return one score against another, through the points where both are defined."""
    across = scores[x].values
    up = scores[y].values
    known = np.flatnonzero(np.isfinite(across + up))
    notes = tuple(f"{across[k]:.3f}, {up[k]:.3f} ({about[k]})" for k in known)
    return Series(across[known], up[known], notes=notes)


def _by_threshold(scores: xr.Dataset, x: str, threshold: float | None) -> list[Series]:
    """Return the probability of detection against a score, with its band and the chosen point."""

    def curve(part: xr.Dataset) -> Series:
        return _curve(part, x, "pod", [f"threshold {t:.3g}" for t in part["threshold"].values])

    series = [*_band(scores, x, "pod"), curve(scores)]
    if threshold is not None:
        chosen = curve(scores[[x, "pod"]].sel(threshold=[threshold], method="nearest"))
        series.append(chosen._replace(kind="points", colour=ORANGE))
    return series


def _performance_guides() -> list[Series]:
    """Return lines of equal critical success index and of equal frequency bias (Roebber 2009)."""
    guides = []
    for csi in (0.1, 0.2, 0.3, 0.4, 0.6, 0.8):
        ratio = np.geomspace(csi, 1, 40)
        detection = 1 / (1 / csi + 1 - 1 / ratio)
        guides.append(Series(ratio, detection, f"CSI {csi:g}", "guide", NEUTRAL))
    for bias in (0.5, 1, 2, 5):
        ratio = _ENDS * min(1, 1 / bias)
        guides.append(Series(ratio, ratio * bias, f"bias {bias:g}", "guide", NEUTRAL, dashed=True))
    return guides


def _diagram(title: str, x: str, y: str, series: list[Series]) -> Chart:
    return Chart(title, Axis(x, (0, 1)), Axis(y, (0, 1)), tuple(series), square=True)


def skill_scene(scores: xr.Dataset, threshold: float | None = None) -> Scene:
    """Return the three diagrams of `core.evaluate`'s result, with a point at the nearest threshold."""
    counts = [f"{count:,.0f} scans" for count in scores["count"].values]
    reliability = _curve(scores, "mean_forecast", "observed_frequency", counts)
    charts = [
        _diagram(
            f"ROC: AUC {_with_interval(scores, 'auc')}",
            "Probability of false detection",
            _DETECTION,
            [_DIAGONAL, *_by_threshold(scores, "pofd", threshold)],
        ),
        _diagram(
            f"Performance: best CSI {scores['csi'].max().item():.2f}",
            "Success ratio",
            _DETECTION,
            [*_performance_guides(), *_by_threshold(scores, "success_ratio", threshold)],
        ),
        _diagram(
            f"Reliability: Brier {_with_interval(scores, 'brier')}",
            "Forecast probability",
            "Observed frequency",
            [
                _DIAGONAL,
                *_band(scores, "mean_forecast", "observed_frequency"),
                reliability,
                reliability._replace(kind="points"),
            ],
        ),
    ]
    notes = [f"{scores.attrs['scans']:,} scans."]
    if any(series.kind == "band" for series in charts[0].series):
        notes.append(f"Shading: 95% of {scores.attrs['draws']:,} resamples of whole tracks.")
    if threshold is not None:
        used = scores["threshold"].sel(threshold=threshold, method="nearest").item()
        notes.append(f"Orange: a threshold of {used:.3g}.")
    return Scene(charts=charts, notes=[*notes, *filter(None, [scores.attrs.get("caveat")])])
