"""From a storm dataset to the tensors that a network takes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
import xarray as xr

from hookecho.core.dataset.fields import field_record
from hookecho.core.dataset.schema import as_batch, positions, require_units
from hookecho.core.model.spec import Input, Spec
from hookecho.core.support.blocks import Progress, silent, spans
from hookecho.core.support.errors import HookechoError
from hookecho.core.support.threads import in_threads

LEAST_OBSERVED = 0.5
CACHE_BLOCK = 4
"""Storms that go through the network together: few enough that their maps stay in the cache."""


class Batch(NamedTuple):
    """Z-scores for each of a network's inputs. An absent sounding is all zeros."""

    tensors: list[torch.Tensor]
    has_sounding: np.ndarray
    observed: np.ndarray
    """The share of the window that the radar saw, in its worst-observed field."""

    @property
    def readable(self) -> np.ndarray:
        return self.observed >= LEAST_OBSERVED

    def part(self, span: slice) -> "Batch":
        tensors = [tensor[span] for tensor in self.tensors]
        return Batch(tensors, self.has_sounding[span], self.observed[span])


def refusal(observed: float) -> str:
    """Why a storm gets no forecast; empty if it gets one."""
    if observed >= LEAST_OBSERVED:
        return ""
    return (
        f"only {observed:.0%} of the storm was observed, and a forecast needs {LEAST_OBSERVED:.0%}"
    )


def model_window(spec: Spec, storms: xr.Dataset) -> xr.Dataset:
    """The storms on the model's grid, still lazy. A mismatch is refused by name."""
    storms = as_batch(storms)
    cuts: dict[str, np.ndarray] = {}
    for source in spec.inputs:
        absent = [name for name in source.names if name not in storms.variables]
        if absent and source is spec.sounding and spec.sounding_optional:
            continue
        if absent:
            fix = "give one with --sounding" if source is spec.sounding else "use other storms"
            raise HookechoError(f"the storms have no {absent[0]}, which the model needs; {fix}")
        for field in source.fields:
            variable = storms.variables[field.name]
            require_units(field.name, variable, field_record(field.name, {"units": field.units}))
            if set(variable.dims) != {"storm", *source.axes}:
                raise HookechoError(
                    f"{field.name} has dimensions {variable.dims}; "
                    f"the model needs {('storm', *source.axes)}"
                )
        cuts |= positions(storms, source.axes)
    return storms.isel(cuts) if cuts else storms


def read_fields(
    storms: xr.Dataset, names: Sequence[str], axes: Sequence[str], rows: slice | np.ndarray
) -> np.ndarray:
    """Physical values of some storms as (storm, field, *axes)."""
    order = ("storm", *axes)
    fields = []
    for name in names:
        variable = storms.variables[name]
        whole = isinstance(rows, slice) and rows == slice(0, variable.sizes["storm"])
        values = (variable if whole else variable[{"storm": rows}]).values
        fields.append(values.transpose([variable.dims.index(axis) for axis in order]))
    return np.stack(fields, axis=1, dtype=np.float32)


def read_input(source: Input, window: xr.Dataset, rows: slice | np.ndarray) -> np.ndarray:
    """Physical values of one input; all NaN if the storms lack it."""
    if all(name in window.variables for name in source.names):
        return read_fields(window, source.names, list(source.axes), rows)
    count = len(window.variables["storm"].values[rows])
    return np.full((count, *source.shape), np.nan, np.float32)


def read_batch(spec: Spec, window: xr.Dataset, rows: slice | np.ndarray) -> Batch:
    """Some storms of a `model_window`, as the network sees them."""
    radar = read_input(spec.radar, window, rows)
    finite, observed = np.isfinite(radar), np.ones(len(radar))
    if not finite.all():
        observed = finite.mean(axis=(2, 3, 4)).min(axis=1)
        np.nan_to_num(radar, copy=False, posinf=0, neginf=0)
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
    return Batch([torch.from_numpy(values) for values in scores], present, observed)


def over_batches(
    spec: Spec,
    window: xr.Dataset,
    work: Callable[[slice, Batch], object],
    progress: Progress = silent,
) -> None:
    """Call `work` with every storm, a few at a time and from several threads."""

    def block(rows: slice) -> int:
        batch = read_batch(spec, window, rows)
        for part in spans(rows.stop - rows.start, CACHE_BLOCK):
            work(slice(rows.start + part.start, rows.start + part.stop), batch.part(part))
        return rows.stop

    count = window.sizes["storm"]
    for done in in_threads(block, list(spans(count, min(max(count // 8, 1), 32)))):
        progress(done, count)
