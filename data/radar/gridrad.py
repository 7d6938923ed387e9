"""GridRad 3.1 and 4.2, with the filter and the decluttering that its authors recommend.

The fields stay sparse, as in the file, and only the boxes around storms are ever filled in.
"""

from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd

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
_EPOCH = pd.Timestamp("2001-01-01")


def _fraction(values: np.ndarray, axis: np.ndarray) -> np.ndarray:
    return np.interp(values, axis, np.arange(len(axis)), left=np.nan, right=np.nan)


class GridRadVolume:
    """A mosaic. Echo that the filters remove counts as observed, without echo."""

    site = "GridRad"

    def __init__(self, path: Path) -> None:
        with netCDF4.Dataset(path) as file:

            def read(name: str) -> np.ndarray:
                return np.ma.filled(file[name][:].astype(np.float32), np.nan)

            self.time = _EPOCH + pd.Timedelta(seconds=round(float(file["time"][:].item())))
            self._altitude = read("Altitude").astype(float) * 1000
            self._latitude = np.asarray(file["Latitude"][:], float)
            self._longitude = np.asarray(file["Longitude"][:], float) % 360
            axes = self._altitude, self._latitude, self._longitude
            if not all((np.diff(axis) > 0).all() for axis in axes):
                raise HookechoError("has an axis that doesn't ascend; give an unaltered file")
            self._shape = tuple(map(len, axes))
            self._index = np.asarray(file["index"][:])
            looks = np.ma.filled(file["Nradobs"][:], 0).reshape(self._shape)
            self._observed, looks = looks > 0, looks.ravel()[self._index]
            echoes = np.ma.filled(file["Nradecho"][:], 0).ravel()[self._index]
            reflectivity = read("Reflectivity")
            keep = np.isfinite(reflectivity) & ~(
                (read("wReflectivity") < 1.5) & (reflectivity < 15)
            )
            keep &= (looks <= 2) | (echoes / np.maximum(looks, 1) >= 0.6)
            level, column = np.divmod(self._index, self._shape[1] * self._shape[2])
            altitude = self._altitude.astype(np.float32)[level]
            if "CorrelationCoefficient" in file.variables:
                correlation = read("CorrelationCoefficient")
                keep &= ~clutter.is_incoherent(reflectivity, correlation, altitude)
            keep &= ~self._speckle(keep, level, column)
            keep &= ~clutter.is_weak_and_low(reflectivity, altitude)
            keep &= ~self._shallow(np.where(keep, reflectivity, -np.inf), altitude, column)
            keep &= ~self._under_anvil(keep, altitude, column)
            keep &= ~self._speckle(keep, level, column)
            self._top = self._highest(keep & (reflectivity >= CORE), altitude, column)
            order = np.flatnonzero(keep)[np.argsort(self._index[keep], kind="stable")]
            # One more entry, past the grid's end, answers for every cell without echo.
            self._index = np.append(self._index[order], self._observed.size)
            self._fields = {
                ours: np.append(read(theirs)[order], np.float32(0))
                for theirs, ours in _FIELDS.items()
                if theirs in file.variables
            }
            self._fields["reflectivity"] = self._fields["reflectivity"].clip(min=0)

    def _highest(self, chosen: np.ndarray, values: np.ndarray, column: np.ndarray) -> np.ndarray:
        """Each column's largest value among the chosen cells, or 0."""
        highest = np.zeros(self._shape[1] * self._shape[2], np.float32)
        np.maximum.at(highest, column[chosen], values[chosen])
        return highest

    def _speckle(self, echo: np.ndarray, level: np.ndarray, column: np.ndarray) -> np.ndarray:
        speckle = np.zeros(len(echo), bool)
        for layer in range(self._shape[0]):
            cells = np.flatnonzero(echo & (level == layer))
            present = np.zeros(self._shape[1:], bool)
            present.flat[column[cells]] = True
            speckle[cells] = clutter.is_speckle(present).flat[column[cells]]
        return speckle

    def _shallow(self, dbz: np.ndarray, altitude: np.ndarray, column: np.ndarray) -> np.ndarray:
        """Cells in columns whose echo is weak and near the ground."""
        strongest = self._highest(dbz > 0, dbz, column)
        top0, top5, top15 = (self._highest(dbz > least, altitude, column) for least in (0, 5, 15))
        grounded = self._highest(altitude <= 3000, dbz, column) > 0
        weak = (strongest < 20) & (top0 <= 4000) | (strongest < 10) & (top0 <= 5000)
        flat = (top5 > 0) & (top5 <= 5000) & (top15 <= 3000) | (top15 > 0) & (top15 < 2000)
        return (weak & grounded | flat)[column]

    def _under_anvil(
        self, echo: np.ndarray, altitude: np.ndarray, column: np.ndarray
    ) -> np.ndarray:
        """Low cells that a gap at 4 km parts from echo aloft."""
        low = altitude <= clutter.LOW
        gap = self._highest(echo & low, altitude, column) < clutter.LOW
        return low & (gap & (self._highest(echo, altitude, column) > clutter.LOW))[column]

    def _position(self, latitude: np.ndarray, longitude: np.ndarray) -> tuple[np.ndarray, ...]:
        return _fraction(latitude, self._latitude), _fraction(longitude % 360, self._longitude)

    def covers(self, latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
        """Whether these places are on the grid."""
        return np.isfinite(np.add(*self._position(latitude, longitude)))

    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """The latitudes and longitudes of the storms."""
        north, east = (
            np.radians(np.diff(axis).mean()) * geo.EARTH_RADIUS
            for axis in (self._latitude, self._longitude)
        )
        cell = north, east * np.cos(np.radians(self._latitude.mean()))
        rows, columns = find_centres(self._top.reshape(self._shape[1:]), cell).T
        return (
            np.interp(rows, np.arange(self._shape[1]), self._latitude),
            geo.wrapped(np.interp(columns, np.arange(self._shape[2]), self._longitude)),
        )

    def _around(self, rows: np.ndarray, columns: np.ndarray, altitude: np.ndarray) -> np.ndarray:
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
        """Fields over (storm, height, y, x), at places (storm, y, x) and (storm, height)."""
        places = zip(*self._position(latitude, longitude), altitude, strict=True)
        values = np.stack([self._around(*place) for place in places], axis=1)
        return dict(zip(self._fields, values, strict=True))
