"""Panels of gridded fields in print, with their contours, marks, colour bars and compass."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.offsetbox import AnchoredOffsetbox, DrawingArea
from matplotlib.patches import FancyArrow
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from hookecho.dashboard.figures.paper import (
    PAGE_WIDTH,
    TICK_SIZE,
    Letters,
    Part,
    Region,
    make_room,
    small_ticks,
    words,
    wrapped,
)
from hookecho.dashboard.scenes import lines
from hookecho.dashboard.scenes.grid import Grid
from hookecho.dashboard.scenes.scales import FOLDED, NOT_OBSERVED, Scale
from hookecho.dashboard.scenes.scene import LINE_STYLES, Block, Compass, Panel, Panels, Section

_SECTOR_STEP = 2
"""Print takes every second pixel of a sector's raster, which still shows each gate."""

# These sizes are in inches.
_GAP = 0.07
_LEFT = 0.5
_BELOW = 0.36
_HEADER = 0.5
_TITLES = 0.2
_BAR = 0.44
_COMPASS = 1.5
_LETTER = 0.056


def _shape(grid: Grid) -> float:
    """Return a panel's height over its width. Beam coordinates are drawn as a square."""
    if grid.is_polar:
        return 1.0
    return float(np.ptp(lines.edges(grid.y)) / np.ptp(lines.edges(grid.x)))


def _draw_on_grid(axes: Axes, panel: Panel, grid: Grid, letter: str) -> None:
    axes.set_visible(not panel.is_blank)
    draw_panel(axes, panel, grid.x, grid.y, letter)
    axes.set_aspect(_shape(grid) * np.ptp(axes.get_xlim()) / np.ptp(axes.get_ylim()))
    axes.set_xlabel(grid.axis_labels[0], labelpad=1, **words())
    axes.set_ylabel(grid.axis_labels[1], labelpad=1, **words())


def _colours(scale: Scale) -> dict[str, Any]:
    colouring = scale.colouring()
    table = ListedColormap(colouring.palette).with_extremes(
        under=colouring.low_color, bad=NOT_OBSERVED
    )
    return {"cmap": table, "norm": Normalize(colouring.low, colouring.high)}


def draw_colour_bar(axes: Any, scale: Scale, label: str, upright: bool = False) -> None:
    """Fill some Axes with a scale's colour bar."""
    bar = axes.figure.colorbar(
        ScalarMappable(**_colours(scale)),
        cax=axes,
        orientation="vertical" if upright else "horizontal",
        ticks=MaxNLocator(4, steps=[1, 2, 5, 10]),
        format="{x:.4g}",
    )
    bar.set_label(label, labelpad=1, **words(TICK_SIZE))
    bar.outline.set_linewidth(0.5)
    axes.tick_params(labelsize=TICK_SIZE, length=2, pad=1.5)
    axes.set_gid("colour bar")


def _units(scale: Scale) -> str:
    return "" if scale.units == "1" else scale.units


def _with_units(scale: Scale) -> str:
    """Write a quantity's name and units, as in "Reflectivity (dBZ)"."""
    return f"{scale.title} ({scale.units})" if _units(scale) else scale.title


