"""The river task: the level at one point some hours ahead, from the levels along the river."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.support.errors import HookechoError
from hookecho.core.variants.learners import Fitted, fit_linear, fit_network, part_of
from hookecho.core.variants.study import Skill, Study, Variant, sampling_variants

RiverModel = Literal["linear", "mlp"]


@dataclass(frozen=True)
class RiverTask:
    """One model to train: for the level at the point `target`, from a share of the years."""

    levels: xr.DataArray
    """(time, point), upstream first, with NaN for gaps. The coordinate `name` names the points."""
    target: int
    model: RiverModel = "linear"
    lead_hours: float = 48
    test_years: Sequence[int] = ()
    """The default is every fifth year."""
    epochs: int = 20
    methods: Sequence[str] = ("saliency",)
    share: float = 1.0
    seed: int = 0

    @property
    def held_out(self) -> Sequence[int]:
        """The years that test the model."""
        years = np.unique(self.levels.indexes["time"].year)
        return self.test_years or years[min(2, len(years) - 1) :: 5].tolist()

    def pairs(self, test: bool) -> tuple[np.ndarray, np.ndarray]:
        """Complete rows of levels, and the target's level after the lead time."""
        now = self.levels.indexes["time"]
        values = self.levels.values
        then = now + pd.Timedelta(hours=self.lead_hours)
        later = now.get_indexer(then)
        usable = (
            (later >= 0) & np.isfinite(values).all(axis=1) & np.isfinite(values[later, self.target])
        )
        # A pair that straddles the edge of a test year belongs to neither side.
        held_out = self.held_out
        usable &= (now.year.isin(held_out) == test) & (then.year.isin(held_out) == test)
        rows = np.flatnonzero(usable)
        if len(rows) < (10 if test else 2 * values.shape[1]):
            raise HookechoError(
                f"the {'test' if test else 'training'} years have only {len(rows)} complete rows with "
                f"another {self.lead_hours:g} hours later; check the lead time and test_years, "
                "and leave out gauges with long gaps"
            )
        rows = rows if test else part_of(rows, self.share, self.seed)
        return values[rows], values[later[rows], self.target]


class _Scaled(NamedTuple):
    """All points share one scale, so that importance is per unit of level."""

    learner: Fitted
    mean: np.ndarray
    scale: float

    def inputs(self, levels: np.ndarray) -> np.ndarray:
        return ((levels - self.mean) / self.scale).astype(np.float32)


def fit(task: RiverTask) -> _Scaled:
    """Train the task's model on the years that are not held out."""
    x, y = task.pairs(test=False)
    mean = x.mean(axis=0)
    scale = float((x - mean).std()) or 1.0
    inputs = ((x - mean) / scale).astype(np.float32)
    target = (y - mean[task.target]) / scale
    if task.model == "linear":
        return _Scaled(fit_linear(inputs, target), mean, scale)
    return _Scaled(fit_network(task.model, inputs, target, task.epochs, task.seed), mean, scale)


def describe(model: _Scaled, task: RiverTask) -> xr.DataArray:
    """Each point's importance, averaged over the training samples."""
    maps = model.learner.importance(model.inputs(task.pairs(test=False)[0]), task.methods)
    coords = task.levels.isel(time=0, drop=True).coords
    return xr.DataArray(
        list(maps.values()), {"attribution": list(maps), **coords}, ("attribution", "point")
    )


def score(model: _Scaled, task: RiverTask) -> Skill:
    """Root mean square error in the test years, against a level that stays as it is."""
    x, y = task.pairs(test=True)
    forecast = model.learner.predict(model.inputs(x)) * model.scale + model.mean[task.target]
    errors = [float(np.sqrt(np.square(each - y).mean())) for each in (forecast, x[:, task.target])]
    metric = f"RMSE, {task.levels.attrs['units']}" if task.levels.attrs.get("units") else "RMSE"
    return Skill(errors[0], errors[1], metric, "persistence", higher_is_better=False)


def _place(levels: xr.DataArray, point: int) -> tuple[float, float] | None:
    if "latitude" not in levels.coords:
        return None
    return float(levels["latitude"][point]), float(levels["longitude"][point])


def river_study(
    task: RiverTask, shifts: Sequence[int] = (-2, 2), draws: int = 10, share: float = 0.7
) -> Study:
    """Sampling variants, and a location variant for each shift of the target downstream."""
    levels = task.levels
    names = levels["name"].values
    variants = sampling_variants(lambda seed: replace(task, share=share, seed=seed), draws)
    for shift in shifts:
        if not (shift and 0 <= task.target + shift < len(names)):
            raise HookechoError(
                f"a shift of {shift} from {names[task.target]} leads to no other gauge; change shifts"
            )
        moved = replace(task, target=task.target + shift, seed=(1000 + shift) % 2**32)
        way = f"{abs(shift)} {'down' if shift > 0 else 'up'}stream"
        place = _place(levels, moved.target)
        variants.append(Variant("location", way, moved, shift={"point": shift}, place=place))
    training = len(task.pairs(test=False)[0])
    test = len(task.pairs(test=True)[0])
    for variant in variants:
        # These refuse a variant with too few samples, before any training.
        variant.task.pairs(test=False)
        variant.task.pairs(test=True)
    attrs = {key: value for key, value in levels.attrs.items() if key != "units"}
    attrs |= {"task": "river", "model": task.model, "target": task.target}
    attrs |= {"training_samples": training, "validation_samples": test}
    attrs["left_out"] = (
        f"{levels.sizes['time'] - training - test:,} of {levels.sizes['time']:,} times, for a gap, "
        f"no row {task.lead_hours:g} h later, or the edge of a test year"
    )
    return Study(f"River, {task.model}", task, fit, describe, score, variants, attrs)
