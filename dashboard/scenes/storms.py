"""Scenes of storms and composites under their attributions."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import xarray as xr

from hookecho import core
from hookecho.core.dataset.polar import TILTS
from hookecho.core.weather.thermo import KNOT
from hookecho.dashboard.scenes import lines
from hookecho.dashboard.scenes.forecast_map import MAP_CAPTION, with_map
from hookecho.dashboard.scenes.grid import Display, Grid
from hookecho.dashboard.scenes.scales import FOLDED
from hookecho.dashboard.scenes.scene import (
    Block,
    Compass,
    Contours,
    Panel,
    Panels,
    Scene,
    Section,
    Sounding,
)
from hookecho.dashboard.scenes.words import attribution_units

FindIndices = Callable[[xr.Dataset], xr.Dataset] | None
_MOST_CONTOURED = 0.005
"""The share of a polar scan's gates that may lie inside contours."""


class Sheet(NamedTuple):
    """One storm or composite, with what is laid over it. Each Dataset holds one scan."""

    title: str
    storm: xr.Dataset
    attribution: xr.Dataset | None = None
    marked: xr.DataArray | None = None
    """Points to stipple, over `field` and the grid."""
    flagged: xr.DataArray | None = None
    """Points to hatch, likewise."""
    rival: xr.Dataset | None = None
    """A second model's attribution."""
    profile: xr.Dataset | None = None
    """The profile that the storm's sounding was interpolated from."""
    forecast_map: xr.DataArray | None = None
    """From `core.predict_map`."""


def is_map(attribution: xr.Dataset | None) -> bool:
    """Return whether an attribution varies across a panel, and so has contours."""
    if attribution is None:
        return False
    return core.METHODS[attribution.attrs["method"]].result not in ("field", "height")


def compass(grid: Grid, storm: xr.Dataset) -> Compass | None:
    """Return which way a scan's panels face, or None if they don't follow its motion."""
    if not grid.along_motion:
        return None
    details = storm.variables
    if "motion_u" not in details:
        return Compass()
    u = float(details["motion_u"].values[0])
    v = float(details["motion_v"].values[0])
    if not np.hypot(u, v) > 0:
        return Compass()
    north = float(np.degrees(np.arctan2(v, u)))
    if "mirrored" in details and details["mirrored"].values[0]:
        north = 180 - north
    coming_from = np.degrees(np.arctan2(-u, -v)) % 360
    return Compass(north, f"{coming_from:03.0f}/{np.hypot(u, v) / KNOT:.0f} kt")


