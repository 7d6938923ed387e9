"""The rain task: whether it rains at a site, from geopotential in a window round it."""

import math
import threading
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from cachetools import LRUCache
from sklearn.metrics import roc_auc_score

from hookecho.core.support.errors import HookechoError
from hookecho.core.support.fingerprint import fingerprint
from hookecho.core.variants.learners import Fitted, fit_logistic, fit_network, part_of
from hookecho.core.variants.study import Skill, Study, Variant, sampling_variants

RainModel = Literal["logistic", "cnn1", "resnet18"]
VALIDATION_SHARE = 0.15
_FEWEST = 10
_REMEMBERING = threading.Lock()


@dataclass(frozen=True, eq=False)
class Weather:
    """`fields` (time, level, y, x), and `rain` (time, site) in mm, which may have gaps.

    y runs north and x east, in cells from the centre of the first site's window. That site is the
    original target. Each site has the coordinates `dy` and `dx`, which are the whole cells by which
    its window is moved. Real sites also have `site_latitude` and `site_longitude`.
    """

    data: xr.Dataset

    @cached_property
    def _key(self) -> str:
        return fingerprint(self.data, "time")

    @cached_property
    def recent(self) -> LRUCache[Hashable, xr.DataArray]:
        """Samples that the next variant is likely to need again."""
        return LRUCache(3)

    def __dask_tokenize__(self) -> str:
        return self._key

    def __reduce__(self) -> tuple[Any, ...]:
        return Weather, (self.data,)


@dataclass(frozen=True)
class RainTask:
    """One model to train: on a window around one site, with a share of the training samples."""

    weather: Weather
    model: RainModel = "cnn1"
    window: int = 60
    threshold: float = 1.0
    """Millimetres that count as rain."""
    samples: int = 4000
    """The most training samples; validation takes at most a quarter as many."""
    epochs: int = 8
    c: float = 1.0
    """Logistic regression's C, the inverse of its L2 penalty."""
    methods: Sequence[str] = ("saliency",)
    site: int = 0
    share: float = 1.0
    seed: int = 0

    @property
    def wet(self) -> np.ndarray:
        """Whether it rains at the site at each time."""
        return self.weather.data["rain"].values[:, self.site] > self.threshold

    def rows(self, validation: bool) -> np.ndarray:
        """As many wet times as dry, from the last period or from the time before it."""
        known = np.flatnonzero(np.isfinite(self.weather.data["rain"].values[:, self.site]))
        period = known[(known >= (1 - VALIDATION_SHARE) * len(self.wet)) == validation]
        kinds = [period[self.wet[period] == wet] for wet in (False, True)]
        most = self.samples // 8 if validation else self.samples // 2
        each = min(*map(len, kinds), most)
        if min(map(len, kinds)) < _FEWEST:
            raise HookechoError(
                f"at {self.weather.data['site'].values[self.site]}, the "
                f"{'validation' if validation else 'training'} period has {len(kinds[1])} wet and "
                f"{len(kinds[0])} dry times, too few; check the target's units and the threshold"
            )
        rng = np.random.default_rng(self.site)
        rows = np.sort(np.concatenate([rng.permutation(kind)[:each] for kind in kinds]))
        return rows if validation else part_of(rows, self.share, self.seed)

    def fields(self, rows: np.ndarray) -> xr.DataArray:
        """The window round the site, in cells from the site."""
        data = self.weather.data
        half = self.window / 2
        dy = int(data["dy"][self.site])
        dx = int(data["dx"][self.site])
        cut = data["fields"].sel(y=slice(dy - half, dy + half), x=slice(dx - half, dx + half))
        return cut.isel(time=rows).assign_coords(y=cut["y"] - dy, x=cut["x"] - dx)

    def samples_of(self, validation: bool) -> xr.DataArray:
        """The fields at `rows`. Sampling variants take theirs from the whole training set."""
        whole = replace(self, share=1.0).rows(validation)
        key = (self.site, self.window, whole.tobytes())
        with _REMEMBERING:  # A cluster's worker may have several threads.
            recent = self.weather.recent
            if key not in recent:
                recent[key] = self.fields(whole).load()
            fields = recent[key]
        rows = self.rows(validation)
        return fields if len(rows) == len(whole) else fields[whole.searchsorted(rows)]


