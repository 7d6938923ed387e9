"""Flood waves routed down a winding river, with or without tributaries.

Each reach is a chain of linear reservoirs, and has a small catchment of its own. On the single river
a reach takes 14 to 22 hours to pass a wave on. So in 48 hours a level depends on the point itself and
on about five points upstream. No level ever depends on a point downstream, or on another branch.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

POINTS = 30
STEP_HOURS = 3
MAIN_GAUGES = 16
BASIN_TARGET = 7
"""A point in the middle of the basin's main stem, whose points count up from its mouth."""
_TRIBUTARY_GAUGES = (3, 4, 2, 3)


def _reservoir(inflow: np.ndarray, hours: float) -> np.ndarray:
    """Return the outflow of a store that holds water for `hours` on average."""
    keep = hours / (hours + STEP_HOURS)
    return lfilter([1 - keep], [1, -keep], inflow - inflow.mean()) + inflow.mean()


def _times(years: int) -> pd.DatetimeIndex:
    end = f"{1996 + years}-01-01"
    return pd.date_range("1996-01-01", end, freq=f"{STEP_HOURS}h", inclusive="left")


def _rainfall(time: pd.DatetimeIndex, rng: np.random.Generator) -> Callable[[float], np.ndarray]:
    """Return a function that draws bursts of rain with a mean of 1, from their chance at a step."""
    season = 1 + 0.6 * np.cos(2 * np.pi * time.day_of_year.to_numpy() / 365.25)

    def storms(chance: float) -> np.ndarray:
        raining = rng.random(len(time)) < chance * season
        return np.where(raining, rng.exponential(1 / chance, len(time)), 0)

    return storms


def _attributes(seed: int) -> dict[str, str | int]:
    return {"units": "cm", "simulated": 1, "source": f"hookecho's river simulator, seed {seed}"}


def simulate_river(years: int = 22, seed: int = 0) -> xr.DataArray:
    """Return three-hourly water levels in cm over (time, point), upstream first."""
    rng = np.random.default_rng(seed)
    time = _times(years)
    storms = _rainfall(time, rng)
    regional = storms(0.03)
    flow = 20 + 60 * _reservoir(_reservoir(storms(0.015) + 0.3 * regional, 15), 25)
    levels = np.empty((len(time), POINTS), np.float32)
    for point in range(POINTS):
        delay = rng.uniform(14, 22)
        local = _reservoir(0.8 * storms(0.01) + 0.2 * regional, 30)
        flow = _reservoir(_reservoir(flow + 7 * local, delay / 2), delay / 2)
        gauge_error = rng.normal(0, 1.5, len(time))
        levels[:, point] = rng.uniform(11, 14) * flow**0.6 + gauge_error

    along = np.linspace(0, 1, POINTS)
    heading = -0.5 + 1.25 * np.sin(2 * np.pi * 2.3 * along) + 0.3 * np.sin(2 * np.pi * 5 * along)
    coords = {
        "time": time,
        "point": np.arange(POINTS),
        "name": ("point", [f"point {k + 1}" for k in range(POINTS)]),
        "east": ("point", 12.5 * np.cumsum(np.cos(heading)), {"units": "km"}),
        "north": ("point", 12.5 * np.cumsum(np.sin(heading)), {"units": "km"}),
    }
    return xr.DataArray(levels, coords, ("time", "point"), attrs=_attributes(seed))


def _basin(rng: np.random.Generator) -> pd.DataFrame:
    """Return the gauges of a main stem and its tributaries, each after the one that it flows to.

    Reaches take 5 to 35 hours, and a wave's speed differs between them by up to a factor of two.
    """
    gauges = [{"name": f"main {MAIN_GAUGES}", "downstream": -1, "east": 0.0, "north": 0.0}]

    def climb(river: str, below: int, count: int, heading: float) -> None:
        for number in range(count, 0, -1):
            hours = 5 * 7 ** rng.random()
            length = hours * rng.uniform(1.5, 3)
            direction = heading + rng.normal(0, 0.25)
            gauges.append(
                {
                    "name": f"{river} {number}",
                    "downstream": below,
                    "east": gauges[below]["east"] + 0.8 * length * np.cos(direction),
                    "north": gauges[below]["north"] + 0.8 * length * np.sin(direction),
                    "reach": hours,
                    "reach_km": length,
                }
            )
            below = len(gauges) - 1

    climb("main", 0, MAIN_GAUGES - 1, np.pi)
    for k, count in enumerate(_TRIBUTARY_GAUGES):
        mouth = 1 + 3 * k + int(rng.integers(3))
        climb(f"tributary {'ABCD'[k]}", mouth, count, np.pi + (-1) ** k)
    return pd.DataFrame(gauges)


def simulate_basin(years: int = 22, seed: int = 0) -> xr.DataArray:
    """Return three-hourly water levels in cm over (time, point), on a river with four tributaries.

    The gauges are unevenly spaced. Each has the position of its `downstream` neighbour, and the
    length of the reach to it, as `reach` in hours and as `reach_km`.
    """
    rng = np.random.default_rng(seed)
    time = _times(years)
    storms = _rainfall(time, rng)
    gauges = _basin(rng)
    regional = storms(0.03)
    flows = np.zeros((len(gauges), len(time)))
    for point, gauge in gauges[::-1].iterrows():
        if point not in gauges["downstream"].values:
            size = 60 if gauge["name"].startswith("main") else rng.uniform(15, 45)
            rain = storms(0.015) + 0.3 * regional
            flows[point] = size * (1 / 3 + _reservoir(_reservoir(rain, 15), 25))
        if gauge["downstream"] >= 0:
            hours = gauge["reach"]
            local = _reservoir(0.8 * storms(0.01) + 0.2 * regional, 30)
            flow = flows[point] + 0.4 * hours * local
            reservoirs = max(round(hours / 9), 1)
            for _ in range(reservoirs):
                flow = _reservoir(flow, hours / reservoirs)
            flows[gauge["downstream"]] += flow
    levels = rng.uniform(11, 14, len(gauges)) * flows.T**0.6 + rng.normal(0, 1.5, flows.T.shape)
    coords = {"time": time, "point": np.arange(len(gauges))}
    coords |= {str(name): ("point", values.tolist()) for name, values in gauges.items()}
    basin = xr.DataArray(levels.astype(np.float32), coords, ("time", "point"))
    basin["reach"].attrs["units"] = "hours"
    return basin.assign_attrs(_attributes(seed))
