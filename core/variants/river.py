"""The river task: the level at one point some hours ahead, from the levels along the river."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.support.errors import HookechoError
from hookecho.core.variants.basin import Basin
from hookecho.core.variants.learners import Fitted, fit_linear, fit_network, part_of
from hookecho.core.variants.study import Skill, Study, Variant, sampling_variants

RiverModel = Literal["linear", "mlp"]
BASIN_RIDGE = 0.01
"""On a branching river, the linear model's usual penalty. Close gauges are so nearly alike that,
without one, they get large weights of opposite sign, which no variant repeats."""
_SHIFT = 2
_BASIN_SHIFT = 3


@dataclass(frozen=True)
class RiverTask:
    """One model to train: for the level at the point `target`, from a share of the years."""

    levels: xr.DataArray
    """(time, point), with NaN for gaps. The coordinate `name` names the points.

    Either they come upstream first, or the coordinates `downstream` and `reach` make a `Basin`.
    """
    target: int
    model: RiverModel = "linear"
    lead_hours: float = 48
    test_years: Sequence[int] = ()
    """The default is every fifth year."""
    epochs: int = 20
    methods: Sequence[str] = ("saliency",)
    share: float = 1.0
    seed: int = 0
    ridge: float | None = None
    """The linear model's penalty. The default is `BASIN_RIDGE` in a basin, and otherwise none."""

    @property
    def basin(self) -> Basin | None:
        """How the gauges are linked, if that is stated."""
        if "downstream" not in self.levels.coords:
            return None
        return Basin(self.levels["downstream"].values, self.levels["reach"].values)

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
    """Along one river, all points share one scale, so that importance is per unit of level.

    In a basin, where a brook is set beside a great river, it is per standard deviation of each.
    """

    learner: Fitted
    mean: np.ndarray
    scale: np.ndarray

    def inputs(self, levels: np.ndarray) -> np.ndarray:
        return ((levels - self.mean) / self.scale).astype(np.float32)


def fit(task: RiverTask) -> _Scaled:
    """Train the task's model on the years that are not held out."""
    x, y = task.pairs(test=False)
    mean = x.mean(axis=0)
    scale = x.std(axis=0) if task.basin else np.full_like(mean, (x - mean).std())
    scale[scale == 0] = 1
    inputs = ((x - mean) / scale).astype(np.float32)
    target = (y - mean[task.target]) / scale[task.target]
    if task.model == "linear":
        usual = BASIN_RIDGE if task.basin else 0.0
        ridge = usual if task.ridge is None else task.ridge
        return _Scaled(fit_linear(inputs, target, ridge), mean, scale)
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
    scores = model.learner.predict(model.inputs(x))
    forecast = scores * model.scale[task.target] + model.mean[task.target]
    errors = [float(np.sqrt(np.square(each - y).mean())) for each in (forecast, x[:, task.target])]
    metric = f"RMSE, {task.levels.attrs['units']}" if task.levels.attrs.get("units") else "RMSE"
    return Skill(errors[0], errors[1], metric, "persistence", higher_is_better=False)


def _place(levels: xr.DataArray, point: int) -> tuple[float, float] | None:
    if "latitude" not in levels.coords:
        return None
    return float(levels["latitude"][point]), float(levels["longitude"][point])


def _course(task: RiverTask, downstream: bool) -> Sequence[int]:
    """The gauges below or above the target, nearest first."""
    if task.basin:
        return task.basin.course(task.target, downstream)
    points = range(task.levels.sizes["point"])
    return points[task.target + 1 :] if downstream else points[: task.target][::-1]


def _usual_shifts(task: RiverTask) -> list[int]:
    """In a basin, the target moves further, to get past long reaches, but not beyond either end."""
    if not task.basin:
        return [-_SHIFT, _SHIFT]
    up, down = (min(len(_course(task, way)), _BASIN_SHIFT) for way in (False, True))
    return [shift for shift in (-up, down) if shift]


def _location_variant(task: RiverTask, shift: int) -> Variant:
    course = _course(task, downstream=shift > 0)
    if not 0 < abs(shift) <= len(course):
        name = task.levels["name"].values[task.target]
        raise HookechoError(
            f"a shift of {shift} from {name} leads to no other gauge; change shifts"
        )
    moved = replace(task, target=course[abs(shift) - 1], seed=(1000 + shift) % 2**32)
    way = f"{abs(shift)} {'down' if shift > 0 else 'up'}stream"
    variant = Variant("location", way, moved, place=_place(task.levels, moved.target))
    if task.basin:
        return replace(variant, counterparts=task.basin.counterparts(task.target, moved.target))
    return replace(variant, shift={"point": shift})


def river_study(
    task: RiverTask, shifts: Sequence[int] | None = None, draws: int = 10, share: float = 0.7
) -> Study:
    """Sampling variants, and a location variant for each shift of the target downstream."""
    levels = task.levels
    variants = sampling_variants(lambda seed: replace(task, share=share, seed=seed), draws)
    if task.basin:
        in_place = np.eye(levels.sizes["point"], dtype=bool)
        variants = [replace(variant, counterparts=in_place) for variant in variants]
    shifts = _usual_shifts(task) if shifts is None else shifts
    variants += [_location_variant(task, shift) for shift in shifts]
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
