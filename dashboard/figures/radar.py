"""Radar panels with contours, and skew-Ts: the first paper's figures 1 to 3."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from hookecho import core
from hookecho.core.dataset.fields import RADAR_FIELDS
from hookecho.core.weather.thermo import FREEZING, KNOT
from hookecho.dashboard.figures.paper import WORDS, page
from hookecho.dashboard.plots import contours
from hookecho.dashboard.plots.scales import NOT_OBSERVED, Scale, field_scale
from hookecho.dashboard.sheets import Sheet

_PANEL = 1.55  # inches


def _image(axes: Any, field: xr.DataArray, scale: Scale) -> Any:
    colouring: Any = scale.colouring()
    colours = ListedColormap(colouring["palette"]).with_extremes(
        under=colouring["low_color"], bad=NOT_OBSERVED
    )
    axes.set(aspect="equal", xticks=[], yticks=[])
    values, limits = (
        field.transpose("y", "x") * scale.factor,
        {"vmin": colouring["low"], "vmax": scale.high},
    )
    return axes.pcolormesh(
        field["x"] / 1000, field["y"] / 1000, values, cmap=colours, rasterized=True, **limits
    )


def _colour_bar(figure: Any, image: Any, axes: Any, scale: Scale) -> None:
    bar = figure.colorbar(image, ax=axes, location="bottom", aspect=12, shrink=0.9, pad=0.01)
    bar.set_label(f"{scale.title} ({scale.units})", size=8)
    bar.ax.tick_params(labelsize=7)


def _skewt(figure: Any, profile: xr.Dataset) -> None:
    from metpy.plots import SkewT

    diagram, hpa = SkewT(figure, rotation=35, aspect="auto"), profile["pressure"].values / 100
    for name, colour in (("temperature", "tab:red"), ("dewpoint", "tab:green")):
        diagram.plot(hpa, profile[name].values - FREEZING, colour)
    winds = (profile[name].values[::3] / KNOT for name in ("u_wind", "v_wind"))
    diagram.plot_barbs(hpa[::3], *winds, xloc=0.94, length=5, linewidth=0.6)
    diagram.ax.set(xlim=(-35, 45), ylim=(1050, 150), xlabel="°C", ylabel="hPa")
    diagram.ax.tick_params(labelsize=7)


def _panels(
    figure: Any,
    sheet: Sheet,
    fields: list[str],
    heights: list[float],
    smoothing: float,
    palette: str,
) -> None:
    maps = {} if sheet.attribution is None else sheet.attribution.squeeze("storm")
    smooth = {
        n: maps[n].copy(data=contours.smoothed(maps[n].values, smoothing))
        for n in fields
        if n in maps
    }
    levels = np.array(contours.contour_levels(np.array(list(smooth.values()))))
    first = f"; contours from {levels[0]:g}" if len(levels) else ""
    figure.suptitle(sheet.title + first, **WORDS)
    grid = figure.subplots(len(heights), len(fields), squeeze=False)
    for column, name in zip(grid.T, fields, strict=True):
        scale = field_scale(name, palette)
        for axes, height in zip(column, heights[::-1], strict=True):
            image = _image(axes, sheet.storm[name].squeeze("storm").sel(height=height), scale)
            axes.set_ylabel(f"{height / 1000:g} km" if name == fields[0] else "", size=8)
            if len(levels) and name in smooth and height in smooth[name]["height"]:
                at = smooth[name].sel(height=height)
                signed = np.r_[-levels[::-1], levels]
                axes.contour(at["x"] / 1000, at["y"] / 1000, at, signed, colors="k", linewidths=0.6)
            if (
                (marked := sheet.marked) is not None
                and name in marked["field"]
                and height in marked["height"]
            ):
                rows, columns = np.nonzero(marked.sel(field=name, height=height).values)
                axes.scatter(
                    marked["x"][columns] / 1000, marked["y"][rows] / 1000, 0.8, "#5e1687", lw=0
                )
        _colour_bar(figure, image, column, scale)


def sheets_figure(
    sheets: Sequence[Sheet],
    heights: Sequence[float] = (2000, 6000, 10000),
    fields: Sequence[str] = tuple(RADAR_FIELDS),
    smoothing: float = 1.0,
    palette: str = "NWS",
    note: str = "",
) -> Figure:
    """Sheets side by side, at the nearest heights that they have, each over its sounding."""
    storm = sheets[0].storm
    shown = [name for name in fields if name in storm]
    nearest = np.unique(storm["height"].sel(height=list(heights), method="nearest")).tolist()
    profiles = [core.storm_profile(sheet.storm) for sheet in sheets]
    tall = [len(nearest) * _PANEL + 0.9, *([3.0] if any(profiles) else [])]
    about = storm.attrs if sheets[0].attribution is None else sheets[0].attribution.attrs
    key = "Storm motion is to the right."
    if sheets[0].attribution is not None:
        key += f" {core.METHODS[about['method']].title}: solid raises, dashed lowers; each contour doubles."
    wide = max(len(shown), 3) * _PANEL + 0.3
    figure = page(len(sheets) * wide, sum(tall) + 0.4, key, note, about.get("caveat"))
    parts = figure.subfigures(len(tall), len(sheets), squeeze=False, height_ratios=tall)
    for column, sheet, profile in zip(parts.T, sheets, profiles, strict=True):
        _panels(column[0], sheet, shown, nearest, smoothing, palette)
        if profile:
            _skewt(column[1], profile)
    return figure


def neurons_figure(
    ranking: xr.Dataset, field: str = "reflectivity", height: float = 2000, palette: str = "NWS"
) -> Figure:
    """The composites of each neuron's top storms, and the neurons' correlations."""
    field = field if field in ranking else str(next(iter(ranking)))
    at = ranking[field].sel(height=height, method="nearest")
    kinds = [np.flatnonzero(ranking["tornadic"].values == kind) for kind in (True, False)]
    columns, scale = max(map(len, kinds)), field_scale(field, palette)
    about = f"{ranking.layer}, at {at['height'].item() / 1000:g} km. Storm motion is to the right."
    figure = page(columns * _PANEL + 4.2, 2 * _PANEL + 1.5, about, ranking.caveat)
    left, right = figure.subfigures(1, 2, width_ratios=[columns * _PANEL + 0.2, 4])
    grid = left.subplots(2, columns, squeeze=False)
    for row, neurons, name in zip(grid, kinds, ("Tornadic", "Non-tornadic"), strict=True):
        row[0].set_ylabel(name, size=9)
        for axes, k in zip(row, neurons, strict=False):
            image = _image(axes, at[k], scale)
            axes.set_title(f"{at['neuron'][k].item()}: AUC {ranking['auc'][k].item():.2f}", **WORDS)
        for axes in row[len(neurons) :]:
            axes.set_axis_off()
    _colour_bar(left, image, grid[1, columns // 2], scale)
    axes, names = right.subplots(), ranking["neuron"].values
    right.colorbar(
        axes.imshow(ranking["correlation"], "RdBu_r", vmin=-1, vmax=1),
        label="Correlation",
        shrink=0.7,
    )
    axes.set_xticks(range(len(names)), names, size=7, rotation=90)
    axes.set_yticks(range(len(names)), names, size=7)
    return figure
