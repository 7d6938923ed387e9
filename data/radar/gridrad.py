"""GridRad 3.1 and 4.2, with the filter and the decluttering that its authors recommend.

The fields stay sparse, as in the file, and only the boxes around storms are ever filled in.
"""

import re
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd

from hookecho.core.dataset.fields import KNOWN_FIELDS
from hookecho.core.support.errors import HookechoError
from hookecho.core.weather import geo
from hookecho.data.radar import clutter
from hookecho.data.radar.centres import CORE, find_centres
from hookecho.data.radar.kernels import interpolate

LARGEST_GRID = 2_000_000_000
"""Bytes, unpacked: room for the whole of the United States on a stormy day."""

_FIELDS = {
    "Reflectivity": "reflectivity",
    "SpectrumWidth": "spectrum_width",
    "AzShear": "vorticity",
    "Divergence": "divergence",
}
_DUAL_POL_FIELDS = {
    "CorrelationCoefficient": "correlation_coefficient",
    "DifferentialReflectivity": "differential_reflectivity",
    "DifferentialPhase": "specific_differential_phase",
}
_EPOCH = pd.Timestamp("2001-01-01")


def _fraction(values: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """Return where values lie along an axis, as fractional indices. Beyond it they are NaN."""
    return np.interp(values, axis, np.arange(len(axis)), left=np.nan, right=np.nan)


def _read(file: netCDF4.Dataset, name: str) -> np.ndarray:
    return np.ma.filled(file[name][:].astype(np.float32), np.nan)


def _analysis_time(file: netCDF4.Dataset) -> pd.Timestamp:
    """Return the time of a mosaic, which version 3.1 may give only as an attribute."""
    stated = pd.to_datetime(getattr(file, "Analysis_time", ""), errors="coerce", utc=True)
    if pd.notna(stated):
        return stated.tz_localize(None)
    if "time" not in file.variables:
        raise HookechoError("has neither Analysis_time nor a time variable; give an unaltered file")
    return _EPOCH + pd.Timedelta(seconds=round(float(file["time"][:].item())))


def _is_version_3(file: netCDF4.Dataset, name: str) -> bool:
    """Judge by the file's attribute, then by its name, and last by its having only reflectivity."""
    stated = re.search(r"\d", str(getattr(file, "Algorithm_version", "")))
    named = re.search(r"(?<=_v)\d(?=_\d)", name)
    version = stated or named
    return int(version[0]) <= 3 if version else "SpectrumWidth" not in file.variables


def _is_doubtful(
    reflectivity: np.ndarray, weight: np.ndarray, is_version_3: bool, year: int
) -> np.ndarray:
    """Return the cells whose weight is too low, by the filter that goes with each version."""
    if not is_version_3:
        return (weight < 1.5) & (reflectivity < 15)
    threshold = 0.33 if year < 2009 else 1.33
    return (weight < 0.1) | ((weight < threshold) & (reflectivity <= 18.5))


class GridRadVolume:
    """A mosaic, with the same attributes and methods as a `PolarVolume`.

    Echo that the filters remove counts as observed and without echo.
    """

    site = "GridRad"
    duration = 0
    rays = 0
    is_short = False

    def __init__(self, path: Path, dual_pol: bool = False) -> None:
        with netCDF4.Dataset(path) as file:
            self.time = _analysis_time(file)
            self._altitude = _read(file, "Altitude").astype(float) * 1000
            self._latitude = np.asarray(file["Latitude"][:], float)
            self._longitude = np.asarray(file["Longitude"][:], float) % 360
            axes = self._altitude, self._latitude, self._longitude
            if not all((np.diff(axis) > 0).all() for axis in axes):
                raise HookechoError("has an axis that doesn't ascend; give an unaltered file")
            self._shape = tuple(map(len, axes))
            index = np.asarray(file["index"][:])
            looks = np.ma.filled(file["Nradobs"][:], 0).reshape(self._shape)
            self._observed = looks > 0
            looks = looks.ravel()[index]
            echoes = np.ma.filled(file["Nradecho"][:], 0).ravel()[index]
            reflectivity = _read(file, "Reflectivity")
            weight = _read(file, "wReflectivity")
            level, column = np.divmod(index, self._shape[1] * self._shape[2])
            altitude = self._altitude.astype(np.float32)[level]

            keep = np.isfinite(reflectivity)
            keep &= ~_is_doubtful(
                reflectivity, weight, _is_version_3(file, path.name), self.time.year
            )
            keep &= (looks <= 2) | (echoes / np.maximum(looks, 1) >= 0.6)
            if "CorrelationCoefficient" in file.variables:
                correlation = _read(file, "CorrelationCoefficient")
                keep &= ~clutter.is_incoherent(reflectivity, correlation, altitude)
            keep &= ~self._speckle(keep, level, column)
            keep &= ~clutter.is_weak_and_low(reflectivity, altitude)
            keep &= ~self._shallow(np.where(keep, reflectivity, -np.inf), altitude, column)
            keep &= ~self._under_anvil(keep, altitude, column)
            keep &= ~self._speckle(keep, level, column)

            self._top = self._highest(keep & (reflectivity >= CORE), altitude, column)
            order = np.flatnonzero(keep)[np.argsort(index[keep], kind="stable")]
            # One more entry, past the grid's end, answers for every cell without echo.
            self._index = np.append(index[order], self._observed.size)
            self._fields = {
                ours: np.append(_read(file, theirs)[order], np.float32(KNOWN_FIELDS[ours].nothing))
                for theirs, ours in (_FIELDS | _DUAL_POL_FIELDS if dual_pol else _FIELDS).items()
                if theirs in file.variables
            }
            self._fields["reflectivity"] = self._fields["reflectivity"].clip(min=0)

    def _highest(self, chosen: np.ndarray, values: np.ndarray, column: np.ndarray) -> np.ndarray:
        """Return each column's largest value among the chosen cells, or 0."""
        highest = np.zeros(self._shape[1] * self._shape[2], np.float32)
        np.maximum.at(highest, column[chosen], values[chosen])
        return highest

    def _speckle(self, echo: np.ndarray, level: np.ndarray, column: np.ndarray) -> np.ndarray:
        """Return the cells that have too little echo around them at their own level."""
        speckle = np.zeros(len(echo), bool)
        for layer in range(self._shape[0]):
            cells = np.flatnonzero(echo & (level == layer))
            present = np.zeros(self._shape[1:], bool)
            present.flat[column[cells]] = True
            speckle[cells] = clutter.is_speckle(present).flat[column[cells]]
        return speckle

    def _shallow(self, dbz: np.ndarray, altitude: np.ndarray, column: np.ndarray) -> np.ndarray:
        """Return the cells in columns whose echo is weak and near the ground."""
        strongest = self._highest(dbz > 0, dbz, column)
        top0 = self._highest(dbz > 0, altitude, column)
        top5 = self._highest(dbz > 5, altitude, column)
        top15 = self._highest(dbz > 15, altitude, column)
        grounded = self._highest(altitude <= 3000, dbz, column) > 0
        weak = (strongest < 20) & (top0 <= 4000) | (strongest < 10) & (top0 <= 5000)
        flat = (top5 > 0) & (top5 <= 5000) & (top15 <= 3000) | (top15 > 0) & (top15 < 2000)
        return (weak & grounded | flat)[column]

    def _under_anvil(
        self, echo: np.ndarray, altitude: np.ndarray, column: np.ndarray
    ) -> np.ndarray:
        """Return the low cells that a gap at 4 km parts from echo aloft."""
        low = altitude <= clutter.LOW
        gap = self._highest(echo & low, altitude, column) < clutter.LOW
        return low & (gap & (self._highest(echo, altitude, column) > clutter.LOW))[column]

    def _position(self, latitude: np.ndarray, longitude: np.ndarray) -> tuple[np.ndarray, ...]:
        return _fraction(latitude, self._latitude), _fraction(longitude % 360, self._longitude)

    def covers(self, latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
        """Return whether these places are on the grid."""
        return np.isfinite(np.add(*self._position(latitude, longitude)))

    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the latitudes and the longitudes of the storms."""
        north = np.radians(np.diff(self._latitude).mean()) * geo.EARTH_RADIUS
        east = np.radians(np.diff(self._longitude).mean()) * geo.EARTH_RADIUS
        cell = north, east * np.cos(np.radians(self._latitude.mean()))
        rows, columns = find_centres(self._top.reshape(self._shape[1:]), cell).T
        return (
            np.interp(rows, np.arange(self._shape[1]), self._latitude),
            geo.wrapped(np.interp(columns, np.arange(self._shape[2]), self._longitude)),
        )

    def _around(self, rows: np.ndarray, columns: np.ndarray, altitude: np.ndarray) -> np.ndarray:
        """Fill in the box around one storm, and interpolate the fields within it."""
        spans = [
            np.arange(int(np.nanmin(at)), np.ceil(np.nanmax(at)) + 1) for at in (rows, columns)
        ]
        box = np.ix_(np.arange(self._shape[0]), *(span.astype(int) for span in spans))
        cells = np.ravel_multi_index(box, self._shape)
        entry = np.searchsorted(self._index, cells)
        entry[self._index[entry] != cells] = -1
        dense = np.stack([values[entry] for values in self._fields.values()])
        dense[:, ~self._observed[box]] = np.nan
        levels = _fraction(altitude, self._altitude)[:, None, None]
        found = interpolate(dense, levels, rows - spans[0][0], columns - spans[1][0])
        return found.astype(np.float16)

    def sample(
        self, latitude: np.ndarray, longitude: np.ndarray, altitude: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Return fields over (storm, height, y, x), at places (storm, y, x) and (storm, height)."""
        places = zip(*self._position(latitude, longitude), altitude, strict=True)
        values = np.stack([self._around(*place) for place in places], axis=1)
        return dict(zip(self._fields, values, strict=True))
