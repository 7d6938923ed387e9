"""Where a study's description lies: on a grid, on the Earth, or along a river."""

import numpy as np
import scipy
import xarray as xr
from scipy import ndimage

from hookecho import data
from hookecho.core.dataset.schema import METRES
from hookecho.core.variants.basin import Basin
from hookecho.dashboard.scenes import lines

_RIVER_PIXELS = 90
_FEWEST_DIAGONALS = 24
DEGREES = ("Longitude (°E)", "Latitude (°N)")


class StudyMap:
    """Turns values over a description's last dimensions into an image.

    Parameters
    ----------
    study
        A finished study.
    original
        The description of its original task.

    Attributes
    ----------
    x, y : numpy.ndarray
        The centres of the image's cells.
    labels : tuple of str
        The names of those two axes.
    aspect : float
        How much longer a unit of y is than a unit of x.
    points : numpy.ndarray
        For each cell, its position among the description's points, or -1 off a river's course.
    target : tuple of float or None
        The place that is forecast for.
    places : list
        The x, y and name of each named point.
    moved : list
        Likewise for the location variants' targets, on a grid of a real place.
    outlines : numpy.ndarray
        The coasts and borders of a real place, as (point, xy) with NaN between the lines.
    notes : list of str
        How to read the map.
    """

    def __init__(self, study: xr.Dataset, original: xr.DataArray) -> None:
        self.aspect = 1.0
        self.target: tuple[float, float] | None = None
        self.places: list[tuple[float, float, str]] = []
        self.moved: list[tuple[float, float, str]] = []
        self.outlines = lines.NO_LINE
        self.notes: list[str] = []
        self.labels = DEGREES
        is_on_earth = "latitude" in original.coords and "longitude" in original.coords
        if is_on_earth:
            self.aspect = 1 / max(np.cos(np.radians(original["latitude"].mean().item())), 0.1)
        if original.ndim == 1:
            self._lay_river(study, original, is_on_earth)
        else:
            self._lay_grid(study, original, is_on_earth)
        if is_on_earth:
            self.outlines = self._outlines()
        if is_on_earth and original.ndim > 1 and "variant_latitude" in study.variables:
            moved = study["variant_latitude"].dropna("variant")
            longitude = self._wrapped(
                study["variant_longitude"].sel(variant=moved["variant"]).values
            )
            self.moved = list(zip(longitude, moved.values, moved["variant"].values, strict=True))
        if self.target is not None:
            name = str(study.attrs.get("target_name", "target"))
            named = "" if name == "target" else f" ({name})"
            self.notes.append(f"The red square is the target{named}.")
        if self.moved:
            self.notes.append("Dots are the location variants' targets.")

    def _lay_grid(self, study: xr.Dataset, original: xr.DataArray, is_on_earth: bool) -> None:
        rows, columns = original.dims[-2:]
        self.x = _numbers(original[columns])
        self.y = _numbers(original[rows])
        self.points = np.arange(self.x.size * self.y.size).reshape(self.y.size, self.x.size)
        task = study.attrs.get("task")
        if is_on_earth:
            longitude = np.unwrap(original["longitude"].values.astype(float), period=360)
            latitude = original["latitude"].values.astype(float)
            # Older studies don't record their target, which is within half a cell of the centre.
            self.target = (
                np.interp(study.attrs.get("target_x", 0), self.x, longitude),
                np.interp(study.attrs.get("target_y", 0), self.y, latitude),
            )
            self.x = longitude
            self.y = latitude
        elif task == "rain":
            self.target = (0.0, 0.0)
            self.labels = ("Cells east of the target", "Cells north of the target")
        else:
            unstated = "m" if task == "tornado" else ""
            self.x, across = _in_kilometres(original[columns], unstated)
            self.y, up = _in_kilometres(original[rows], unstated)
            self.labels = (across, up)
            if task == "tornado" and self.labels == ("x (km)", "y (km)"):
                self.notes.append("Storm motion is to the right.")

    def _lay_river(self, study: xr.Dataset, original: xr.DataArray, is_on_earth: bool) -> None:
        count = len(original)
        downstream = np.r_[1:count, -1]
        is_basin = "counterpart" in study.variables
        if is_basin:
            downstream = original["downstream"].values
        if is_on_earth:
            course = np.c_[np.unwrap(original["longitude"], period=360), original["latitude"]]
        elif "east" in original.coords:
            course = np.c_[original["east"], original["north"]]
            self.labels = ("East (km)", "North (km)")
        elif is_basin:
            course = _diagram(Basin(downstream, original["reach"].values))
            units = original["reach"].attrs.get("units", "")
            self.labels = (f"Downstream of the last gauge ({units})", "Branches, not to scale")
        else:
            course = np.c_[np.arange(count, dtype=float), np.zeros(count)]
            self.labels = ("Points, upstream first", "")

        # Distances are measured where a step along either axis is as long.
        stretch = np.array([1, self.aspect])
        even = course * stretch
        pixel = (np.ptp(even, axis=0).max() or 1) / _RIVER_PIXELS
        low = even.min(axis=0) - 6 * pixel
        high = even.max(axis=0) + 6 * pixel
        across = np.arange(low[0], high[0], pixel)
        up = np.arange(low[1], high[1], pixel)
        # Each gauge colours the river halfway to its neighbours.
        gauges = np.arange(count)
        below = np.where(downstream < 0, gauges, downstream)
        share = np.linspace(0, 1, 60)[:, None]
        bank = even + share[..., None] * (even[below] - even)
        owner = np.where(share < 0.5, gauges, below).ravel()
        pixels = np.stack(np.meshgrid(across, up), axis=-1)
        distance, nearest = scipy.spatial.KDTree(bank.reshape(-1, 2)).query(pixels)
        self.points = np.where(distance < (1.8 if is_basin else 2.2) * pixel, owner[nearest], -1)
        self.x = across
        self.y = up / self.aspect
        if "target" in study.attrs:
            self.target = tuple(course[int(study.attrs["target"])])
        if "name" in original.coords:
            names = original["name"].values
            self.places = [(x, y, str(name)) for (x, y), name in zip(course, names, strict=True)]

    def _wrapped(self, longitude: np.ndarray) -> np.ndarray:
        """Return longitudes that run on past the map's own without a jump."""
        return (longitude - self.x.mean() + 180) % 360 - 180 + self.x.mean()

    def _outlines(self) -> np.ndarray:
        """Return the outlines in and near the map."""
        world = data.outlines()
        middle = self.x.mean()
        longitude = self._wrapped(world.longitude)
        left, right, bottom, top = self.extent
        margin = max(right - left, top - bottom, 5)
        is_near = np.abs(longitude - middle) < min((right - left) / 2 + margin, 179)
        is_near &= (world.latitude > bottom - margin) & (world.latitude < top + margin)
        # The point after each run of near ones is kept as the gap that ends that line.
        kept = is_near | np.roll(is_near, 1)
        points = np.where(is_near[:, None], np.c_[longitude, world.latitude], np.nan)
        return points[kept].astype(np.float32)

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """The image's left, right, bottom and top edges."""
        return (*lines.edges(self.x), *lines.edges(self.y))

    def hatching(self, chosen: np.ndarray | None) -> np.ndarray:
        """Return diagonals over an image's chosen cells, about as far apart on any map."""
        if chosen is None:
            return lines.NO_LINE
        if (self.points < 0).any():
            # A river's pixels are so small that a line through each would hide its colours.
            rows, columns = np.indices(chosen.shape)
            return lines.hatch(self.x, self.y, chosen & ((rows - columns) % 2 == 0))
        zoom = -(-_FEWEST_DIAGONALS // len(self.x))
        x, y = (
            np.linspace(*lines.edges(axis), 2 * zoom * len(axis) + 1)[1::2]
            for axis in (self.x, self.y)
        )
        return lines.hatch(x, y, chosen.repeat(zoom, 0).repeat(zoom, 1))

    def outline(self, chosen: np.ndarray) -> np.ndarray:
        """Return the lines that run round an image's chosen cells."""
        x, y = (np.linspace(*lines.edges(axis), len(axis) + 1) for axis in (self.x, self.y))
        if (self.points < 0).any():
            chosen = ndimage.binary_dilation(chosen, iterations=2)  # A line would hide a river.
        padded = np.pad(chosen, 1)
        sides = []
        for row, column in np.argwhere(padded[1:-1, 1:] != padded[1:-1, :-1]):
            sides.append(np.array([(x[column], y[row]), (x[column], y[row + 1])]))
        for row, column in np.argwhere(padded[1:, 1:-1] != padded[:-1, 1:-1]):
            sides.append(np.array([(x[column], y[row]), (x[column + 1], y[row])]))
        return lines.joined(sides)

    def image(self, values: np.ndarray, outside: float = np.nan) -> np.ndarray:
        """Return values over the description's points as (y, x), with `outside` off a river."""
        if values.ndim == 2:
            return values
        return np.where(self.points >= 0, values[self.points], outside)


def _diagram(basin: Basin) -> np.ndarray:
    """Return places for gauges that have none: along by their reaches, and a row for each branch."""
    along = -np.nanmax(basin.along, axis=1)
    rows = np.zeros(len(along))
    # Each branch starts at a gauge that isn't on the way up from the one below it.
    branches = 0
    for gauge in np.argsort(-along, kind="stable").tolist():
        below = basin.downstream[gauge]
        if below >= 0 and basin.course(below, downstream=False)[0] == gauge:
            rows[gauge] = rows[below]
        else:
            rows[gauge] = (-1) ** branches * ((branches + 1) // 2)
            branches += 1
    return np.c_[along, rows * np.ptp(along) / max(2 * branches, 10)]


def _numbers(axis: xr.DataArray) -> np.ndarray:
    """Return an axis's coordinates, or its positions if they aren't numbers."""
    return axis.values if axis.dtype.kind in "iuf" else np.arange(len(axis), dtype=float)


def _in_kilometres(axis: xr.DataArray, unstated: str) -> tuple[np.ndarray, str]:
    """Return an axis's numbers, in kilometres if they were in metres, and its label."""
    units = axis.attrs.get("units", unstated)
    if units and METRES.measured_in(units):
        return _numbers(axis) / 1000, f"{axis.name} (km)"
    return _numbers(axis), f"{axis.name} ({units})" if units else str(axis.name)
