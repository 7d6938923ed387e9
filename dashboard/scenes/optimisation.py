"""The scene of a backward optimisation: before, after, the difference, and the curves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from hookecho import core
from hookecho.dashboard.scenes.grid import Display, Grid
from hookecho.dashboard.scenes.scales import BLUE, PURPLE, largest, round_up, signed_scale
from hookecho.dashboard.scenes.scene import (
    Axis,
    Block,
    Chart,
    Panel,
    Panels,
    Scene,
    Series,
    Sounding,
    Trace,
)
from hookecho.dashboard.scenes.storms import FindIndices, compass
from hookecho.dashboard.scenes.words import percent

RUN_NAMES = ("This run", "Pinned")


@dataclass(frozen=True, eq=False)
class Run:
    """One storm as an optimisation found it, and as `core.optimize` has left it so far."""

    start: xr.Dataset
    result: xr.Dataset

    @property
    def nbytes(self) -> int:
        """The memory that it holds."""
        return self.start.nbytes + self.result.nbytes

    def forecasts(self) -> str:
        """Write the forecast before and after."""
        before = self.result["probability_history"].values[0, 0]
        return f"{percent(before)} to {percent(self.result['probability'].item())}"

    def settings(self) -> str:
        """Write the storm's id and every setting."""
        used = self.result.attrs
        physical = ", physical" if used["physical"] else ""
        return (
            f"{self.start['storm'].item()}, seed {used['seed']}, target {used['target']:.0%}, "
            f"λ size {used['l2']:g}, bounds {used['minmax']:g}, roughness {used['roughness']:g}, "
            f"{used['steps']} steps of {used['rate']:g}{physical}"
        )


def _panels(runs: Sequence[Run], grid: Grid, display: Display) -> Panels:
    height = display.heights[0]
    layer = grid.height_index(height)
    before = grid.images(runs[0].start)[:, layer]
    after = grid.images(runs[0].result)[:, layer]
    changes = [(grid.stack(run.result) - grid.stack(run.start))[:, layer] for run in runs]
    if grid.is_polar:
        changes = [np.nan_to_num(change) for change in changes]
    columns = []
    for name in display.fields:
        k = grid.fields.index(name)
        scale = grid.scale(name, display.palette)
        reach = max(largest(change[k]) for change in changes) * scale.factor
        signed = signed_scale(round_up(max(0.7 * reach, (scale.high - scale.low) / 100)), scale)
        differences = [Panel(change[k], signed) for change in changes]
        columns.append([Panel(before[k], scale), Panel(after[k], scale), *differences])
    original = ", ".join(filter(None, ["Original", grid.height_name(height)]))
    labels = (original, "Optimised", "Difference", "Pinned difference")
    columns[0] = [
        panel._replace(label=text) for panel, text in zip(columns[0], labels, strict=False)
    ]
    rows = [list(row) for row in zip(*columns, strict=True)]
    caption = "The second row of colour bars is for the difference."
    return Panels(grid, rows, caption, compass(grid, runs[0].start)).north_up(runs[0].start)


def _curves(runs: Sequence[Run]) -> list[Chart]:
    def series(name: str, least: float) -> tuple[Series, ...]:
        return tuple(
            Series(
                run.result["step"].values,
                np.maximum(run.result[f"{name}_history"].values[0], least),
                label if len(runs) > 1 else "",
                colour=colour,
                dashed=colour == PURPLE,
            )
            for run, label, colour in zip(runs, RUN_NAMES, (BLUE, PURPLE), strict=False)
        )

    steps = Axis("Step", (0, max(run.result.attrs["steps"] for run in runs)))
    losses = series("loss", 1e-9)
    every_loss = np.concatenate([each.y for each in losses])
    loss_limits = (min(every_loss.min() / 1.5, 0.01), 1.5 * max(every_loss.max(), 1))
    return [
        Chart(
            "Probability", steps, Axis("", (-0.03, 1.03), percent=True), series("probability", 0)
        ),
        Chart("Loss", steps, Axis("", loss_limits, log=True), losses),
    ]


def optimisation_scene(
    runs: Sequence[Run], grid: Grid, display: Display, find_indices: FindIndices = None
) -> Scene:
    """Return the scene of a run, and perhaps of a pinned one, at the display's lowest height."""
    run = runs[0]
    sounding = None
    if (original := core.storm_profile(run.start)) is not None:
        others = [Trace("Original", original)]
        pinned = [core.storm_profile(each.result) for each in runs[1:]]
        others += [Trace("Pinned", each, PURPLE) for each in pinned if each is not None]
        sounding = Sounding(run.result, others=tuple(others), find_indices=find_indices)
    notes = [
        f"{name}: {each.forecasts()}; {each.settings()}."
        for name, each in zip(RUN_NAMES, runs, strict=False)
    ]
    title = f"{run.start['storm'].item()}: {run.forecasts()}"
    block = Block(title, _panels(runs, grid, display), sounding)
    return Scene([block], _curves(runs), [*notes, *filter(None, [run.result.caveat])])
