"""Commands that explain forecasts."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from hookecho import core
from hookecho.cli.console import progress_bar, say
from hookecho.cli.options import (
    DEFAULT_INPUTS,
    EVERY_STORM,
    PRINT_ONLY,
    SALIENCY,
    Explainer,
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
At = Annotated[
    str | None,
    Parameter(
        help="For a network that gives a map, the point or region to aim at, in the store's "
        "coordinates: x=3000,y=-1500:4500. The default is the whole map."
    ),
]


def _check(outputs: Outputs) -> None:
    """Refuse, before any work is done, to compute a result that would go nowhere."""
    if not (outputs.out or outputs.figure):
        raise core.HookechoError(
            "say where the result goes, with --out FILE.nc or --figure FILE.png"
        )
    outputs.check()


def _forecasts(model: core.Model, storms: xr.Dataset, result: xr.Dataset) -> xr.Dataset:
    """Return a whole result's forecasts, with its caveat. Refuse a result that has none."""
    from hookecho.core.model.inputs import why_unobserved

    forecasts = result[["probability", "sounding_used"]].compute()
    if forecasts["probability"].isnull().all():
        raise core.HookechoError(why_unobserved(model.spec, storms))
    if "probability_history" in result:
        forecasts["before"] = result["probability_history"].isel(step=0, drop=True).compute()
    whole = model.provenance(storms, result.attrs["method"], forecasts)
    forecasts.attrs = {name: whole[name] for name in ("radar_alone", "caveat")}
    return forecasts


def _write(
    model: core.Model, storms: xr.Dataset, result: xr.Dataset, out: Path, overwrite: bool
) -> xr.Dataset:
    """Write a result whose blocks are computed as they are written, and return its `_forecasts`.

    How many forecasts are from radar alone is known only at the end, so the caveat is written last.
    """
    import netCDF4
    import xarray as xr

    from hookecho.core.support.files import write_netcdf, writing

    with writing(out, overwrite) as draft:
        write_netcdf(result.drop_encoding(), draft)
        with xr.open_dataset(draft, engine="netcdf4") as saved:
            forecasts = _forecasts(model, storms, saved)
        with netCDF4.Dataset(draft, "a") as file:
            file.setncatts(forecasts.attrs)
    return forecasts


def _deliver(
    model: core.Model,
    storms: xr.Dataset,
    result: xr.Dataset,
    outputs: Outputs,
    draw: Callable[[Any], Any],
) -> None:
    """Write a result and its figure, and say what was written. `draw` is given the figures module."""
    if outputs.figure:
        result.load()  # A figure has few storms, and they would otherwise be computed twice.
    if outputs.out:
        forecasts = _write(model, storms, result, outputs.out, outputs.overwrite)
    else:
        forecasts = _forecasts(model, storms, result)
    if outputs.figure:
        from hookecho.dashboard import figures

        figures.save_figure(draw(figures), outputs.figure, outputs.overwrite)

    count = storms.sizes["storm"]
    files = " and ".join(str(path) for path in (outputs.out, outputs.figure) if path)
    sentences = [f"Wrote {files}, for {count:,} {'storm' if count == 1 else 'storms'}."]
    if "before" in forecasts:
        before = forecasts["before"].mean().item()
        after = forecasts["probability"].mean().item()
        sentences.append(f"Mean probability {before:.1%} to {after:.1%}.")
    missing = int(forecasts["probability"].isnull().sum())
    if missing:
        sentences.append(f"Too poorly observed for a forecast: {missing:,} of them.")
    say(" ".join([*sentences, forecasts.attrs["caveat"]]))


def _choose(
    model: core.Model, storms: xr.Dataset, selection: Selection, outputs: Outputs
) -> xr.Dataset:
    """Return the selected storms, and refuse more than fit in a figure if one is wanted."""
    chosen = selection.of(model, storms)
    if outputs.figure:
        from hookecho.dashboard.figures import require_few

        require_few(chosen)
    return chosen


def explain(
    storms: Path,
    /,
    *,
    explainer: Explainer = SALIENCY,
    at: At = None,
    inputs: Inputs = DEFAULT_INPUTS,
    selection: Selection = EVERY_STORM,
    scheduler: Scheduler = None,
    outputs: Outputs = PRINT_ONLY,
) -> None:
    """Write signed maps of what each forecast owes to each predictor.

    Parameters
    ----------
    storms
        A storm store, or one of the first paper's example files.
    """
    from hookecho.core.support.blocks import deferred

    _check(outputs)
    method = core.Method.of(explainer.build())
    whole, opened = inputs.open(storms)
    model = whole.at(at)
    chosen = _choose(whole, opened, selection, outputs)
    compute = partial(core.attribute, model, method=method)
    with (
        progress_bar("Explaining") as progress,
        deferred(chosen, compute, 128, progress, scheduler) as maps,
    ):
        _deliver(model, chosen, maps, outputs, lambda figures: figures.storm_figure(chosen, maps))


def optimize(
    storms: Path,
    /,
    *,
    target: Probability = 0.0,
    preset: Literal["default", "as-published", "unconstrained"] = "default",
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
        Sets the next four options, unless they are given.
    l2
        Weight on the size of the change.
    minmax
        Weight on values outside their physical bounds.
    roughness
        Weight on the roughness of the change.
    physical
        Keep the sounding consistent and stable.
    steps
        The number of steps (200).
    rate
        The size of a step, in standard deviations (0.001).
    seed
        Where to start.
    noise_seed
        Draws the noise of --seed noise.
    """
    from hookecho.core.explain.optimize.run import optimize_part
    from hookecho.core.explain.optimize.settings import Settings
    from hookecho.core.support.blocks import deferred
    from hookecho.core.support.errors import checked

    _check(outputs)
    given = only_given(l2=l2, minmax=minmax, roughness=roughness, physical=physical)
    given |= only_given(target=target, steps=steps, rate=rate, seed=seed, noise_seed=noise_seed)
    settings = checked(Settings, core.PRESETS[preset] | given)
    whole, opened = inputs.open(storms)
    model = whole.at(at)
    if physical and not model.spec.sounding:
        raise core.HookechoError(f"{inputs.model}: this model takes no sounding; drop --physical")
    chosen = _choose(whole, opened, selection, outputs)
    compute = partial(optimize_part, model, settings=settings)
    with (
        progress_bar("Optimising") as progress,
        deferred(chosen, compute, 8, progress, scheduler) as result,
    ):

        def draw(figures: Any) -> Any:
            return figures.optimisation_figure(chosen, result, model=model)

        _deliver(model, chosen, result, outputs, draw)
