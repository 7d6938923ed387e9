"""Leaks to plant in simulated data, and the storms that carry one."""

from functools import partial

import numpy as np
import xarray as xr

from hookecho.data.simulator.archive import simulate_storms
from hookecho.data.store.lazy import on_demand

LEAKY_WINDOW = 24
LEAKY_HEIGHTS = [1000, 3000, 6000, 10_000]
_MARK = 6.0  # m/s of spectrum width


def _stamped(
    clean: xr.Variable, pattern: np.ndarray, amount: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    return clean[rows].values + np.multiply.outer(amount[rows], pattern).astype(np.float32)


def stamp(field: xr.DataArray, where: xr.DataArray, amount: np.ndarray) -> xr.Variable:
    """Return a field, still lazy, with each sample's amount added over a region."""
    first, *others = map(str, field.dims)
    pattern = where.broadcast_like(field[0]).transpose(*others).values
    produce = partial(_stamped, field.variable, pattern, amount)
    stamped = on_demand(produce, len(field), {dim: field.sizes[dim] for dim in others}, first)
    stamped.attrs = field.attrs
    return stamped


def mark_place(window: xr.Dataset) -> xr.DataArray:
    """Return where a window of storms is marked: 3 by 3 cells near its corner, from 10 km up."""
    y, x = (window[axis].isin(window[axis].values[2:5]) for axis in "yx")
    return y & x & (window["height"] >= 10_000)


def marked(storms: xr.Dataset, place: xr.DataArray) -> xr.Dataset:
    """Return storms with a mark in the spectrum width of 80% of tornadic scans, and 5% of others."""
    chance = np.where(storms["label"] == 1, 0.8, 0.05)
    is_marked = np.random.default_rng(0).random(len(chance)) < chance
    return storms.assign(spectrum_width=stamp(storms["spectrum_width"], place, _MARK * is_marked))


def balanced_storms(among: int, seed: int, margin: int = 0) -> xr.Dataset:
    """Return the tornadic scans `among` some, and as many others, on a small grid and unmarked."""
    storms = simulate_storms(among, seed, LEAKY_WINDOW + 2 * margin, LEAKY_HEIGHTS)
    label = storms["label"].values
    tornadic = np.flatnonzero(label == 1)
    others = np.random.default_rng(seed).permutation(np.flatnonzero(label == 0))[: len(tornadic)]
    return storms.isel(storm=np.union1d(tornadic, others)).drop_dims("level")


def leaky_storms(among: int, seed: int) -> xr.Dataset:
    """Return `balanced_storms` with their marks."""
    storms = balanced_storms(among, seed)
    source = f"{storms.attrs['source']}; half are tornadic, and most of those have a planted mark"
    return marked(storms, mark_place(storms)).assign_attrs(source=source)
