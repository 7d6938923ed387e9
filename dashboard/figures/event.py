"""An event's map in print, and as an animated loop."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from PIL import Image

from hookecho.dashboard.figures import paper
from hookecho.dashboard.figures.charts import chart_part
from hookecho.dashboard.figures.panels import draw_colour_bar
from hookecho.dashboard.figures.paper import TICK_SIZE, Letters, Part, Region, words
from hookecho.dashboard.scenes.event import EventScene
from hookecho.dashboard.scenes.event_map import CLASS_COLOURS, CLASSES, HOLLOW, EventMap
from hookecho.dashboard.scenes.radar_picture import COLUMNS, SHAPE
from hookecho.dashboard.scenes.scales import NO_ECHO, RED

_WIDTH = 5.8  # inches, of the map itself
_POINTS_A_PIXEL = 0.6
_MARKERS = {"circle": "o", "inverted_triangle": "v", "diamond": "D"}
_LOOP_MILLISECONDS = 350


def _draw_map(axes: Axes, shown: EventMap) -> None:
    if picture := shown.picture:
        table = np.round(255 * to_rgba_array(picture.colours)).astype(np.uint8)
        axes.imshow(
            table[picture.codes], origin="lower", extent=shown.view.edges, interpolation="none"
        )
    for line in shown.lines:
        style: dict[str, Any] = {
            "linestyle": (0, line.dash) if line.dash else "solid",
            "color": line.colour,
        }
        axes.plot(*line.points.T, linewidth=_POINTS_A_PIXEL * line.width, **style)
    for mark in shown.marks:
        style = {"marker": _MARKERS[mark.shape], "color": mark.colour, "markeredgecolor": "black"}
        axes.plot(mark.x, mark.y, markersize=_POINTS_A_PIXEL * mark.size, **style)
    for label in shown.labels:
        up, _, across = label.anchor.partition("_")
        box = {"facecolor": "white", "alpha": 0.85 * label.is_boxed, "linewidth": 0, "pad": 1.2}
        colour = "black" if label.is_boxed else "#555555"
        options = words(TICK_SIZE, va=up, ha=across or "center", bbox=box, color=colour)
        axes.text(label.x, label.y, label.text, clip_on=True, **options)
    left, right, bottom, top = shown.view.edges
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", facecolor=NO_ECHO, gid="map")
    axes.set_xlabel("km east", **words())
    axes.set_ylabel("km north", **words())
    axes.grid(False)


def _draw_key(axes: Axes) -> None:
    edged: dict[str, Any] = {"linestyle": "none", "markeredgecolor": "black"}
    keys = {
        f"{least:.0%}+": Line2D([], [], marker="o", color=colour, **edged)
        for least, colour in zip(CLASSES, CLASS_COLOURS, strict=True)
    }
    keys["Tornado"] = Line2D([], [], marker="v", color=HOLLOW, **edged)
    keys["Ended"] = Line2D([], [], marker="v", color=RED, **edged)
    spacing: dict[str, Any] = {
        "handletextpad": 0,
        "columnspacing": 0.8,
        "borderaxespad": 0,
        "borderpad": 0,
    }
    axes.legend(
        keys.values(),
        keys,
        loc="center",
        ncols=len(keys),
        frameon=False,
        fontsize=TICK_SIZE,
        **spacing,
    )
    axes.set_axis_off()


def event_part(scene: EventScene) -> Part:
    """Return the map with its colour bar and its key, over the storm's forecasts if it has them."""
    shown = scene.map
    height = _WIDTH / SHAPE

    def draw(region: Region, letters: Letters) -> None:
        _draw_key(region.cut("bottom", 0.25).add_axes())
        region = region.inside(left=0.55, top=0.25, bottom=0.4)
        bar = region.cut("right", 0.65).inside(left=0.1, right=0.43)
        if picture := shown.picture:
            scale = picture.scale
            units = "" if scale.units == "1" else f" ({scale.units})"
            draw_colour_bar(bar.add_axes(), scale, scale.title + units, upright=True)
        axes = region.add_axes()
        _draw_map(axes, shown)
        axes.set_title((next(letters) if scene.trend else "") + shown.title, **words(9))

    parts = [Part(_WIDTH + 1.2, height + 0.9, draw)]
    if scene.trend:
        parts.append(chart_part(scene.trend._replace(title="The chosen storm's forecasts")))
    return paper.stacked(parts)


def _frames(scenes: Iterable[EventScene]) -> Iterator[Image.Image]:
    for scene in scenes:
        figure = paper.draw_sheet(event_part(scene), scene.notes, None)
        dpi = COLUMNS / _WIDTH
        content = io.BytesIO()
        paper.save(figure, content, format="tiff", dpi=dpi)
        figure.clear()
        yield Image.open(content).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)


def loop_bytes(scenes: Iterable[EventScene]) -> bytes:
    """Return scenes, which have the same notes, as an animated GIF that repeats."""
    frames = _frames(scenes)
    content = io.BytesIO()
    options = {"save_all": True, "duration": _LOOP_MILLISECONDS, "loop": 0}
    next(frames).save(content, "gif", append_images=frames, **options)
    return content.getvalue()
