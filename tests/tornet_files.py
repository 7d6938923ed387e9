"""Made-up files in TorNet's format, each with one cell of rain that may hold a tornado."""

import numpy as np
import pandas as pd
import xarray as xr

AXES = ("time", "azimuth", "range", "sweep")
VORTEX = (70, 100)
"""The ray and the gate of the tornado."""


def _fields(labels, seed):
    ray, gate = np.ogrid[:120, :240]
    rain = 60 - np.hypot(ray - VORTEX[0], (gate - VORTEX[1] - 20) / 2) * 2.2 - seed % 5
    near = np.exp(-(((ray - VORTEX[0]) / 3) ** 2) - ((gate - VORTEX[1]) / 6) ** 2)
    tornado = np.array(labels)[:, None, None] * near
    plain = np.zeros_like(tornado)
    fields = {
        "DBZ": plain + rain,
        "VEL": tornado * (ray - VORTEX[0]) * 30,
        "KDP": plain + 0.5,
        "RHOHV": 0.98 - 0.4 * tornado,
        "ZDR": 2 - 2 * tornado,
        "WIDTH": 2 + 8 * tornado,
    }
    for name, values in fields.items():
        values = np.where(rain > -4, values.round(2), -8 if name == "ZDR" else np.nan)
        fields[name] = np.stack([values, values], axis=-1).astype(np.float32)
    fields["range_folded_mask"] = np.zeros(fields["DBZ"].shape, np.uint8)
    fields["range_folded_mask"][:, :10, 200:] = 1
    return fields


def sample(number=0, labels=(0, 0, 1, 1), azimuth=30.0, distance=40_000.0):
    """A sample whose sector starts at `azimuth` and `distance`. Each number has its own day."""
    times = pd.date_range("2015-04-01 22:00", periods=len(labels), freq="5min")
    coords = {
        "time": times + pd.Timedelta(days=10 * number),
        "azimuth": azimuth + 0.25 + 0.5 * np.arange(120),
        "range": distance + 125 + 250 * np.arange(240),
    }
    variables = {name: (AXES, values) for name, values in _fields(labels, number).items()}
    variables["frame_labels"] = ("time", np.array(labels, np.uint8))
    attrs = {
        "site_name": "KTLX",
        "site_lat": 35.333,
        "site_lon": -97.278,
        "category": "TOR" if labels[-1] else "NUL",
        "ef_number": 2.0 if labels[-1] else -1.0,
        "event_id": str(number),
    }
    return xr.Dataset(variables, coords, attrs)


def write(folder, number=0, **options):
    """Write a `sample` under the name that TorNet would give it, and return its path."""
    made = sample(number, **options)
    day = pd.Timestamp(made["time"].values[-1])
    path = folder / f"{made.category}_{day:%y%m%d_%H%M%S}_KTLX_{number}_A0.nc"
    encoding = {name: {"zlib": True, "complevel": 1} for name in made}
    for name in ("DBZ", "VEL", "KDP", "RHOHV", "ZDR", "WIDTH"):
        encoding[name]["_FillValue"] = -999.0
    folder.mkdir(parents=True, exist_ok=True)
    made.to_netcdf(path, encoding=encoding)
    return path
