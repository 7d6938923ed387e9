"""Flood waves routed down a winding river.

Each reach is a pair of linear reservoirs that takes 14 to 22 hours to pass a wave on, and has a
small catchment of its own. So in 48 hours a level depends on the point itself and on about five
points upstream, and never on any point downstream.
"""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

POINTS = 30
STEP_HOURS = 3


def _reservoir(inflow: np.ndarray, hours: float) -> np.ndarray:
    """Return the outflow of a store that holds water for `hours` on average."""
    keep = hours / (hours + STEP_HOURS)
    return lfilter([1 - keep], [1, -keep], inflow - inflow.mean()) + inflow.mean()


def simulate_river(years: int = 22, seed: int = 0) -> xr.DataArray:
    """Return three-hourly water levels in cm over (time, point), upstream first."""
    rng = np.random.default_rng(seed)
    time = pd.date_range(
        "1996-01-01", f"{1996 + years}-01-01", freq=f"{STEP_HOURS}h", inclusive="left"
    )
    season = 1 + 0.6 * np.cos(2 * np.pi * time.day_of_year.to_numpy() / 365.25)

    def storms(chance: float) -> np.ndarray:
        """Return bursts of rain with a mean of 1."""
        raining = rng.random(len(time)) < chance * season
        return np.where(raining, rng.exponential(1 / chance, len(time)), 0)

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
    attrs = {"units": "cm", "simulated": 1, "source": f"hookecho's river simulator, seed {seed}"}
    return xr.DataArray(levels, coords, ("time", "point"), attrs=attrs)
