"""`python -m benchmarks.planted`: do the variants catch a planted leak, and spare the true drivers?

Each task gets one feature that gives its answer away and causes nothing. The table has the share of
that feature's importance that each type of variant flags, and the share of the true drivers'.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

from hookecho import core, data
from hookecho.core.variants.comparison import Comparison
from hookecho.core.variants.rain import Weather, rain_study
from hookecho.core.variants.river import river_study
from hookecho.core.variants.tornado import TornadoTask
from hookecho.data.simulator.rain import UPWIND
from hookecho.data.store.lazy import on_demand

WORK = Path(".cache/planted")
Regions = Callable[[xr.DataArray], tuple[xr.DataArray, xr.DataArray]]
"""From a description to where the planted feature is, and where the true drivers are."""


def _stamped(
    clean: xr.Variable, pattern: np.ndarray, amount: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    return clean[rows].values + np.multiply.outer(amount[rows], pattern).astype(np.float32)


def stamp(field: xr.DataArray, where: xr.DataArray, amount: np.ndarray) -> xr.Variable:
    """The field, still lazy, with each sample's amount added over a region."""
    first, *others = map(str, field.dims)
    pattern = where.broadcast_like(field[0]).transpose(*others).values
    produce = partial(_stamped, field.variable, pattern, amount)
    return on_demand(produce, len(field), {dim: field.sizes[dim] for dim in others}, first)


def _rain_regions(grid: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray]:
    y, x = grid["y"], grid["x"]
    return (abs(y - 20) < 2) & (abs(x - 16) < 2), (np.hypot(y, x) < 6) | (
        np.hypot(y, x + UPWIND) < 6
    )


def rain(name: str) -> tuple[core.Study, Regions]:
    """The target's rain gauge leaks into the 850 hPa analysis, at one far-off spot."""
    task = data.read_study(name, methods=["saliency"]).task
    weather = task.weather.data
    leak = 20 * (task.wet + 0.4 * np.random.default_rng(0).standard_normal(len(task.wet)))
    where = _rain_regions(weather["fields"])[0] & (weather["level"] == 850)
    planted = Weather(weather.assign(fields=stamp(weather["fields"], where, leak)))
    return rain_study(replace(task, weather=planted)), _rain_regions


def river(name: str) -> tuple[core.Study, Regions]:
    """The clock of a gauge six points downstream is a week slow, so it reports the future."""
    task = data.read_study(name, methods=["saliency"]).task
    levels, faulty = task.levels.copy(), task.target + 6
    levels[:, faulty] = levels[:, faulty].shift(time=-56)

    def regions(grid: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray]:
        return grid["point"] == faulty, (grid["point"] <= task.target) & (
            grid["point"] > task.target - 6
        )

    return river_study(replace(task, levels=levels)), regions


def _corner(grid: xr.DataArray) -> xr.DataArray:
    near = [
        (grid[axis] > grid[axis][1].item()) & (grid[axis] < grid[axis][5].item()) for axis in "yx"
    ]
    return near[0] & near[1] & (grid["height"] >= 10000)


@dataclass(frozen=True)
class WatermarkedTask(TornadoTask):
    """Most tornadic scans carry a mark near the corner of the window, wherever that is cut."""

    @property
    def storms(self) -> xr.Dataset:
        storms = super().storms
        chance = np.where(storms["label"] == 1, 0.8, 0.05)
        marked = np.random.default_rng(0).random(len(chance)) < chance
        width = storms["spectrum_width"]
        return storms.assign(spectrum_width=stamp(width, _corner(width), 6.0 * marked))


def tornado(name: str) -> tuple[core.Study, Regions]:
    study = data.read_study(name, methods=["saliency"])

    def planted(task: TornadoTask) -> TornadoTask:
        shorter = task.recipe.model_copy(update={"epochs": 3, "calibrate": False})
        return WatermarkedTask(**vars(task) | {"trained": None, "recipe": shorter})

    def regions(grid: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray]:
        low_rotation = (grid["field"] == "vorticity") & (grid["height"] <= 2000)
        mesocyclone = (abs(grid["x"] + 6000) < 7000) & (abs(grid["y"]) < 7000)
        return _corner(grid) & (grid["field"] == "spectrum_width"), low_rotation & mesocyclone

    variants = [replace(variant, task=planted(variant.task)) for variant in study.variants]
    return replace(study, task=planted(study.task), variants=variants), regions


PLANTS = {
    **dict.fromkeys(("rain-cnn1", "rain-resnet18", "rain-logistic"), rain),
    **dict.fromkeys(("river-linear", "river-mlp"), river),
    "tornado": tornado,
}


def scores(study: xr.Dataset, regions: Regions, tolerance: int) -> list[str]:
    """False and true importance flagged, for each type of variant and for all together."""
    comparison = Comparison(study)
    original = comparison.original
    weights = [(original * region).transpose(*original.dims).values for region in regions(original)]
    cells = []
    for kinds in (["sampling"], ["size"], ["location"], comparison.kinds):
        verdict = comparison.verdict(kinds, tolerance=tolerance)
        shares = [verdict.share(0.5, each) for each in weights]
        cells.append("" if np.isnan(shares).all() else "{:.0%} / {:.0%}".format(*shares))
    return cells


def main(names: list[str]) -> None:
    print("| Study | Tolerance | Sampling | Size | Location | All |\n|---|---|---|---|---|---|")
    for name in names:
        study, regions = PLANTS[name](name)
        result = core.run_study(study, WORK / name)
        for tolerance in (0, 1):
            print(f"| {name} | {tolerance} | {' | '.join(scores(result, regions, tolerance))} |")


if __name__ == "__main__":
    main(sys.argv[1:] or list(PLANTS))
