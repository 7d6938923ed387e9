"""A simulated archive as a storm dataset, each scan painted when it is first read."""

import threading
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.dataset.schema import HEIGHTS, LEVELS, centred_axis, complete
from hookecho.core.support.errors import HookechoError
from hookecho.data.simulator import modes
from hookecho.data.simulator.canvas import FIELDS, Axes, Canvas
from hookecho.data.simulator.population import draw_population
from hookecho.data.store.lazy import on_demand

MOST_SCANS = 1_000_000
MOST_CELLS = 512
_SPARE_BYTES = 400e6

_TRUTH = {
    "mode": {"long_name": "storm mode"},
    "low_level_rotation": {"units": "1/s"},
    "echo_top": {"units": "m"},
    "discreteness": {"units": "1"},
    "environment": {"units": "1"},
    "true_probability": {"units": "1"},
}


class _Painter:
    """Paints a scan's four fields at once, and keeps three for the requests that usually follow."""

    def __init__(self, scans: pd.DataFrame, seed: int, axes: Axes) -> None:
        self.scans = {name: column.to_numpy() for name, column in scans.items()}
        self.seed = seed
        self.axes = axes
        self._local = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the spare fields behind when the archive is sent to another process."""
        return _Painter, (pd.DataFrame(self.scans), self.seed, self.axes)

    def paint(self, row: int) -> np.ndarray:
        """Return one scan as (field, height, y, x)."""
        scan = {name: column[row] for name, column in self.scans.items()}
        canvas = Canvas(self.axes, (self.seed, int(scan["number"])), int(scan["scan"]))
        storm = modes.Storm(
            rotation=float(scan["low_level_rotation"]) * 1000,
            top=float(scan["echo_top"]) / 1000,
            discreteness=float(scan["discreteness"]),
            outflow=float(scan["outflow"]),
        )
        modes.PAINTERS[scan["mode"]](canvas, storm)
        modes.neighbours(canvas, storm)
        return canvas.observe()

    def field(self, wanted: int, rows: np.ndarray) -> np.ndarray:
        """Return the field at position `wanted` in `FIELDS`, for some scans."""
        key = rows.tobytes()
        spare = getattr(self._local, "spare", {})
        if (wanted, key) in spare:
            return spare.pop((wanted, key))
        shape = (len(rows), *map(len, self.axes))
        spare_bytes = (len(FIELDS) - 1) * np.prod(shape) * np.float32().itemsize
        kept = range(len(FIELDS)) if spare_bytes <= _SPARE_BYTES else [wanted]
        fields = {index: np.empty(shape, np.float32) for index in kept}
        for position, row in enumerate(rows):
            painted = self.paint(row)
            for index, values in fields.items():
                values[position] = painted[index]
        result = fields.pop(wanted)
        self._local.spare = {(index, key): values for index, values in fields.items()}
        return result


def _by_track(table: np.ndarray, track: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return table[track[rows]]


def _grid(size: int | tuple[int, int], heights: Sequence[float] | np.ndarray) -> Axes:
    rows, columns = np.broadcast_to(size, 2)
    if not 2 <= min(rows, columns) <= max(rows, columns) <= MOST_CELLS:
        raise HookechoError(f"can simulate grids of 2 to {MOST_CELLS} cells a side, not {size}")
    height = np.unique(np.asarray(heights, float))
    if not (len(height) and np.isfinite(height).all() and height[0] >= 0):
        raise HookechoError(f"can't simulate the heights {heights}; give metres above the ground")
    return height, centred_axis(rows), centred_axis(columns)


def simulate_storms(
    count: int = 2000,
    seed: int = 0,
    size: int | tuple[int, int] = 32,
    heights: Sequence[float] | np.ndarray = HEIGHTS,
) -> xr.Dataset:
    """Simulate labelled storms, with their soundings, whose true drivers are known.

    A scan depends only on the seed and its position. So a longer archive begins with the shorter
    one, and a wider grid has the narrower one at its centre.

    Parameters
    ----------
    count : int
        The number of scans, up to 1,000,000.
    seed : int
        Which archive to simulate, 0 or more.
    size : int or (int, int)
        The cells along each side of the grid, or its rows and columns, from 2 to 512. Cells are
        1.5 km apart.
    heights : sequence of float
        The heights of the grid, in metres above the ground. The default is 1 to 12 km.

    Returns
    -------
    xarray.Dataset
        Storms marked as simulated, whose radar fields are painted only when they are read. Each
        scan also has its `mode`, its `true_probability` of a tornado, and the four drivers of
        that: `low_level_rotation` (1/s), `echo_top` (m), `discreteness` and `environment`.

    Raises
    ------
    HookechoError
        If an argument is outside its range.

    References
    ----------
    The environments follow the supercells of SARS (Jewell 2010), and their buoyancy profiles
    follow McCaul and Weisman (2001).

    Examples
    --------
    >>> from hookecho import data
    >>> data.simulate_storms(5, seed=1)["reflectivity"].shape
    (5, 12, 32, 32)
    """
    if not 1 <= count <= MOST_SCANS:
        raise HookechoError(f"can simulate 1 to {MOST_SCANS:,} scans, not {count:,}")
    if seed < 0:
        raise HookechoError(f"the seed must be 0 or more, not {seed}")
    axes = _grid(size, heights)
    grid = dict(zip(("height", "y", "x"), axes, strict=True))
    sizes = {name: len(axis) for name, axis in grid.items()}
    scans, soundings = draw_population(count, seed)
    painter = _Painter(scans, seed, axes)
    number = scans["number"].to_numpy()
    tracks = np.array([f"sim{seed}-{track:05}" for track in range(number[-1] + 1)], object)[number]
    ids = [f"{track}-{scan + 1}" for track, scan in zip(tracks, scans["scan"], strict=True)]

    variables: dict[str, Any] = {}
    for index, name in enumerate(FIELDS):
        variables[name] = on_demand(partial(painter.field, index), count, sizes)
    for name, table in soundings.items():
        read = partial(_by_track, table, number)
        variables[name] = on_demand(read, count, {"level": len(LEVELS)})
    for name in ("label", "time", "motion_u", "motion_v", *_TRUTH):
        variables[name] = ("storm", scans[name].to_numpy(copy=True), _TRUTH.get(name))
    variables["track"] = ("storm", tracks)
    coords = {"storm": np.array(ids, object), "level": LEVELS, **grid}
    attrs = {"simulated": 1, "source": f"hookecho's simulator, seed {seed}"}
    return complete(xr.Dataset(variables, coords, attrs))
