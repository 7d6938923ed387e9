"""The fields and axes of a store, and a choice of which to show."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from hookecho.core.dataset.fields import RADAR_FIELDS, Field, gridded_fields, vertical_axis
from hookecho.core.dataset.polar import CENTRE_UNITS, ZDR_BACKGROUND, is_polar
from hookecho.core.dataset.schema import METRES
from hookecho.core.support.errors import HookechoError
from hookecho.dashboard.scenes.scales import EMPTY, FOLDED, PALETTES, Scale, field_scale
from hookecho.dashboard.scenes.sector import Sector

_FIRST_HEIGHTS = (2000, 6000, 10000)
_SAMPLED_SCANS = 16
_MOST_FIELDS_AT_FIRST = 6
_DUAL_POL = ("correlation_coefficient", "differential_reflectivity", "specific_differential_phase")
_POLAR_ORDER = ("reflectivity", "radial_velocity", *_DUAL_POL)
_POLAR_FIELDS_AT_FIRST = 3
_WEAKEST_DUAL_POL = 10.0  # dBZ, below which the usual grid has no dual polarisation


class Display(NamedTuple):
    """How panels are drawn. `heights` are values on the vertical axis, lowest first."""

    fields: tuple[str, ...]
    heights: tuple[float, ...]
    smoothing: float = 1.0
    contours: bool = True
    palette: str = "NWS"


def _typical_range(field: xr.DataArray) -> tuple[float, float]:
    """Return the range of nearly all the values in a few scans from all through a store."""
    rows = np.linspace(0, len(field) - 1, _SAMPLED_SCANS).astype(int)
    values = field[np.unique(rows)].values
    values = values[np.isfinite(values)]
    if not len(values):
        return 0.0, 1.0
    low, high = np.percentile(values, [0.1, 99.9])
    return float(low), float(high)


def _matching(have: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the coordinates that two axes share, in each of them."""
    tolerance = 1e-3 * np.abs(np.diff(wanted)).min(initial=1000.0)
    in_have, in_wanted = np.nonzero(np.abs(np.subtract.outer(have, wanted)) <= tolerance)
    return in_have, in_wanted


