"""The command that runs backward optimisation."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from hookecho import core, data
from hookecho.cli.console import progress_bar
from hookecho.cli.delivery import choose, deliver, require_destination
from hookecho.cli.options import (
    DEFAULT_INPUTS,
    EVERY_STORM,
    PRINT_ONLY,
    At,
    Inputs,
    Outputs,
    Probability,
    Scheduler,
    Seed,
    Selection,
    between,
    only_given,
)

if TYPE_CHECKING:
    import xarray as xr

Weight = Annotated[float, between(0, 1_000_000)]
Repeated = Parameter(negative="", show_default=False)
_MOST_DESCRIBED = 6


def _similar_storms(model: core.Model, path: Path) -> core.SimilarStorms:
    from hookecho.core.support.errors import naming

    store = data.open_storms(path)
    with progress_bar("Reading similar storms") as progress, naming(path):
        return core.SimilarStorms(model, store, path.resolve().name, progress)


def _describe(model: core.Model, storms: xr.Dataset, result: xr.Dataset) -> None:
    """Print each storm's change in a forecaster's terms."""
    from hookecho.dashboard.scenes.change import change_terms, in_words

    for row, name in enumerate(result["storm"].values):
        after = result.isel(storm=[row])
        before = core.partway(model, storms.isel(storm=[row]), after, 0)
        if after["probability"].notnull().item():
            print(f"{name}: {in_words(change_terms((before, after)))}")


def optimize(
    storms: Path,
    /,
    *,
    target: Probability = 0.0,
    preset: Literal["default", "storm-like", "as-published", "unconstrained"] = "default",
    like: Path | None = None,
    hold: Annotated[tuple[str, ...], Repeated] = (),
    hold_height: Annotated[tuple[float, ...], Repeated] = (),
    l2: Weight | None = None,
    minmax: Weight | None = None,
    roughness: Weight | None = None,
    physical: bool | None = None,
    steps: Annotated[int, between(1, 100_000)] | None = None,
    rate: Annotated[float, between(0, 1)] | None = None,
    seed: Literal["storm", "zeros", "noise", "climatology"] = "storm",
    noise_seed: Seed | None = None,
    at: At = None,
    inputs: Inputs = DEFAULT_INPUTS,
    selection: Selection = EVERY_STORM,
    scheduler: Scheduler = None,
    outputs: Outputs = PRINT_ONLY,
) -> None:
    """Find the least change that brings each storm's forecast to a target.

    The file that it writes is itself a storm store.

    Parameters
    ----------
    storms
        A storm store, or one of the first paper's example files.
    target
        The probability to aim for, from 0 to 1.
    preset
        Sets --l2, --minmax, --roughness and --physical, unless they are given. With storm-like,
        the change is drawn from the ways in which similar storms of the store differ.
    like
        Another store to draw a storm-like change from, as a lone storm needs.
    hold
        A field to leave as it is, or sounding. Repeat the option for several.
    hold_height
        A height in metres, or a tilt in degrees, to leave as it is. Repeat it for several.
    l2
        Weight on the size of the change.
    minmax
        Weight on values outside their physical bounds.
    roughness
        Weight on the roughness of the change.
    physical
        Keep the sounding consistent and stable.
    steps
        The number of steps (200, or 30 if storm-like).
    rate
        The size of a step, in standard deviations (0.001).
    seed
        Where to start.
    noise_seed
        Draws the noise of --seed noise.
    """
    from hookecho.core.explain.optimize.held import movable
    from hookecho.core.explain.optimize.run import optimize_part
    from hookecho.core.explain.optimize.settings import STORM_LIKE, checked_settings
    from hookecho.core.support.blocks import deferred

    require_destination(outputs)
    given = only_given(l2=l2, minmax=minmax, roughness=roughness, physical=physical)
    given |= only_given(target=target, steps=steps, rate=rate, seed=seed, noise_seed=noise_seed)
    given |= {"hold": hold, "hold_heights": hold_height}
    if like and preset not in ("default", STORM_LIKE):
        raise core.HookechoError(f"--like makes the change storm-like; drop --preset {preset}")
    like = like or (storms if preset == STORM_LIKE else None)
    settings = checked_settings(core.PRESETS.get(preset, {}) | given, like is not None)
    whole, opened = inputs.open(storms)
    model = whole.at(at)
    if physical and not model.spec.sounding:
        raise core.HookechoError(f"{inputs.model}: this model takes no sounding; drop --physical")
    movable(model.spec, settings)  # A misspelt field is refused before the store is read.
    similar = _similar_storms(whole, like) if like else None
    chosen = choose(whole, opened, selection, outputs)
    sample = similar.storms if similar else None
    compute = partial(optimize_part, model, settings=settings, like=similar)
    with (
        progress_bar("Optimising") as progress,
        deferred(chosen, compute, 8, progress, scheduler) as result,
    ):

        def draw(figures: Any) -> Any:
            return figures.optimisation_figure(chosen, result, model=model, like=sample)

        deliver(model, chosen, result, outputs, draw)
        if seed == "storm" and result.sizes["storm"] <= _MOST_DESCRIBED:
            _describe(model, chosen, result)
