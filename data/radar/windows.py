"""Cutting the motion-rotated window from a survey's north-up patches."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.dataset.fields import KNOWN_FIELDS, RADAR_FIELDS
from hookecho.core.dataset.schema import HEIGHTS, centred_axis
from hookecho.data.radar.kernels import interpolate
from hookecho.data.radar.survey import PATCH_SPACING
from hookecho.data.store.lazy import on_demand


def rotated(patch: np.ndarray, heading: float, mirrored: bool, cells: int) -> np.ndarray:
    """Turn a (height, north, east) patch to (height, y, x), x being `heading` radians from east."""
    axis = centred_axis(cells) / PATCH_SPACING
    x, y = np.meshgrid(axis, axis)
    place = (x + 1j * (-y if mirrored else y)) * np.exp(1j * heading)
    middle = (patch.shape[-1] - 1) / 2
    levels = np.arange(len(patch))[:, None, None]
    return interpolate(patch[None], levels, middle + place.imag, middle + place.real)[0]


def _cut(scans: pd.DataFrame, field: str, cells: int, rows: np.ndarray) -> np.ndarray:
    """Return one field of some scans. It is NaN for a volume that doesn't have the field."""
    windows = np.full((len(rows), len(HEIGHTS), cells, cells), np.nan, np.float32)
    for path, group in scans.iloc[rows].reset_index(drop=True).groupby("survey"):
        with np.load(str(path)) as file:
            if field not in file:
                continue
            patches = file[field]
        for scan in group.itertuples():
            heading = np.arctan2(scan.motion_v, scan.motion_u)
            window = rotated(patches[scan.patch], heading, scan.mirrored, cells)
            changes_sign = scan.mirrored and KNOWN_FIELDS[field].mirror_sign < 0
            # Subtracting from zero, unlike negating, leaves no negative zeros.
            windows[scan.Index] = 0 - window if changes_sign else window
    return windows


def _axes(cells: int) -> dict[str, np.ndarray]:
    return {"height": HEIGHTS, "y": centred_axis(cells), "x": centred_axis(cells)}


def windows(scans: pd.DataFrame, fields: list[str], cells: int) -> xr.Dataset:
    """Return the scans' radar fields, which are cut only when they are indexed."""
    sizes = {name: len(axis) for name, axis in _axes(cells).items()}
    return xr.Dataset(
        {name: on_demand(partial(_cut, scans, name, cells), len(scans), sizes) for name in fields},
        _axes(cells),
    )


def empty_windows(cells: int) -> xr.Dataset:
    """Return a dataset of no scans, on the grid that imported storms have."""
    return windows(pd.DataFrame(), list(RADAR_FIELDS), cells)
