"""The scene of a backward optimisation: before, after, the difference, and the curves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from hookecho import core
from hookecho.core.dataset.schema import labels_of
from hookecho.core.dataset.values import clean_storms
from hookecho.dashboard.scenes.change import (
    ChangeScene,
    change_panels,
    change_terms,
    changed_sounding,
    in_words,
)
from hookecho.dashboard.scenes.grid import Display, Grid
from hookecho.dashboard.scenes.scales import BLUE, PURPLE
from hookecho.dashboard.scenes.scene import Axis, Block, Chart, Panels, Series, Trace
from hookecho.dashboard.scenes.storms import FindIndices
from hookecho.dashboard.scenes.words import percent

RUN_NAMES = ("This run", "Pinned")


@dataclass(frozen=True, eq=False)
class Run:
    """One storm as an optimisation found it, and as `core.optimize` has left it so far."""

    start: xr.Dataset
    result: xr.Dataset
    nearest: xr.Dataset | None = None
    """The actual storm that is most like a storm-like result, with its `probability`."""
    model: core.Model | None = None
    """The model that it was optimised for, which may be aimed at a neuron."""

    @property
    def nbytes(self) -> int:
        """The memory that it holds."""
        return sum(x.nbytes for x in (self.start, self.result, self.nearest) if x is not None)

    def forecasts(self) -> str:
        """Write the forecast before and after."""
        before = self.result["probability_history"].values[0, 0]
        return f"{percent(before)} to {percent(self.result['probability'].item())}"

    def settings(self) -> str:
        """Write the storm's id and every setting."""
        used = self.result.attrs
        words = [
            self.start["storm"].item(),
            f"target {used['target']:.0%}",
            f"λ size {used['l2']:g}",
        ]
        if "like" in used:
            words += ["storm-like", f"{used['steps']} steps"]
        else:
            words += [f"bounds {used['minmax']:g}", f"roughness {used['roughness']:g}"]
            words += [f"seed {used['seed']}", f"{used['steps']} steps of {used['rate']:g}"]
        words += ["physical"] * used["physical"]
        held = ", ".join(filter(None, [used.get("hold"), used.get("hold_heights")]))
        return ", ".join(map(str, words)) + (f"; holding {held}" if held else "")

    def likeness(self) -> str:
        """Write which actual storm is the nearest, if that is known."""
        if self.nearest is None:
            return ""
        label = labels_of(self.nearest).item()
        outcome = {1: "had the event", 0: "didn't have the event"}.get(
            label, "has no known outcome"
        )
        forecast = percent(self.nearest["probability"].item())
        name = self.nearest["storm"].item()
        return f"The nearest actual storm, {name}, is forecast at {forecast} and {outcome}."


def nearest_storm(model: core.Model, result: xr.Dataset, store: xr.Dataset) -> xr.Dataset:
    """Return the scan of `store` that one storm-like result names, with its `probability`."""
    row = np.argmax(store["storm"].values.astype(str) == result["nearest_storm"].item())
    storm = clean_storms(store.isel(storm=[row]))
    return storm.assign(probability=("storm", core.predict(model, storm).values))


def _panels(runs: Sequence[Run], grid: Grid, display: Display) -> Panels:
    run = runs[0]
    share = run.result.attrs.get("share", 1)
    storms = {"Original": run.start}
    storms["Optimised" if share == 1 else f"{share:.0%} of the way"] = run.result
    if run.nearest is not None:
        storms["Nearest actual"] = run.nearest
    labels = ("Difference", "Pinned difference")
    changes = {name: (each.start, each.result) for name, each in zip(labels, runs, strict=False)}
    return change_panels(grid, display, storms, changes)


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
) -> ChangeScene:
    """Return the scene of a run, and perhaps of a pinned one, at the display's lowest height."""
    run = runs[0]
    pair = run.start, run.result
    pinned = [core.storm_profile(each.result) for each in runs[1:]]
    traces = [Trace("Pinned", each, PURPLE) for each in pinned if each is not None]
    notes = [
        f"{name}: {each.forecasts()}; {each.settings()}."
        for name, each in zip(RUN_NAMES, runs, strict=False)
    ]
    # MetPy would take longer than all the rest of a picture, so an unfinished run does without it.
    is_finished = bool(run.result.attrs.get("finished", True))
    terms = change_terms(pair, find_indices) if is_finished else []
    sounding = changed_sounding(pair, find_indices, traces)
    if sounding and not is_finished:
        sounding = replace(sounding, has_parcel=False)
    notes += filter(None, [in_words(terms) if terms else "", run.likeness(), run.result.caveat])
    title = f"{run.start['storm'].item()}: {run.forecasts()}"
    block = Block(title, _panels(runs, grid, display), sounding)
    return ChangeScene([block], _curves(runs), notes, run.result, terms)
