"""A description under its masks, over those of all the variants: the second paper's figures."""

import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from hookecho.core.variants.comparison import Comparison
from hookecho.core.variants.distance import EPS, THRESHOLD
from hookecho.dashboard.figures.paper import WORDS, page
from hookecho.dashboard.plots.study_maps import StudyMap

_COLUMNS = 7


def study_figure(
    study: xr.Dataset,
    threshold: float = THRESHOLD,
    eps: float = EPS,
    tolerance: int = 0,
    method: str | None = None,
    at: tuple[int, ...] | None = None,
) -> Figure:
    """`at` picks a field and height where there are several; the default is the most important."""
    comparison = Comparison(study, method)
    maps, original = StudyMap(study, comparison), comparison.original
    if at is None:
        strength = original.sum(original.dims[-2:]).values
        at = tuple(map(int, np.unravel_index(strength.argmax(), strength.shape)))
    place = ", ".join(
        f"{dim} {original[dim].values[k]}" for dim, k in zip(maps.leading, at, strict=True)
    )
    members, values = maps.members(at), original.values[at] / original.mean().item()
    rows, tall = -(-len(members) // _COLUMNS), len(maps.y) / len(maps.x)
    about = f"Threshold {threshold:g}, eps {eps:g}, tolerance {tolerance}. Grey is flagged. {place}"
    heights = [2.4 * tall + 0.6, rows * (1.4 * tall + 0.3)]
    figure = page(
        10.5, sum(heights) + 0.7, about, "Simulated data." if study.attrs.get("simulated") else ""
    )
    figure.suptitle(study.title, **WORDS | {"fontsize": 11})
    top, bottom = figure.subfigures(2, 1, height_ratios=heights)
    look = {"origin": "lower", "cmap": "viridis", "vmin": 0, "vmax": np.nanmax(values)}
    for axes, kind in zip(
        top.subplots(1, 1 + len(comparison.kinds)), [None, *comparison.kinds], strict=True
    ):
        image = axes.imshow(maps.image(values), extent=maps.extent, **look)
        axes.set_title("original", **WORDS)
        if kind:
            verdict = comparison.verdict([kind], eps, tolerance, at)
            flagged = maps.image(np.where(verdict.distance > threshold, 1.0, np.nan))
            axes.imshow(
                flagged, mpl.colors.ListedColormap(["0.75"]), origin="lower", extent=maps.extent
            )
            axes.set_title(f"{kind}: {verdict.share(threshold):.0%} flagged", **WORDS)
        axes.tick_params(labelsize=7)
    top.colorbar(image, ax=top.axes, label="Importance over its mean", shrink=0.8)
    for k, axes in enumerate(bottom.subplots(rows, _COLUMNS).flat):
        axes.set_axis_off()
        if k < len(members):
            axes.imshow(members[k], **look)
            axes.set_title(
                comparison.names[k] + " (failed)" * int(comparison.failed[k]),
                **WORDS | {"fontsize": 7},
            )
    return figure
