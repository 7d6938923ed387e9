"""Which storms get no forecast, and why.

A network is given "nothing there" for whatever wasn't observed. One that never met gaps in training
takes that for clear air. So its forecast is made again with the gaps filled in, and is withheld if
that changes it. Everything that shows or uses a forecast reads its storms through this module.
Training doesn't, since it must score a network on all that the network is given.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
import torch
import xarray as xr
from scipy import ndimage

from hookecho.core.dataset.polar import is_polar
from hookecho.core.dataset.schema import is_optimised
from hookecho.core.dataset.values import Rows, name_scan
from hookecho.core.model.engine import Engine
from hookecho.core.model.heights import missing_heights
from hookecho.core.model.inputs import (
    CACHE_BLOCK,
    LEAST_OBSERVED,
    Batch,
    model_window,
    over_batches,
    read_batch,
)
from hookecho.core.model.spec import Spec
from hookecho.core.support.blocks import Progress, silent, spans


class Forecaster(Protocol):
    """What is needed here of a `Model`, whose own module imports this one."""

    spec: Spec

    @property
    def hash(self) -> str: ...

    @property
    def forecast_engine(self) -> Engine: ...


class Filling(NamedTuple):
    """A guess at what the gaps hold, and how far it may move a forecast that is still given."""

    strength: float
    """The multiple of the nearest observed value, counted from "nothing there"."""
    share: float
    """The forecast may move by this share of the greater of the two probabilities."""
    amount: float
    """It may always move by this much."""


FILLINGS = (Filling(1, 0.2, 0.002), Filling(2, 0.5, 0.05))
"""The second finds the storm that is much stronger in a deep gap than at the gap's edge."""


def _nearest_observed(scores: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Fill each gap of (storm, field, *axes) from its own column, or else from the nearest other."""
    filled = scores.copy()
    # A step up or down counts for so little that any cell of the column is nearer than the next.
    steps = (1e-4, 1, 1)[2 - gaps.ndim :]
    for place in map(tuple, np.argwhere(gaps.reshape(*gaps.shape[:2], -1).any(axis=2))):
        nearest = ndimage.distance_transform_edt(gaps[place], steps, False, True)
        filled[place] = scores[place][tuple(nearest)]
    return filled


def _is_moved(engine: Engine, tensors: list[torch.Tensor], gaps: np.ndarray) -> np.ndarray:
    """Return whether any of `FILLINGS` moves each storm's forecast too far."""
    radar, *others = tensors
    change = torch.from_numpy(_nearest_observed(radar.numpy(), gaps)) - radar
    given = engine.logit(tensors).sigmoid().numpy()
    is_moved = np.zeros(len(radar), bool)
    for strength, share, amount in FILLINGS:
        filled = engine.logit([radar + strength * change, *others]).sigmoid().numpy()
        is_moved |= np.abs(filled - given) > np.maximum(share * np.maximum(filled, given), amount)
        if is_moved.all():
            break
    return is_moved


def _judged(model: Forecaster, window: xr.Dataset, rows: Rows, batch: Batch) -> Batch:
    """Return the batch of these rows, with `hangs_on_gaps` decided."""
    spec = model.spec
    knows_gaps = spec.trained_on_gaps or spec.missing is not None or is_polar(spec.radar.axes)
    if batch.gaps is None or knows_gaps:
        return batch
    doubtful = batch.readable & (batch.coverage < 1).any(axis=1)
    is_own = is_optimised(window) and window.attrs.get("model_hash") == model.hash
    if is_own and "probability" in window:
        # An optimised storm keeps the decision that was made for its original.
        return batch._replace(hangs_on_gaps=doubtful & np.isnan(window["probability"].values[rows]))
    hangs = np.zeros(len(doubtful), bool)
    places = np.flatnonzero(doubtful)
    for span in spans(len(places), CACHE_BLOCK):
        some = places[span]
        tensors = [tensor[some] for tensor in batch.tensors]
        hangs[some] = _is_moved(model.forecast_engine, tensors, batch.gaps[some])
    return batch._replace(hangs_on_gaps=hangs)


def read_judged(model: Forecaster, window: xr.Dataset, rows: Rows) -> Batch:
    """Return what `read_batch` does, but only the storms that get a forecast are `readable`."""
    return _judged(model, window, rows, read_batch(model.spec, window, rows))


def over_judged(
    model: Forecaster,
    window: xr.Dataset,
    work: Callable[[slice, Batch], object],
    progress: Progress = silent,
    together: Callable[[list[torch.Tensor]], int] = lambda tensors: CACHE_BLOCK,
) -> None:
    """Do what `over_batches` does, but only the storms that get a forecast are `readable`."""

    def judge(rows: slice, batch: Batch) -> None:
        work(rows, _judged(model, window, rows, batch))

    over_batches(model.spec, window, judge, progress, together)


def refusal(spec: Spec, observed: float, worst_field: int, coverage: np.ndarray) -> str:
    """Return why a storm that has no forecast has none, given its values in a `Batch`."""
    if observed >= LEAST_OBSERVED:
        return (
            f"the forecast hangs on what wasn't observed ({missing_heights(spec.radar, coverage)}), "
            "and this model wasn't trained on gaps (if it was, set `trained_on_gaps` in its spec)"
        )
    what = f"the storm's {spec.radar.names[worst_field]}" if worst_field >= 0 else "the storm"
    return f"only {observed:.0%} of {what} was observed, and a forecast needs {LEAST_OBSERVED:.0%}"


def why_unobserved(model: Forecaster, storms: xr.Dataset) -> str:
    """Return the cause, when none of these storms has a forecast. It reads only the first."""
    window = model_window(model.spec, storms)
    first = slice(0, 1)
    batch = read_judged(model, window, first)
    if batch.readable[0]:
        return ""
    reason = refusal(model.spec, batch.observed[0], batch.worst_field[0], batch.coverage[0])
    fix = "store a number where there is nothing"
    if batch.hangs_on_gaps[0]:
        fix = "use a model that was trained on them"
    return (
        f"no storm has a forecast, as too many values are missing (NaN): in "
        f"{name_scan(window, first, 0)}, {reason}; {fix}"
    )