class Volume:
    """A sheet as arrays of (field, height, y, x), from which panels are cut."""

    def __init__(self, sheet: Sheet, grid: Grid, display: Display) -> None:
        self.sheet = sheet
        self.grid = grid
        self.display = display
        self.values = grid.images(sheet.storm)
        self.attribution = grid.stack(sheet.attribution)
        self._marked = self._chosen(sheet.marked)
        self._flagged = self._chosen(sheet.flagged)
        self.smooth = lines.smoothed(self.attribution, display.smoothing)
        is_contoured = display.contours and is_map(sheet.attribution)
        self.levels = self._contour_levels(self.smooth) if is_contoured else ()
        self._rival: Contours | None = None
        if display.contours and is_map(sheet.rival):
            theirs = lines.smoothed(grid.stack(sheet.rival), display.smoothing)
            self._rival = Contours(theirs, self._contour_levels(theirs))

    def _contour_levels(self, smooth: np.ndarray) -> tuple[float, ...]:
        """Return a map's levels. Gates are so small that a noisy map's contours would hide them."""
        if not self.grid.is_polar:
            return lines.contour_levels(smooth)
        strength = np.nan_to_num(np.abs(smooth[..., ::2, ::2]))
        return lines.contour_levels(smooth, float(np.quantile(strength, 1 - _MOST_CONTOURED)))

    def _chosen(self, points: xr.DataArray | None) -> np.ndarray | None:
        if points is None:
            return None
        return self.grid.stack(points.expand_dims("storm").to_dataset("field")) == 1

    def _panel(self, field: str, *index: int | slice | np.ndarray) -> Panel:
        at = (self.grid.fields.index(field), *index)
        return Panel(
            self.values[at],
            self.grid.scale(field, self.display.palette),
            attribution=self.attribution[at],
            contours=Contours(self.smooth[at], self.levels) if self.levels else None,
            rival=self._rival and self._rival._replace(values=self._rival.values[at]),
            hatched=None if self._flagged is None else self._flagged[at],
            dotted=None if self._marked is None else self._marked[at],
        )

    def caption(self) -> str:
        """Say how to read the contours and marks."""
        sheet = self.sheet
        parts = []
        if self.levels and sheet.attribution is not None:
            units = sheet.attribution.attrs.get(
                "units", attribution_units(sheet.attribution.method)
            )
            levels = ", ".join(f"{level:g}" for level in self.levels)
            parts.append(f"Solid raises, dashed lowers: ±{levels} {units}.")
        if self._rival and self._rival.levels and sheet.rival is not None:
            parts.append(f"Pink: {sheet.rival.model}, from {self._rival.levels[0]:g}.")
        if sheet.flagged is not None:
            parts.append("Hatched: probably spurious.")
        shown = self.values
        if self.grid.is_polar:
            fields = [self.grid.fields.index(name) for name in self.display.fields]
            shown = shown[fields][:, list(map(self.grid.height_index, self.display.heights))]
        if np.isnan(shown).any():
            parts.append("Grey: not observed.")
        if (shown == FOLDED).any():
            parts.append("Purple: range folded.")
        return " ".join(parts)

    def _scanned_at(self, height: float) -> float:
        """Return the true elevation, where another tilt of the radar stands in for the store's."""
        name = dict(zip(TILTS, ("lower_tilt", "upper_tilt"), strict=True)).get(height)
        if name not in self.sheet.storm:
            return height
        true = self.sheet.storm[name].item()
        return round(true, 1) if np.isfinite(true) else height

    def panels(self) -> Panels:
        """Return the display's fields across, and its heights upward."""
        grid = self.grid
        rows = []
        for height in self.display.heights[::-1]:
            row = [self._panel(field, grid.height_index(height)) for field in self.display.fields]
            row[0] = row[0]._replace(label=grid.height_name(self._scanned_at(height)))
            rows.append(row)
        caption = self.caption()
        if (probability := self.sheet.forecast_map) is not None:
            place = probability.attrs.get("at", "")
            rows = with_map(rows, grid, probability, place)
            caption += f" {MAP_CAPTION}" if place else ""
        storm = self.sheet.storm
        return Panels(grid, rows, caption, compass(grid, storm)).north_up(storm)

    def section(
        self,
        field: str,
        height: float,
        point: tuple[int, int] | None,
        direction: Literal["along", "across"],
    ) -> Section:
        """Cut through the cell `point`, or without one through the strongest attribution."""
        grid = self.grid
        strength = np.nan_to_num(np.abs(self.smooth)).sum(axis=(0, 1))
        strongest = np.unravel_index(strength.argmax(), strength.shape)
        has_peak = is_map(self.sheet.attribution) and strength.any()
        row, column = point or (strongest if has_peak else np.floor_divide(strength.shape, 2))
        # An image has even rows, so uneven heights are repeated onto their finest spacing.
        km = grid.heights / 1000
        spacing = np.diff(km).min(initial=1.0)
        even = np.arange(km[0], km[-1] + spacing / 2, spacing)
        nearest = np.abs(even[:, None] - km).argmin(axis=1)
        if direction == "along":
            panel = self._panel(field, nearest, int(row))
            distances = grid.x
            cut = np.c_[lines.edges(grid.x), grid.y[[row, row]]]
            where = f"y = {grid.y[row]:.1f} {grid.units}"
        else:
            panel = self._panel(field, nearest, slice(None), int(column))
            distances = grid.y
            cut = np.c_[grid.x[[column, column]], lines.edges(grid.y)]
            where = f"x = {grid.x[column]:.1f} {grid.units}"
        where = f"{direction} the motion, {where}" if grid.along_motion else f"at {where}"
        focus = (self.display.heights[::-1].index(height), self.display.fields.index(field))
        panel = panel._replace(hatched=None, rival=None)
        return Section(panel, distances, even, where, focus, cut)

    def block(self, find_indices: FindIndices = None) -> Block:
        """Return the panels, with the sounding if the storm's store has soundings."""
        sheet = self.sheet
        sounding = None
        if "level" in sheet.storm.dims or sheet.profile is not None:
            sounding = Sounding(sheet.storm, sheet.attribution, sheet.profile, (), find_indices)
        return Block(sheet.title, self.panels(), sounding)


def sheet_notes(sheets: Sequence[Sheet]) -> list[str]:
    """Return what a reader must be told of some sheets: the method, and any caveat."""
    notes = []
    for sheet in sheets:
        if (maps := sheet.attribution) is not None:
            notes.append(f"{core.METHODS[maps.method].title} of {maps.model}.")
        for result in (sheet.storm, sheet.attribution, sheet.rival):
            notes.append("" if result is None else result.attrs.get("caveat", ""))
    return [note for note in dict.fromkeys(notes) if note]


def sheets_scene(
    sheets: Sequence[Sheet],
    grid: Grid,
    display: Display,
    levels: Sequence[float] | Literal["shared", "own"] = "shared",
    find_indices: FindIndices = None,
) -> Scene:
    """Return a scene of sheets side by side.

    Parameters
    ----------
    sheets, grid, display
        What to show, on which grid, and how.
    levels
        The contours' positive levels. "shared" takes those of the strongest sheet for all, and
        "own" gives each its own, for maps that are in different units.
    find_indices
        See `Sounding`.
    """
    volumes = [Volume(sheet, grid, display) for sheet in sheets]
    if not isinstance(levels, str) or levels == "shared":
        chosen = max(each.levels for each in volumes) if isinstance(levels, str) else tuple(levels)
        for volume in volumes:
            volume.levels = volume.levels and chosen
    return Scene([volume.block(find_indices) for volume in volumes], notes=sheet_notes(sheets))
