"""A study in print: a description under its mask, over those of all the variants."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from hookecho.dashboard.figures.charts import chart_part, draw_element
from hookecho.dashboard.figures.panels import draw_colour_bar, draw_panel
from hookecho.dashboard.figures.paper import (
    PAGE_WIDTH,
    Letters,
    Part,
    Region,
    beside,
    padded,
    stacked,
    words,
    wrapped,
)
from hookecho.dashboard.plots.study import gallery_columns, gallery_element
from hookecho.dashboard.scenes.scales import RED
from hookecho.dashboard.scenes.scene import Panel
from hookecho.dashboard.scenes.study import TRUTH_COLOURS, Gallery, StudyScene, map_title
from hookecho.dashboard.scenes.study_map import DEGREES, StudyMap

_MAP = PAGE_WIDTH / 2 - 0.67
"""The width of a map, in inches."""


def _halo(width: float) -> dict[str, Any]:
    """Return the style of a black mark that shows on any colour."""
    return {"color": "black", "path_effects": [withStroke(linewidth=width, foreground="white")]}


def _degrees(value: float, hemispheres: str) -> str:
    """Write a longitude or latitude as in "4°W". `hemispheres` has the positive one first."""
    value = round((value + 180) % 360 - 180, 6)
    return f"{abs(value):g}°{hemispheres[int(value < 0)] if value % 180 else ''}"


def _name_places(axes: Axes, place: StudyMap) -> None:
    """Mark every named place, and name those that there is room for, nearest the target first."""
    places = [*place.places, *place.moved]
    if not places:
        return
    where = np.array([(x, y) for x, y, _ in places])
    axes.plot(*where.T, "o", markersize=1.6, gid="places", **_halo(1.4))
    left, right, bottom, top = place.extent
    inches = (where - (left, bottom)) * (1, place.aspect) * _MAP / (right - left)
    written: list[tuple[float, float, float]] = []
    for k in np.argsort(np.hypot(*(where - (place.target or where[0])).T)):
        x, y, name = places[k]
        half = 0.026 * len(name) + 0.03
        middle = np.clip(inches[k, 0], half, _MAP - half)
        level = inches[k, 1]
        is_crowded = any(
            abs(middle - u) < half + w and abs(level - v) < 0.16 for u, v, w in written
        )
        if not is_crowded and left < x < right and bottom < y < top:
            written.append((middle, level, half))
            offset = (72 * (middle - inches[k, 0]), 4.5)
            style = words(6, ha="center", gid="name", **_halo(1.6))
            axes.annotate(name, (x, y), offset, textcoords="offset points", **style)


def _map_part(panel: Panel, scene: StudyScene, is_named: bool) -> Part:
    place = scene.map

    def draw(region: Region, letters: Letters) -> None:
        axes = region.inside(0.55, 0.12, 0.3, 0.75).add_axes()
        # Off a river's course the map is white, since grey means "not compared".
        values = np.where(place.points < 0, -1, panel.values)
        draw_panel(axes, Panel(values, panel.scale), place.x, place.y)
        axes.images[0].set_cmap(axes.images[0].get_cmap().with_extremes(under="white"))
        shadow = [withStroke(linewidth=0.9, foreground="0.3")]
        hatching = place.hatching(panel.hatched).T
        axes.plot(*hatching, color="white", linewidth=0.5, path_effects=shadow, gid="hatching")
        if len(place.outlines):
            axes.plot(*place.outlines.T, linewidth=0.6, gid="outlines", **_halo(1.1))
        for name, outline in scene.truth.items():
            axes.plot(*outline.T, color=TRUTH_COLOURS[name], linewidth=1.2, gid=name)
        if is_named:
            _name_places(axes, place)
        if place.target is not None:
            square = {"markerfacecolor": "none", "markeredgewidth": 1.4, "markersize": 6}
            axes.plot(*place.target, "s", gid="target", **square, **_halo(2.6) | {"color": RED})
        axes.set_aspect(place.aspect, anchor="N")
        axes.set_title(next(letters) + map_title(panel), **words())
        axes.set_xlabel(place.labels[0], labelpad=1, **words())
        axes.set_ylabel(place.labels[1], labelpad=1, **words())
        if place.labels == DEGREES:
            axes.set(xlabel="Longitude", ylabel="Latitude")
            axes.xaxis.set_major_formatter(lambda value, _: _degrees(value, "EW"))
            axes.yaxis.set_major_formatter(lambda value, _: _degrees(value, "NS"))
        bar = region.inside(0.75, 0.32, bottom=0.25).cut("bottom", 0.08).add_axes()
        draw_colour_bar(bar, panel.scale, "")

    left, right, bottom, top = place.extent
    shape = np.clip(abs((top - bottom) / (right - left)) * place.aspect, 0.5, 1.15)
    return Part(_MAP + 0.67, _MAP * shape + 1.05, draw)


def _gallery_part(gallery: Gallery, width: float) -> Part:
    columns = gallery_columns(gallery, most=8)
    high, wide = gallery.mosaic(columns)[0].shape

    def draw(region: Region, letters: Letters) -> None:
        axes = region.inside(0.1, 0.1, 0.3, 0.05).add_axes(gid="gallery")
        draw_element(axes, gallery_element(gallery, columns, ["matplotlib"]))
        axes.set_axis_off()
        axes.set_anchor("N")
        title = f"{next(letters)}Each member's own description, on the scale of importance"
        axes.set_title(title, **words())
        for name in axes.texts:
            name.set_parse_math(False)

    return Part(width, min((width - 0.2) * high / wide, 0.5 * width + high / wide) + 0.35, draw)


def study_part(scene: StudyScene) -> Part:
    """Return a study's title, over its two maps, over its shares and its gallery."""

    def draw_title(region: Region, _: Letters) -> None:
        region.write(wrapped(scene.title, 0.8 * region.width), fontsize=9, weight="bold")

    # Names would hide the hatching, so they go on the other map.
    importance = _map_part(scene.importance, scene, is_named=False)
    distance = _map_part(scene.distance, scene, is_named=True)
    shares = chart_part(scene.shares, width=1.9)
    gallery = _gallery_part(scene.gallery, PAGE_WIDTH - shares.width)
    title = Part(PAGE_WIDTH, 0.2, draw_title)
    below = beside([padded(shares, gallery.height), gallery])
    return stacked([title, beside([importance, distance]), below])
