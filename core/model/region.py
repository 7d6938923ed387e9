"""A point or a region of a map, and its text, such as "x=3000,y=-1500:4500"."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from hookecho.core.support.errors import HookechoError

Place = str | Mapping[str, float | Sequence[float]]
"""A coordinate, or the two ends of a span, for each horizontal axis; or the same as text."""


def _ends(at: Place) -> dict[str, np.ndarray]:
    if not isinstance(at, str):
        return {axis: np.array(ends, float, ndmin=1) for axis, ends in dict(at).items()}
    parts = [part.split("=") for part in at.split(",")]
    ends = {axis.strip(): np.array(text.split(":"), float) for axis, text in parts}
    return ends if len(ends) == len(parts) else {}


def as_text(at: Place, axes: Sequence[str]) -> str:
    """Return a place on a grid with these two axes as text, and refuse what is no place."""
    try:
        ends = _ends(at)
    except (TypeError, ValueError):
        ends = {}
    is_sound = all(each.shape in ((1,), (2,)) and np.isfinite(each).all() for each in ends.values())
    if set(ends) != set(axes) or not is_sound:
        first, second = sorted(axes)
        raise HookechoError(
            f"{at!r} is no point or region of the map; write it like {first}=0,{second}=0 or "
            f"{first}=-10:10,{second}=0:500, in the store's coordinates"
        )
    return ",".join(
        f"{axis}=" + ":".join(f"{end:.10g}" for end in np.unique(ends[axis]))
        for axis in sorted(axes)
    )


def _along(axis: str, ends: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Return which cells have their centres in a span or, if none has, which is nearest to it."""
    distance = np.maximum(np.maximum(ends[0] - cells, cells - ends[-1]), 0)
    if distance.min() > np.abs(np.diff(cells)).max(initial=0) / 2:
        raise HookechoError(
            f"the map runs from {axis}={cells.min():g} to {cells.max():g}; aim inside that"
        )
    return (distance == 0) | (np.arange(len(cells)) == distance.argmin())


def cells_at(at: str, window: xr.Dataset, axes: Sequence[str]) -> np.ndarray:
    """Return whether each cell of a window's two horizontal `axes` is part of a place."""
    ends = _ends(at)
    rows, columns = (_along(axis, ends[axis], window[axis].values.astype(float)) for axis in axes)
    return np.outer(rows, columns)
