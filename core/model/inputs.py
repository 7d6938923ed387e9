"""From a storm dataset to the tensors that a network takes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
import xarray as xr

from hookecho.core.dataset.axes import positions, with_cell_coordinates
from hookecho.core.dataset.polar import is_polar
from hookecho.core.dataset.schema import SOUNDING_AXES, as_batch, is_radar_volume
from hookecho.core.dataset.units import require_units
from hookecho.core.dataset.values import Rows
from hookecho.core.dataset.values import read_fields as read_fields
from hookecho.core.model.held import held_variables, read_held
from hookecho.core.model.resample import ascending
from hookecho.core.model.soundings import read_soundings
from hookecho.core.model.spec import Input, Spec
from hookecho.core.support.blocks import Progress, silent, spans
from hookecho.core.support.errors import HookechoError
from hookecho.core.support.threads import in_threads

LEAST_OBSERVED = 0.5
"""The share of each field that must be observed for a storm to get a forecast."""
CACHE_BLOCK = 4
"""Storms that go through the network together: few enough that their maps stay in the cache."""


class Batch(NamedTuple):
    """Z-scores for each of a network's inputs, then any held tensors. An absent sounding is zeros."""

    tensors: list[torch.Tensor]
    has_sounding: np.ndarray
    observed: np.ndarray
    """The share of the window that was observed, in each storm's worst-observed field."""
    worst_field: np.ndarray
    """The position of that field among the model's, or -1 if all are as badly observed."""
    coverage: np.ndarray
    """The `coverage_shares`, as (storm, height)."""
    gaps: np.ndarray | None
    """Where the gridded fields were NaN, or None if they were nowhere in the block."""
    hangs_on_gaps: np.ndarray
    """Whether each forecast is withheld for its gaps. Only the module `withholding` sets it."""

    @property
    def readable(self) -> np.ndarray:
        """Whether each storm was observed well enough for a forecast."""
        return (self.observed >= LEAST_OBSERVED) & ~self.hangs_on_gaps

    def part(self, rows: Rows) -> "Batch":
        """Return some of the batch's storms."""
        parts: list[Any] = [None if values is None else values[rows] for values in self[1:]]
        return Batch([tensor[rows] for tensor in self.tensors], *parts)


def _require_input(source: Input, storms: xr.Dataset) -> None:
    """Refuse storms whose fields have other units or dimensions than the model's."""
    needed = ("storm", *source.axes)
    for field in source.fields:
        variable = storms.variables[field.name]
        require_units(field.name, variable, source.records[field.name])
        dims = {*variable.dims, source.vertical} if field.flat else set(variable.dims)
        if dims != set(needed):
            fix = "use other storms"
            if "height" in dims and not source.vertical:
                fix = "choose a height, or give the model's spec `heights` or `column_maximum`"
            raise HookechoError(
                f"{field.name} has dimensions {variable.dims}; the model needs {needed}; {fix}"
            )
        if variable.dtype.kind not in "fiub":
            raise HookechoError(
                f"{field.name} holds something other than numbers; store it as floats"
            )


def _require_held(spec: Spec, storms: xr.Dataset) -> None:
    for name, extra in zip(held_variables(spec), spec.extras.values(), strict=True):
        if name not in storms.variables:
            raise HookechoError(
                f"the storms have no {name}, which the model needs; use other storms"
            )
        needed = ("storm", *spec.radar.axes) if extra.field else ("storm",)
        dims = storms.variables[name].dims
        if set(dims) - {spec.radar.vertical} != set(needed) - {spec.radar.vertical}:
            raise HookechoError(f"{name} has dimensions {dims}; the model needs {needed}")


def model_window(spec: Spec, storms: xr.Dataset) -> xr.Dataset:
    """Return the storms on the model's grid, still lazy. A mismatch is refused by name.

    If the model resamples, the storms keep their own horizontal grid.
    """
    storms = as_batch(storms)
    cuts: dict[str, np.ndarray] = {}
    for source in spec.inputs:
        absent = [name for name in source.names if name not in storms.variables]
        if absent and source is spec.sounding and spec.sounding_optional:
            continue
        if absent:
            fix = "give one with --sounding" if source is spec.sounding else "use other storms"
            raise HookechoError(f"the storms have no {absent[0]}, which the model needs; {fix}")
        _require_input(source, storms)
        if source is spec.radar and spec.resampling:
            vertical = {axis: at for axis, at in source.axes.items() if axis == source.vertical}
            cuts |= positions(storms, vertical) | ascending(spec, storms)
            continue
        anchored = source is spec.sounding or is_radar_volume(source.names, source.axes)
        if not anchored:
            storms = with_cell_coordinates(storms, list(source.axes))
        cuts |= positions(storms, source.axes, source.units, anchored)
    _require_held(spec, storms)
    return storms.isel(cuts) if cuts else storms


