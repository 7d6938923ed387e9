"""`python -m benchmarks.planted [NAME...]`: do variants catch a leak, and spare the true causes?

Each task gets one feature that gives its answer away and causes nothing. The table has the share of
that feature's importance that each type of variant flags, and the share of the true causes'. The
name "basins" does the same on many branching rivers.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

from hookecho import core, data
from hookecho.core.variants.comparison import Comparison
from hookecho.core.variants.river import RiverTask, river_study
from hookecho.core.variants.run import assemble
from hookecho.data import bundled
from hookecho.data.simulator.river import BASIN_TARGET, simulate_basin
from hookecho.data.studies.planted import leaky_river

WORK = Path(".cache/planted")
NAMES = [*bundled.LEAKS, *(name for name in bundled.STUDIES if name != "tornado"), "basins"]
BASIN_SEEDS = range(100, 140)


def flagged(comparison: Comparison, kinds: list[str], tolerance: int = 0) -> list[float]:
    """The shares of the leak's importance, and of the causes', that some variants flag."""
    verdict = comparison.verdict(kinds, tolerance=tolerance)
    return list(comparison.truth_flagged(verdict, 0.5).values())


def scores(study: xr.Dataset) -> list[str]:
    """A row of the table: each type of variant, all together, and all with a tolerance of 1."""
    comparison = Comparison(study)
    cells = [
        flagged(comparison, [kind]) if kind in comparison.kinds else None
        for kind in ("sampling", "size", "location")
    ]
    cells += [flagged(comparison, comparison.kinds, tolerance) for tolerance in (0, 1)]
    return ["{:.0%} / {:.0%}".format(*cell) if cell else "" for cell in cells]


def located(task: RiverTask, truth: xr.Dataset) -> list[float]:
    """What the location variants of a river task flag."""
    study = replace(river_study(task, draws=0), truth=truth)
    members = {k: study.carry_out(k) for k in range(len(study.members))}
    return flagged(Comparison(assemble(study, members)), ["location"])


def basins() -> None:
    """Print the mean shares over many branching rivers, lined up and modelled in several ways."""
    found = defaultdict(list)
    for seed in BASIN_SEEDS:
        clean = RiverTask(simulate_basin(10, seed), BASIN_TARGET)
        task, truth = leaky_river(clean)
        by_distance = task.levels.assign_coords(reach=task.levels["reach_km"])
        found["By travel time"].append(located(task, truth))
        found["By distance"].append(located(replace(task, levels=by_distance), truth))
        found["The leak 2 gauges down, not 4"].append(located(*leaky_river(clean, below=2)))
        found["No ridge"].append(located(replace(task, ridge=0), truth))
        found["MLP, 3 epochs"].append(located(replace(task, model="mlp", epochs=3), truth))
    for name, shares in found.items():
        leak, cause = np.transpose(shares)
        both = ((leak >= 0.9) & (cause <= 0.1)).sum()
        print(f"| {name} | {leak.mean():.0%} / {cause.mean():.0%} | {both} of {len(leak)} |")


def main(names: list[str]) -> None:
    print("| Study | Sampling | Size | Location | All | All, tolerance 1 |\n" + "|---" * 6 + "|")
    for name in names:
        if name == "basins":
            basins()
            continue
        if name in bundled.LEAKS:
            result = bundled.bundled_study(name)
        else:
            study = data.read_study(name, methods=["saliency"], planted=True)
            result = core.run_study(study, WORK / name)
        print(f"| {name} | {' | '.join(scores(result))} |")


if __name__ == "__main__":
    main(sys.argv[1:] or NAMES)
