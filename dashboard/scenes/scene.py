"""The parts of a scene."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import xarray as xr

from hookecho import core
from hookecho.dashboard.scenes import lines
from hookecho.dashboard.scenes.grid import Grid
from hookecho.dashboard.scenes.scales import BLANK, BLUE, NEUTRAL, Scale
from hookecho.dashboard.scenes.sector import Sector

BEAM_COORDINATES = "Beam coordinates: the radar is below, and azimuth rises to the right."


class Contours(NamedTuple):
    """Solid lines at `levels` of `values`, which are (y, x), and dashed ones at their negatives."""

    values: np.ndarray
    levels: tuple[float, ...]


class Panel(NamedTuple):
    """What one panel shows. Arrays are (y, x), in the store's units."""

    values: np.ndarray
    scale: Scale
    label: str = ""
    attribution: np.ndarray | None = None
    """The unsmoothed map, for the readout."""
    contours: Contours | None = None
    rival: Contours | None = None
    """A second model's contours, which have another colour."""
    hatched: np.ndarray | None = None
    dotted: np.ndarray | None = None
    sector: Sector | None = None
    """If it is given, the arrays are (gate, ray), and are drawn where they lie on its map."""

    @property
    def is_blank(self) -> bool:
        """Whether it only holds a place in its row, and so has no frame."""
        return bool(self.values.flat[0] == BLANK)

    def raster(self, values: np.ndarray, rows: Any, columns: Any) -> np.ndarray:
        """Return one of the panel's arrays at some rows and columns of the grid."""
        if self.sector:
            return self.sector.raster(values, rows, columns, BLANK)
        return values[rows][:, columns]

    def cropped(self, rows: slice, columns: slice) -> "Panel":
        """Return a part of the panel. A sector stays whole, and its lines are cut as they are made."""
        if self.sector:
            return self
        parts: dict[str, Any] = {}
        for name, value in self._asdict().items():
            if isinstance(value, np.ndarray):
                parts[name] = value[rows, columns]
            elif isinstance(value, Contours):
                parts[name] = value._replace(values=value.values[rows, columns])
        return self._replace(**parts)

    def lines(self, x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        """Return everything that is drawn over the image, by the names of `LINE_STYLES`."""
        if sector := self.sector:
            found = self._replace(sector=None).lines(sector.azimuths, sector.ranges)
            found["edge"] = sector.outline
            return {name: sector.within(points, x, y) for name, points in found.items()}
        marks = [lines.hatch(x, y, self.hatched), lines.dots(x, y, self.dotted)]
        found = {"over": np.concatenate(marks), "up": lines.NO_LINE, "down": lines.NO_LINE}
        if self.contours:
            found["up"], found["down"] = lines.contour_lines(x, y, *self.contours)
        if self.rival:
            found["rival_up"], found["rival_down"] = lines.contour_lines(x, y, *self.rival)
        return found


LINE_STYLES = {
    "edge": (NEUTRAL, False),
    "over": (lines.MARK_COLOUR, False),
    "up": (lines.CONTOUR_COLOUR, False),
    "down": (lines.CONTOUR_COLOUR, True),
    "rival_up": (lines.RIVAL_COLOUR, False),
    "rival_down": (lines.RIVAL_COLOUR, True),
}
"""The colour of each of a panel's lines, and whether it is dashed."""


class Compass(NamedTuple):
    """Which way a storm's panels face. Its motion is to the right."""

    north: float | None = None
    """Degrees clockwise from the top of a panel, if they are known."""
    motion: str = ""
    """As in "240/25 kt"."""


class Outline(NamedTuple):
    """A closed region that somebody drew, as (corner, xy) in the grid's units."""

    corners: np.ndarray
    label: str = ""
    colour: str = lines.OUTLINE_COLOUR


class Panels(NamedTuple):
    """Rows of panels on one grid, the top row first."""

    grid: Grid
    rows: list[list[Panel]]
    caption: str = ""
    """How to read the contours and marks, with their levels and units."""
    compass: Compass | None = None
    outlines: tuple[Outline, ...] = ()
    """They are drawn on every panel."""

    def north_up(self, storm: xr.Dataset) -> "Panels":
        """Return the panels of a polar scan in its true geometry, and say how they are drawn."""
        if not self.grid.is_polar:
            return self
        grid = self.grid.north_up(storm)
        sector = grid.sector
        where = "North is up." if sector else BEAM_COORDINATES
        if sector and sector.distance:
            where += f" The centre is {sector.distance:.0f} km from the radar, at {sector.azimuth:03.0f}°."
        rows = [[panel._replace(sector=sector) for panel in row] for row in self.rows]
        return self._replace(grid=grid, rows=rows, caption=f"{where} {self.caption}".strip())


class Trace(NamedTuple):
    """Another profile, drawn thinly behind a sounding. Without a colour it is red and green."""

    label: str
    profile: xr.Dataset
    colour: str = ""


@dataclass(frozen=True, eq=False)
class Sounding:
    """A skew-T and a hodograph. What is slow to work out waits until it is drawn."""

    storm: xr.Dataset
    """One scan."""
    attribution: xr.Dataset | None = None
    given: xr.Dataset | None = None
    """The profile that the scan's sounding was interpolated from, which has finer levels."""
    others: tuple[Trace, ...] = ()
    find_indices: Callable[[xr.Dataset], xr.Dataset] | None = None
    """Stands in for `core.sounding_indices`, so that a server can share out that work."""
    has_parcel: bool = True

    @cached_property
    def seen(self) -> xr.Dataset | None:
        """The profile on the model's own levels, or None if the scan has no sounding."""
        return core.storm_profile(self.storm)

    @property
    def profile(self) -> xr.Dataset | None:
        """The profile to draw."""
        return self.seen if self.given is None else self.given

    @cached_property
    def indices(self) -> xr.Dataset | None:
        """The result of `core.sounding_indices`, with the parcel's path."""
        if self.profile is None or not self.has_parcel:
            return None
        return (self.find_indices or core.sounding_indices)(self.profile)


class Section(NamedTuple):
    """A vertical cut through a storm. The panel's arrays are (height, distance)."""

    panel: Panel
    distances: np.ndarray
    km: np.ndarray
    """The heights, evenly spaced."""
    where: str
    """As in "along the motion, y = 3.0 km"."""
    focus: tuple[int, int]
    """The row and column of the panel that the cut is drawn on."""
    cut: np.ndarray
    """Its two ends there, as (end, xy)."""


class Block(NamedTuple):
    """One storm or composite: its panels, and its sounding if it has one."""

    title: str
    panels: Panels
    sounding: Sounding | None = None
    section: Section | None = None


class Series(NamedTuple):
    """One thing on a chart. A "band" is a filled outline. Bars have names for `x`."""

    x: np.ndarray
    y: np.ndarray
    label: str = ""
    kind: Literal["line", "points", "band", "bars", "guide"] = "line"
    """A "guide" is a faint line, with its label written at its last point."""
    colour: str = BLUE
    dashed: bool = False
    notes: tuple[str, ...] = ()
    """A few words on each point, for the readout."""


class Axis(NamedTuple):
    """An axis of a chart. Without limits it fits the data."""

    label: str = ""
    limits: tuple[float, float] | None = None
    log: bool = False
    percent: bool = False
    ticks: tuple[tuple[float, str], ...] = ()


class Chart(NamedTuple):
    """Curves or bars."""

    title: str
    x: Axis
    y: Axis
    series: tuple[Series, ...]
    square: bool = False


@dataclass(frozen=True, eq=False)
class Scene:
    """A whole view: blocks side by side, then charts, over notes that must go wherever it goes."""

    blocks: list[Block] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