def read_input(source: Input, window: xr.Dataset, rows: Rows) -> np.ndarray:
    """Return the checked physical values of one input. They are all NaN if the storms lack it."""
    if not all(name in window.variables for name in source.names):
        count = np.arange(window.sizes["storm"])[rows].size
        return np.full((count, *source.shape), np.nan, np.float32)
    if tuple(source.axes) == SOUNDING_AXES:
        return read_soundings(window, source.names, rows, source.records)
    return read_fields(window, source.names, list(source.axes), rows, source.records)


def observed_shares(values: np.ndarray) -> np.ndarray:
    """Return the share of each field of (storm, field, *axes) that isn't NaN, as (storm, field)."""
    missing = np.isnan(values)
    if not missing.any():
        return np.ones(values.shape[:2])
    return (~missing).mean(axis=tuple(range(2, values.ndim)))


def level_count(source: Input) -> int:
    """Return the number of heights or tilts, which is 1 without a vertical axis."""
    return len(source.axes[source.vertical]) if source.vertical else 1


def coverage_shares(source: Input, gaps: np.ndarray) -> np.ndarray:
    """Return the observed share of each height's worst-observed field, as (storm, height).

    `gaps` is (storm, field, *axes). Without a vertical axis, the result has one column.
    """
    if is_polar(source.axes):
        return np.ones((len(gaps), level_count(source)))  # There NaN means that there was no echo.
    return 1 - gaps.mean(axis=(-2, -1)).max(axis=1).reshape(len(gaps), -1)


def read_batch(spec: Spec, window: xr.Dataset, rows: Rows) -> Batch:
    """Return some storms of a `model_window` as the network sees them."""
    radar = read_input(spec.radar, window, rows)
    held = read_held(spec, window, rows, radar)
    shares = observed_shares(radar)
    observed = shares.min(axis=1)
    worst_field = np.full(len(radar), -1)
    coverage = np.ones((len(radar), level_count(spec.radar)))
    gaps = None
    if (observed < 1).any():
        gaps = np.isnan(radar)
        coverage = coverage_shares(spec.radar, gaps)
        np.copyto(radar, spec.radar.nothing(), where=gaps)
        worst_field = np.where(shares.max(axis=1) < LEAST_OBSERVED, -1, shares.argmin(axis=1))
    if is_polar(spec.radar.axes):
        observed[:] = 1  # There NaN means that there was no echo.
    elif spec.missing is not None:
        observed[observed > 0] = 1  # The network was trained on gaps, and is shown them as such.
    scores = [spec.radar.standardise(radar)]
    present = np.zeros(len(radar), bool)
    if spec.sounding:
        sounding = spec.sounding.standardise(read_input(spec.sounding, window, rows))
        present = np.isfinite(sounding).all(axis=(1, 2))
        if not (spec.sounding_optional or present.all()):
            storm = window["storm"].values[rows][~present][0]
            raise HookechoError(
                f"storm {storm} has no complete sounding, and this model was not trained to do "
                "without; give one with --sounding"
            )
        sounding[~present] = 0.0
        scores.append(sounding)
    tensors = [*map(torch.from_numpy, scores), *held]
    hangs_on_gaps = np.zeros(len(radar), bool)
    return Batch(tensors, present, observed, worst_field, coverage, gaps, hangs_on_gaps)


def over_batches(
    spec: Spec,
    window: xr.Dataset,
    work: Callable[[slice, Batch], object],
    progress: Progress = silent,
    together: Callable[[list[torch.Tensor]], int] = lambda tensors: CACHE_BLOCK,
) -> None:
    """Call `work` with every storm, from several threads. `together` says how many at a time."""

    def block(rows: slice) -> int:
        batch = read_batch(spec, window, rows)
        for part in spans(rows.stop - rows.start, together(batch.tensors)):
            work(slice(rows.start + part.start, rows.start + part.stop), batch.part(part))
        return rows.stop

    count = window.sizes["storm"]
    block_size = min(max(count // 8, 1), 32)
    for done in in_threads(block, list(spans(count, block_size))):
        progress(done, count)