def draw_panel(axes: Axes, panel: Panel, x: np.ndarray, y: np.ndarray, letter: str = "") -> None:
    """Draw a panel's image and lines, which are the very lines that the page draws."""
    extent = (*lines.edges(x), *lines.edges(y))
    step = _SECTOR_STEP if panel.sector else 1
    every = slice(step // 2, None, step)
    shown = panel.raster(panel.values, every, every) * panel.scale.factor
    options: dict[str, Any] = {"origin": "lower", "extent": extent, "interpolation": "none"}
    if (np.abs(shown) >= FOLDED).any():
        # A colour map has too few special colours for the sector's outside, no echo and folding.
        axes.imshow(panel.scale.picture(shown)[..., None].view(np.uint8), **options)
    else:
        axes.imshow(shown, **options, **_colours(panel.scale))
    for name, points in panel.lines(x, y).items():
        colour, dashed = LINE_STYLES[name]
        style = (0, (3.5, 1.8)) if dashed else "solid"
        if len(points):
            axes.plot(*points.T, color=colour, linestyle=style, linewidth=0.6, gid=name)
    axes.set(xlim=extent[:2], ylim=extent[2:], gid="panel")
    axes.grid(False)
    small_ticks(axes)
    axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
    if label := (letter + panel.label).strip():
        backing = {"facecolor": "white", "linewidth": 0, "pad": 1.2}
        options = words(TICK_SIZE, va="top", bbox=backing, gid="label")
        axes.annotate(label, (0, 1), (3, -3), "axes fraction", "offset points", **options)


def draw_compass(axes: Axes, compass: Compass, corner: tuple[float, float]) -> None:
    """Draw arrows for the motion and north, above and left of `corner`, in fractions of the Axes."""
    width = 58 if compass.north is None else 92
    area = DrawingArea(width, 32)

    def arrow(name: str, start: np.ndarray, step: np.ndarray) -> None:
        look: dict[str, Any] = {
            "head_width": 4,
            "head_length": 5,
            "length_includes_head": True,
            "color": "black",
        }
        area.add_artist(FancyArrow(*start, *step, width=0.5, linewidth=0.3, gid=name, **look))

    def word(text: str, at: np.ndarray) -> None:
        area.add_artist(
            Text(at[0], at[1], text, ha="center", va="center", size=TICK_SIZE, color="black")
        )

    arrow("motion", np.array([12, 16]), np.array([34, 0]))
    word("Motion", np.array([29, 24]))
    word(compass.motion, np.array([29, 7]))
    if compass.north is not None:
        angle = np.radians(compass.north)
        north = np.array([np.sin(angle), np.cos(angle)])
        centre = np.array([76, 16])
        arrow("north", centre - 13 * north, 19 * north)
        word("N", centre + 11.5 * north)
    place: dict[str, Any] = {"bbox_to_anchor": corner, "bbox_transform": axes.transAxes}
    box = AnchoredOffsetbox("lower right", child=area, pad=0, borderpad=0, frameon=False, **place)
    box.set_clip_on(False)
    axes.add_artist(box)


def _draw_overlays(cells: list[list[Any]], block: Block) -> None:
    """Draw the outlines that reviewers made, and the line that the section follows."""
    for corners, label, colour in block.panels.outlines:
        for axes in itertools.chain(*cells):
            axes.fill(*corners.T, fill=False, color=colour, lw=1.2, gid="outline")
        top = corners[corners[:, 1].argmax()]
        look = {"fontsize": 6, "ha": "center", "va": "bottom", "clip_on": True}
        box = {"facecolor": "white", "edgecolor": colour, "alpha": 0.85, "pad": 1}
        cells[-1][-1].text(*top, label, bbox=box, parse_math=False, **look)
    if block.section:
        row, column = block.section.focus
        cells[row][column].plot(*block.section.cut.T, color=lines.OUTLINE_COLOUR, lw=1, gid="cut")


def draw_on_axes(given: list[Axes], block: Block, letters: Letters) -> None:
    """Draw each of a block's panels on one of a user's Axes, with its own colour bar."""
    panels = block.panels
    grid = panels.grid
    remaining = iter(given)
    cells = [[next(remaining) for _ in row] for row in panels.rows]
    for axes, panel in zip(given, (panel for row in panels.rows for panel in row), strict=True):
        make_room(axes, right=0.5, top=0.3 if panels.compass else 0)
        _draw_on_grid(axes, panel, grid, "" if panel.is_blank else next(letters))
        bar = axes.inset_axes((1.03, 0, 0.045, 1))
        draw_colour_bar(bar, panel.scale, _with_units(panel.scale), upright=True)
    # The title stands over the compass.
    given[0].set_title(block.title, pad=36 if panels.compass else 4, **words(9))
    _draw_overlays(cells, block)
    if panels.compass:
        draw_compass(given[0], panels.compass, (1, 1))


def _column_scales(panels: Panels) -> list[list[Scale]]:
    """Return the different scales in each column, from the top down."""
    columns = zip(*panels.rows, strict=True)
    return [list(dict.fromkeys(panel.scale for panel in column)) for column in columns]


def _draw_colour_bars(region: Region, scales: list[list[Scale]]) -> None:
    """Draw each column's colour bars under it, or one set in the middle if all have the same."""
    is_shared = all(each == scales[0] for each in scales)
    if is_shared:
        spare = max(region.width - 2.4, 0) / 2
        region = region.inside(left=spare, right=spare)
        scales = scales[:1]
    for column, own in zip(region.split("left", [1] * len(scales)), scales, strict=True):
        for k, scale in enumerate(own):
            bar = column.inside(0.16, 0.16, top=k * _BAR + 0.02).cut("top", 0.08)
            label = _with_units(scale) if is_shared else _units(scale)
            draw_colour_bar(bar.add_axes(), scale, label)


def panels_part(block: Block, least_width: float = 0) -> Part:
    """Return a block's title, compass, panels and colour bars."""
    panels = block.panels
    grid = panels.grid
    scales = _column_scales(panels)
    columns = len(scales)
    rows = len(panels.rows)
    shape = _shape(grid)
    has_titles = any(each != scales[0] for each in scales)
    header = _HEADER if panels.compass or len(block.title) > 40 else _HEADER - 0.2
    top = header + (_TITLES if has_titles else 0)
    bottom = _BELOW + _BAR * max(map(len, scales))

    def draw(region: Region, letters: Letters) -> None:
        area = region.inside(_LEFT, 0.1, top, bottom)
        side = min(area.width / columns - _GAP, (area.height / rows - _GAP) / shape)
        width = columns * (side + _GAP)
        height = rows * (side * shape + _GAP)
        area = Region(area.host, area.left, area.bottom + area.height - height, width, height)
        cells = [
            [
                cell.inside(right=_GAP, top=_GAP).add_axes()
                for cell in row.split("left", [1] * columns)
            ]
            for row in area.split("top", [1] * rows)
        ]
        for (row, column), axes in np.ndenumerate(np.array(cells, object)):
            panel = panels.rows[row][column]
            _draw_on_grid(axes, panel, grid, "" if panel.is_blank else next(letters))
            axes.tick_params(labelbottom=row == rows - 1, labelleft=column == 0)
            axes.xaxis.label.set_visible(row == rows - 1)
            axes.yaxis.label.set_visible(column == 0)
            if row == 0 and has_titles:
                fits = len(panel.scale.title) * _LETTER <= side + _GAP
                axes.set_title(panel.scale.title if fits else panel.scale.short, pad=3, **words())
        _draw_overlays(cells, block)
        bars = Region(area.host, area.left, area.bottom - bottom, width - _GAP, bottom - _BELOW)
        _draw_colour_bars(bars, scales)

        room = region.width - 0.1
        if panels.compass:
            room -= _COMPASS
            across = (region.width - _LEFT - 0.1) / side
            lift = (top - header + _GAP) / (side * shape)
            draw_compass(cells[0][0], panels.compass, (across, 1 + lift))
        region.inside(top=0.08).write(wrapped(block.title, 0.8 * room), fontsize=9, weight="bold")

    # Panels fill the least width, and shrink to as little as an inch to stay within a page.
    filling, fitting = (
        np.array([max(least_width, 3.4), PAGE_WIDTH]) - _LEFT - 0.1
    ) / columns - _GAP
    usual = 2.2 if grid.is_polar else 1.38  # A sector has far more cells to show.
    side = min(max(filling, min(fitting, usual), 1), 2.8, 2.8 / shape)
    width = max(_LEFT + columns * (side + _GAP) + 0.1, least_width, 3.4)
    return Part(width, top + rows * (side * shape + _GAP) + bottom, draw)


def section_part(section: Section, units: str) -> Part:
    """Return a vertical section, whose distances are in `units`."""

    def draw(region: Region, letters: Letters) -> None:
        axes = region.inside(_LEFT, 0.17, 0.25, 0.45).add_axes()
        draw_panel(axes, section.panel, section.distances, section.km, next(letters))
        axes.set_aspect("auto")
        axes.set_title(f"{section.panel.scale.title} {section.where}", pad=3, **words())
        axes.set_xlabel(f"Distance ({units})", labelpad=1, **words())
        axes.set_ylabel("Height (km)", labelpad=1, **words())

    return Part(3.4, 2.2, draw)
