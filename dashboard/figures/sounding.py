"""A sounding in print: a skew-T with its attribution, a hodograph, and the indices."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MultipleLocator

from hookecho.core.weather.thermo import FREEZING, KNOT
from hookecho.dashboard.figures.panels import draw_colour_bar
from hookecho.dashboard.figures.paper import TICK_SIZE, Letters, Part, Region, words
from hookecho.dashboard.plots.charts import tint
from hookecho.dashboard.scenes import sounding as parts
from hookecho.dashboard.scenes.scales import BLUE, GREEN, ORANGE, RED, largest, signed_scale
from hookecho.dashboard.scenes.scene import Sounding
from hookecho.dashboard.scenes.words import attribution_units, number

WIDE = 6.0
"""From this many inches, the hodograph stands beside the skew-T, and not under it."""
KEY = (
    "Red is temperature and green is dewpoint. Virtual temperature is dashed for the mixed-layer "
    "parcel, and dotted for its environment. Barbs are in knots. RM is Bunkers' right mover."
)
_SKEW = 35.0
"""Isotherms lean this many degrees Celsius to the right for each e-folding of pressure."""
_ISOBARS = (1000, 850, 700, 500, 400, 300, 200, 150, 100)
_HIGHEST = 100.0
_BARBS = 16
_SMALL = words(TICK_SIZE)


class _Line(NamedTuple):
    """A curve on the skew-T, in hPa and °C."""

    name: str
    hpa: np.ndarray
    celsius: np.ndarray
    style: dict[str, Any]


def _line(name: str, source: xr.Dataset, variable: str, **style: Any) -> _Line:
    hpa = source["pressure"].values / 100
    celsius = source[variable].values - FREEZING
    drawn = np.isfinite(celsius) & (hpa >= _HIGHEST)
    return _Line(name, hpa[drawn], celsius[drawn], style)


def _lines(sounding: Sounding, profile: xr.Dataset) -> list[_Line]:
    """Return every curve, from the back to the front."""
    colours = {"temperature": RED, "dewpoint": GREEN}
    found = []
    for trace in sounding.others:
        for name, colour in colours.items():
            label = trace.label if name == "temperature" else None
            look = {"color": trace.colour or colour, "lw": 0.6, "label": label}
            found.append(_line(f"{trace.label} {name}", trace.profile, name, **look))
    if (indices := sounding.indices) is not None:
        found.append(_line("virtual", indices, "virtual_temperature", color=RED, lw=0.7, ls=":"))
        parcel = {"color": "0.15", "lw": 1, "ls": "--"}
        found.append(_line("parcel", indices, "parcel_virtual_temperature", **parcel))
    found += [_line(name, profile, name, color=colour, lw=1.6) for name, colour in colours.items()]
    return [line for line in found if len(line.hpa)]


def _frame(curves: list[_Line]) -> tuple[float, float, float, float]:
    """Return the left and right (°C) and the bottom and top (hPa) of a frame round every curve."""
    hpa = np.concatenate([line.hpa for line in curves])
    # There is room under the ground for the lowest barb.
    bottom = 50 * np.ceil(1.08 * hpa.max() / 50)
    top = 150 if hpa.min() > 155 else _HIGHEST
    across = np.concatenate([line.celsius for line in curves]) + _SKEW * np.log(bottom / hpa)
    # The levels' names stand to the left of the curves, and the barbs to their right.
    right = across.max() + max(0.2 * np.ptp(across), 14)
    return min(across.min() - 4, right - 75), right, bottom, top


@cache
def _adiabats(moist: bool) -> np.ndarray:
    """Return a family of adiabats as (line, point, °C and hPa)."""
    from hookecho.core.weather.indices import adiabats

    hpa = np.geomspace(1150, _HIGHEST, 30)
    starts = np.arange(-24, 41, 8) if moist else np.arange(-80, 201, 20)
    celsius = adiabats(100 * hpa, starts + FREEZING, moist) - FREEZING
    return np.stack(np.broadcast_arrays(celsius, hpa), axis=-1)


def _draw_barbs(diagram: Any, profile: xr.Dataset, top: float) -> None:
    hpa = profile["pressure"].values / 100
    u = profile["u_wind"].values / KNOT
    v = profile["v_wind"].values / KNOT
    known = np.flatnonzero(np.isfinite(u + v) & (hpa > 1.1 * top))
    if len(known):
        wanted = np.geomspace(hpa[known[0]], 1.1 * top, _BARBS)
        chosen = np.unique(known[np.abs(hpa[known] - wanted[:, None]).argmin(axis=1)])
        look = {"xloc": 0.92, "x_clip_radius": 0.2, "length": 5, "linewidth": 0.55, "gid": "barbs"}
        diagram.plot_barbs(hpa[chosen], u[chosen], v[chosen], pivot="middle", **look)


def _draw_strip(axes: Any, strip: parts.Strip, units: str, inch: float) -> None:
    """Draw the attribution beside the skew-T, on its pressures. `inch` is a share of its width."""
    scale = signed_scale(largest(strip.values))
    beside = axes.inset_axes((1 + 0.05 * inch, 0, 0.62 * inch, 1), gid="attribution")
    columns = np.arange(len(strip.fields) + 1)
    colours = {"cmap": ListedColormap(scale.palette), "vmin": scale.low, "vmax": scale.high}
    beside.pcolormesh(columns, strip.borders / 100, strip.values.T, rasterized=True, **colours)
    beside.set(yscale="log", ylim=axes.get_ylim())
    beside.yaxis.set_visible(False)
    names = [field.short for field in strip.fields]
    beside.set_xticks(columns[:-1] + 0.5, names, rotation=90, **_SMALL)
    beside.tick_params(length=0, pad=2)
    bar = axes.inset_axes((1 + 0.72 * inch, 0.15, 0.06 * inch, 0.7))
    draw_colour_bar(bar, scale, units, upright=True)


def _draw_skewt(region: Region, sounding: Sounding, profile: xr.Dataset, letter: str) -> None:
    from metpy.plots import SkewT

    strip = parts.attribution_strip(sounding)
    region = region.inside(0.5, 1.4 if strip else 0.15, 0.25, 0.45)
    curves = _lines(sounding, profile)
    left, right, bottom, top = _frame(curves)
    # MetPy takes the lean as an angle on the page, and the aspect as degrees to a decade of pressure.
    aspect = region.height / np.log10(bottom / top) / (region.width / (right - left))
    rotation = np.degrees(np.arctan(_SKEW * np.log(10) / aspect))
    diagram = SkewT(region, rotation=rotation, rect=(0, 0, 1, 1), aspect=aspect)
    axes = diagram.ax
    axes.set_yticks([hpa for hpa in _ISOBARS if top <= hpa <= bottom])
    axes.set(xlim=(left, right), ylim=(bottom, top), gid="skew-T")
    if (right - left) / region.width > 36:
        axes.xaxis.set_major_locator(MultipleLocator(20))
    axes.minorticks_off()
    axes.grid(color="0.8", linewidth=0.4)
    axes.set_xlabel("Temperature (°C)", labelpad=1, **words())
    axes.set_ylabel("Pressure (hPa)", labelpad=1, **words())
    axes.set_title(f"{letter}Skew-T", loc="left", pad=3, **words())
    for name, colour in (("dry", tint(ORANGE, 0.55)), ("moist", tint(BLUE, 0.55))):
        look: dict[str, Any] = {"colors": colour, "linewidths": 0.4, "zorder": 1}
        family = LineCollection(list(_adiabats(name == "moist")), gid=f"{name} adiabats", **look)
        axes.add_collection(family, autolim=False)
    for line in curves:
        diagram.plot(line.hpa, line.celsius, gid=line.name, **line.style)
    _draw_barbs(diagram, profile, top)
    for name, pressure in parts.parcel_levels(sounding).items():
        at = {"transform": axes.get_yaxis_transform(), "color": "0.15"}
        if pressure / 100 > top:
            axes.plot([0, 0.03], [pressure / 100] * 2, linewidth=1, **at)
            axes.text(0.04, pressure / 100, name, va="center", **at, **_SMALL)
    if sounding.others:
        axes.legend(loc="upper left", fontsize=TICK_SIZE, frameon=False, borderaxespad=0.2)
    if strip and sounding.attribution is not None:
        about = sounding.attribution.attrs
        units = about.get("units") or attribution_units(about["method"])
        _draw_strip(axes, strip, units, 1 / region.width)


def _draw_hodograph(region: Region, winds: parts.Winds, letter: str) -> None:
    from metpy.plots import Hodograph

    axes = region.inside(0.3, 0.08, 0.25, 0.55).add_axes(gid="hodograph", anchor="N")
    east, north = winds.centre
    diagram = Hodograph(axes, component_range=np.hypot(east, north) + 1.5 * winds.reach)
    ring = 20 * np.ceil(winds.reach / 55)
    diagram.add_grid(increment=ring, color="0.8", linewidth=0.4, linestyle="solid")
    for (u, v, colour), (name, _) in zip(winds.layers(), parts.LAYERS, strict=True):
        diagram.plot(u, v, color=colour, linewidth=1.6, label=f"{name} km", gid=f"{name} km")
    # The motions are named in the legend, since they often lie on each other or on the curve.
    for name, at in winds.motions.items():
        look = {"color": "black", "fillstyle": "none", "markersize": 5, "markeredgewidth": 0.8}
        axes.plot(*at, "o" if name == "RM" else "+", label=name, gid=name, **look)
    axes.set_xlim(east - winds.reach, east + winds.reach)
    axes.set_ylim(north - winds.reach, north + winds.reach)
    axes.xaxis.set_major_locator(MultipleLocator(ring))
    axes.yaxis.set_major_locator(MultipleLocator(ring))
    axes.set_title(f"{letter}Hodograph (kt)", loc="left", pad=3, **words())
    tight = {"handlelength": 0.6, "handletextpad": 0.3, "columnspacing": 0.8, "borderaxespad": 2}
    axes.legend(
        loc="upper center", bbox_to_anchor=(0.47, 0), ncols=3, fontsize=6, frameon=False, **tight
    )


def _write_indices(region: Region, sounding: Sounding) -> None:
    rows = parts.index_rows(sounding)
    titles = [title for title, *_ in rows]
    values = [number(value, decimals).replace("-", "−") for _, value, decimals, _ in rows]
    if sounding.indices is not None and rows[0][1] > 0 and sounding.indices["el_pressure"].isnull():
        # The parcel is still buoyant at the top of the sounding, so there is more CAPE above it.
        values[0] = f"≥ {values[0]}"
    for column, left, align in ((titles, 0.1, "left"), (values, 1.38, "right")):
        region.inside(left=left).write(column, ha=align, fontsize=TICK_SIZE, linespacing=1.25)
    region.inside(left=1.42).write([row[-1] for row in rows], fontsize=TICK_SIZE, linespacing=1.25)


def sounding_part(sounding: Sounding, profile: xr.Dataset, width: float) -> Part:
    """Return a sounding's diagrams and indices, laid out for a width in inches."""

    def draw(region: Region, letters: Letters) -> None:
        if region.width > region.height:
            winds_region = region.cut("right", 1.9)
            indices_region = winds_region.cut("bottom", 1.15)
        else:
            winds_region = region.cut("bottom", 2.1)
            indices_region = winds_region.cut("right", 1.8).inside(top=0.35)
        _draw_skewt(region, sounding, profile, next(letters))
        if winds := parts.winds(sounding):
            _draw_hodograph(winds_region, winds, next(letters))
        _write_indices(indices_region, sounding)

    return Part(width, 3.4 if width >= WIDE else 5.3, draw)