class Grid:
    """What a dataset's panels have in common.

    Parameters
    ----------
    storms
        Storms, or composites of them, with the storms along the first dimension of each field.
    overrides
        Records to use in place of the store's own, such as those of a model's spec.

    Attributes
    ----------
    fields : list of str
        The gridded fields.
    vertical : str or None
        The name of the vertical axis.
    heights : numpy.ndarray
        Its coordinates. Without a vertical axis there is one height, of 0.
    x, y : numpy.ndarray
        The cells' centres in `units`, which are the store's coordinates times `factor`.
    plane : tuple of str
        The names of the horizontal axes, the upward one first.
    coordinates : dict of str to numpy.ndarray
        The store's own coordinates, by axis.
    along_motion : bool
        Whether x points along the storms' motion.
    is_polar : bool
        Whether the cells are a radar's gates. The grid is then in beam coordinates: x is degrees of
        azimuth and y is kilometres of range, both from the centre. `north_up` gives one scan's map.
    sector : Sector or None
        On such a map, where the scan lies.
    """

    def __init__(self, storms: xr.Dataset, overrides: Mapping[str, Field] | None = None) -> None:
        records = {k: (overrides or {}).get(k, v) for k, v in gridded_fields(storms).items()}
        self.is_polar = is_polar(storms.dims)
        self.sector: Sector | None = None
        in_order = [name for name in _POLAR_ORDER if self.is_polar and name in records]
        self.fields = list(dict.fromkeys([*in_order, *records]))
        self.vertical = vertical_axis(storms)
        self.heights = storms[self.vertical].values.astype(float) if self.vertical else np.zeros(1)
        self.plane = ("range", "azimuth") if self.is_polar else ("y", "x")
        up, across = self.plane
        self.coordinates = {
            axis: storms[axis].values for axis in (self.vertical, up, across) if axis
        }

        stated = str(storms["range" if self.is_polar else "x"].attrs.get("units", ""))
        has_radar = not RADAR_FIELDS.keys().isdisjoint(records)
        in_metres = METRES.measured_in(stated) or (has_radar and not stated)
        self.factor = 1e-3 if in_metres else 1.0
        self.units = "km" if in_metres else "cells" if stated in ("", "1", "cell") else stated
        self.y_units = self.units
        self.x = storms[across].values * (1.0 if self.is_polar else self.factor)
        self.y = storms[up].values * self.factor
        self.axis_labels = f"x ({self.units})", f"y ({self.units})"
        if self.is_polar:
            self.units = "cells" if storms[across].attrs.get("units") == "cell" else "°"
            self.axis_labels = f"Azimuth ({self.units})", f"Range ({self.y_units})"
        has_motion = "motion_u" in storms and bool(np.isfinite(storms["motion_u"].values).any())
        self.along_motion = (has_radar or has_motion) and not self.is_polar
        self.along_motion &= storms.attrs.get("frame") != "north-up"

        self._scales: dict[tuple[str, str], Scale] = {}
        for name, record in records.items():
            is_fixed = None not in (record.colours.low, record.colours.high)
            typical = (0.0, 1.0) if is_fixed else _typical_range(storms[name])
            for palette in PALETTES:
                self._scales[name, palette] = field_scale(record, palette, typical)

    def north_up(self, storm: xr.Dataset) -> "Grid":
        """Return the map of a polar scan. Any other scan, or a composite, keeps this grid."""
        azimuth, metres = (
            float(storm.variables[name].values.flat[0]) if name in storm else np.nan
            for name in CENTRE_UNITS
        )
        if self.is_polar and self.y.min() >= 0 and np.isnan(azimuth + metres):
            azimuth = metres = 0.0  # The coordinates are measured from the radar itself.
        if (self.units, self.y_units) != ("°", "km") or np.isnan(azimuth + metres):
            return self
        mapped = copy.copy(self)
        mapped.sector = Sector(self.x, self.y, azimuth, metres / 1000)
        mapped.x = mapped.sector.x
        mapped.y = mapped.sector.y
        mapped.units = "km"
        mapped.axis_labels = "East (km)", "North (km)"
        return mapped

    def unmapped(self, places: np.ndarray) -> np.ndarray:
        """Turn (point, xy) on this grid into the coordinates of the grid that it is a map of."""
        return np.column_stack(self.sector.from_map(*places.T)) if self.sector else places

    def scale(self, field: str, palette: str = "NWS") -> Scale:
        """Return a field's colour scale."""
        return self._scales[field, palette]

    def has_palettes(self, field: str) -> bool:
        """Return whether the choice of palette affects a field."""
        return len({self.scale(field, palette) for palette in PALETTES}) > 1

    def height_index(self, height: float) -> int:
        """Return the position of the nearest height."""
        return int(np.abs(self.heights - height).argmin())

    def height_number(self, height: float) -> str:
        """Write a height in kilometres, or a tilt in degrees, without its units."""
        return f"{height / 1000 if self.vertical == 'height' else height:g}"

    @property
    def height_units(self) -> str:
        """The units of `height_number`."""
        return {"height": "km", "tilt": "°", None: ""}[self.vertical]

    def height_name(self, height: float) -> str:
        """Write a height as in "2 km". Without a vertical axis it has no name."""
        if not self.vertical:
            return ""
        return f"{self.height_number(height)} {self.height_units}".replace(" °", "°")

    def display(
        self,
        fields: Sequence[str] | None = None,
        heights: Sequence[float] | None = None,
        smoothing: float = 1.0,
        contours: bool = True,
        palette: str = "NWS",
    ) -> Display:
        """Return a `Display` of these fields at the nearest heights, or of the usual ones."""
        for name in fields or ():
            if name not in self.fields:
                raise HookechoError(f"there is no field {name!r}; choose from {self.fields}")
        if palette not in PALETTES:
            raise HookechoError(f"there is no palette {palette!r}; choose from {PALETTES}")
        if heights is None:
            lowest = self.heights[: 1 if self.is_polar else 3].tolist()
            heights = _FIRST_HEIGHTS if self.vertical == "height" else lowest
        nearest = sorted({float(self.heights[self.height_index(each)]) for each in heights})
        most = _POLAR_FIELDS_AT_FIRST if self.is_polar else _MOST_FIELDS_AT_FIRST
        shown = tuple(fields or self.fields[:most])
        return Display(shown, tuple(nearest), smoothing, contours, palette)

    def stack(self, result: xr.Dataset | None) -> np.ndarray:
        """Return a result's first scan as (field, height, y, x), with NaN wherever it has none."""
        shape = (len(self.fields), len(self.heights), len(self.y), len(self.x))
        stacked = np.full(shape, np.nan, np.float64)
        if result is None:
            return stacked
        shared = self._shared_cells(result)
        for name, field in zip(self.fields, stacked, strict=True):
            if name not in result.variables:
                continue
            variable = result.variables[name]
            axes = [axis for axis in self.coordinates if axis in variable.dims]
            values = variable.values.transpose(0, *map(variable.dims.index, axes))[0]
            if shared is None:
                field[:] = values
                continue
            theirs, ours = zip(*(shared[axis] for axis in axes), strict=True)
            cells: Any = (..., *np.ix_(*ours))
            field[cells] = values[np.ix_(*theirs)]
        return stacked

    def images(self, storm: xr.Dataset) -> np.ndarray:
        """Return the `stack` of a storm, with `EMPTY` and `FOLDED` where a radar display has them."""
        stacked = self.stack(storm)
        fields = {
            name: each for name, each in zip(self.fields, stacked, strict=True) if name in storm
        }
        if not self.is_polar:
            is_weak = fields.get("reflectivity", np.nan) < _WEAKEST_DUAL_POL
            for name in fields.keys() & _DUAL_POL:
                fields[name][is_weak] = EMPTY
            return stacked
        if (zdr := fields.get("differential_reflectivity")) is not None:
            zdr[zdr == ZDR_BACKGROUND] = np.nan
        has_echo = np.isfinite(fields.get("reflectivity", stacked[0])).any(axis=(1, 2))
        is_folded = fields.get("range_folded", np.nan) >= 0.5
        for name, values in fields.items():
            is_missing = np.isnan(values)
            # A field that has nothing at all in a tilt with echo wasn't measured there.
            is_measured = ~(is_missing.all(axis=(1, 2)) & has_echo)
            values[is_missing & is_measured[:, None, None]] = EMPTY
            if name in ("radial_velocity", "spectrum_width"):
                values[is_missing & is_folded] = FOLDED
        return stacked

    def _shared_cells(self, result: xr.Dataset) -> dict[str, tuple[np.ndarray, np.ndarray]] | None:
        """Return `_matching` for each axis, or None if a result is on this very grid."""
        theirs = {k: result.variables[k].values for k in self.coordinates if k in result.variables}
        if all(np.array_equal(values, self.coordinates[axis]) for axis, values in theirs.items()):
            return None
        return {axis: _matching(values, self.coordinates[axis]) for axis, values in theirs.items()}
