"""A simulated archive as a storm dataset, each scan painted when it is first read."""

import threading
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.dataset.fields import RADAR_FIELDS
from hookecho.core.dataset.schema import HEIGHTS, LEVELS, RADAR_AXES, centred_axis, complete
from hookecho.core.support.errors import HookechoError
from hookecho.data.simulator import modes
from hookecho.data.simulator.canvas import Canvas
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
    """Paints all four fields at once, and keeps three for the requests that usually follow."""

    def __init__(self, scans: pd.DataFrame, seed: int, axes: Sequence[np.ndarray]) -> None:
        self.scans = {name: column.to_numpy() for name, column in scans.items()}
        self.seed, self.axes = seed, (axes[0], axes[1], axes[2])
        self._local = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Painter, (pd.DataFrame(self.scans), self.seed, self.axes)

    def paint(self, row: int) -> np.ndarray:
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
        key = rows.tobytes()
        if (ready := getattr(self._local, "spare", {}).pop((wanted, key), None)) is not None:
            return ready
        shape = (len(rows), *map(len, self.axes))
        affordable = 3 * 4 * np.prod(shape) <= _SPARE_BYTES
        kept = range(len(RADAR_FIELDS)) if affordable else [wanted]
        fields = {index: np.empty(shape, np.float32) for index in kept}
        for position, row in enumerate(rows):
            painted = self.paint(row)
            for index, values in fields.items():
                values[position] = painted[index]
        self._local.spare = {
            (index, key): values for index, values in fields.items() if index != wanted
        }
        return fields[wanted]


def _by_track(table: np.ndarray, track: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return table[track[rows]]


def simulate_storms(
    count: int = 2000,
    seed: int = 0,
    size: int | tuple[int, int] = 32,
    heights: Sequence[float] | np.ndarray = HEIGHTS,
) -> xr.Dataset:
    """`count` simulated scans on a grid of `size` cells, or (rows, columns), 1.5 km apart.

    A scan depends only on the seed and its position: a longer archive begins with the shorter
    one, and a wider grid has the narrower one at its centre. Beside the usual variables, the
    dataset holds each scan's mode, the four true drivers of its label, and `true_probability`.
    """
    rows, columns = np.broadcast_to(size, 2)
    if not 1 <= count <= MOST_SCANS:
        raise HookechoError(f"can simulate 1 to {MOST_SCANS:,} scans, not {count:,}")
    if not 2 <= min(rows, columns) <= max(rows, columns) <= MOST_CELLS:
        raise HookechoError(f"can simulate grids of 2 to {MOST_CELLS} cells a side, not {size}")
    if seed < 0:
        raise HookechoError(f"the seed must be 0 or more, not {seed}")
    axes = (np.unique(np.asarray(heights, float)), centred_axis(rows), centred_axis(columns))
    scans, soundings = draw_population(count, seed)

    painter = _Painter(scans, seed, axes)
    grid = dict(zip(RADAR_AXES, map(len, axes), strict=True))
    number = scans["number"].to_numpy()
    tracks = np.array([f"sim{seed}-{track:05}" for track in range(number[-1] + 1)], object)[number]
    ids = np.array(
        [f"{t}-{scan + 1}" for t, scan in zip(tracks, scans["scan"], strict=True)], object
    )
    storms = xr.Dataset(
        {
            **{
                name: on_demand(partial(painter.field, index), count, grid)
                for index, name in enumerate(RADAR_FIELDS)
            },
            **{
                name: on_demand(partial(_by_track, table, number), count, {"level": len(LEVELS)})
                for name, table in soundings.items()
            },
            **{
                name: ("storm", scans[name].to_numpy(copy=True), _TRUTH.get(name))
                for name in ("label", "time", "motion_u", "motion_v", *_TRUTH)
            },
            "track": ("storm", tracks),
        },
        coords={"storm": ids, "level": LEVELS, **dict(zip(RADAR_AXES, axes, strict=True))},
        attrs={"simulated": 1, "source": f"hookecho's simulator, seed {seed}"},
    )
    return complete(storms)