def _scores(x: np.ndarray, mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    scores = x - mean
    scores /= deviation
    return scores


class _Standardised(NamedTuple):
    learner: Fitted
    mean: np.ndarray
    deviation: np.ndarray

    def inputs(self, fields: xr.DataArray) -> np.ndarray:
        return _scores(fields.values, self.mean, self.deviation)


def fit(task: RainTask) -> _Standardised:
    """Train the task's model on z-scores, with one mean and one deviation for each level."""
    rows = task.rows(validation=False)
    x = task.samples_of(validation=False).values
    some = x[:: math.ceil(len(x) / 256)].astype(float)
    mean = some.mean(axis=(0, 2, 3), keepdims=True).astype(np.float32)
    deviation = some.std(axis=(0, 2, 3), keepdims=True).astype(np.float32)
    deviation[deviation == 0] = 1
    inputs = _scores(x, mean, deviation)
    learner: Fitted
    if task.model == "logistic":
        learner = fit_logistic(inputs, task.wet[rows], task.c)
    else:
        learner = fit_network(task.model, inputs, task.wet[rows], task.epochs, task.seed)
    return _Standardised(learner, mean, deviation)


def describe(model: _Standardised, task: RainTask) -> xr.DataArray:
    """Importance averaged over the training samples and the levels."""
    fields = task.fields(np.array([0])) if task.model == "logistic" else task.samples_of(False)
    maps = model.learner.importance(model.inputs(fields), task.methods)
    coords = fields.isel(time=0, level=0, drop=True).coords
    values = [each.mean(axis=0) for each in maps.values()]
    return xr.DataArray(values, {"attribution": list(maps), **coords}, ("attribution", "y", "x"))


def score(model: _Standardised, task: RainTask) -> Skill:
    """AUC over the last period, against the training period's frequency of rain in each month."""
    rows = task.rows(validation=True)
    data = task.weather.data
    forecast = model.learner.predict(model.inputs(task.samples_of(validation=True)))
    before = np.isfinite(data["rain"].values[:, task.site]) & (np.arange(len(task.wet)) < rows[0])
    month = data["month"].values if "month" in data else np.zeros(len(before))
    usual = pd.Series(task.wet[before]).groupby(month[before]).mean().reindex(month[rows]).fillna(0)
    scores = [roc_auc_score(task.wet[rows], np.nan_to_num(each)) for each in (forecast, usual)]
    return Skill(scores[0], max(scores[1], 0.5))


def _place(data: xr.Dataset, site: int) -> tuple[float, float] | None:
    if "site_latitude" not in data.coords:
        return None
    return float(data["site_latitude"][site]), float(data["site_longitude"][site])


def rain_study(task: RainTask, wide: int | None = 80, draws: int = 10, share: float = 0.7) -> Study:
    """Sampling variants, a size variant, and a location variant for each other site."""
    data = task.weather.data
    variants = sampling_variants(lambda seed: replace(task, share=share, seed=seed), draws)
    if wide:
        variants.append(Variant("size", f"{wide} by {wide}", replace(task, window=wide, seed=100)))
    for site, name in list(enumerate(data["site"].values))[1:]:
        moved = replace(task, site=site, seed=100 + site)
        place = _place(data, site)
        variants.append(Variant("location", str(name), moved, described_on=task, place=place))
    for each in (task, *(variant.task for variant in variants)):
        # These refuse a site with too few samples, before any training.
        each.rows(validation=False)
        each.rows(validation=True)
    sizes = {"training_samples": len(task.rows(False)), "validation_samples": len(task.rows(True))}
    attrs = {**data.attrs, "task": "rain", "model": task.model, **sizes}
    return Study(f"Rain, {task.model}", task, fit, describe, score, variants, attrs)
