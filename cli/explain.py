"""Commands that explain forecasts."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from hookecho import core
from hookecho.cli.console import progress_bar, say
from hookecho.cli.options import (
    DEFAULT_INPUTS,
    EVERY_STORM,
    SALIENCY,
    Explainer,
    Inputs,
    Overwrite,
    Probability,
    Scheduler,
    Seed,
    Selection,
    between,
    only_given,
    require_netcdf_path,
)

if TYPE_CHECKING:
    import xarray as xr

Weight = Annotated[float, between(0, 1_000_000)]


def _write_in_blocks(
    model: core.Model, storms: xr.Dataset, result: xr.Dataset, out: Path, overwrite: bool
) -> xr.Dataset:
    """Write a result that is computed as it is written, and return its forecasts and attributes.

    How many forecasts are from radar alone is known only at the end, so that is written last.
    """
    import netCDF4
    import xarray as xr

    from hookecho.core.model.inputs import why_unobserved
    from hookecho.core.support.files import write_netcdf, writing

    with writing(out, overwrite) as draft:
        write_netcdf(result.drop_encoding(), draft)
        with xr.open_dataset(draft, engine="netcdf4") as saved:
            forecasts = saved[["probability", "sounding_used"]].load()
            if "probability_history" in saved:
                forecasts["before"] = saved["probability_history"].isel(step=0, drop=True).load()
        if forecasts["probability"].isnull().all():
            raise core.HookechoError(why_unobserved(model.spec, storms))
        whole = model.provenance(storms, result.attrs["method"], forecasts)
        about = {name: whole[name] for name in ("radar_alone", "caveat")}
        with netCDF4.Dataset(draft, "a") as file:
            file.setncatts(about)
    return forecasts.assign_attrs(about)


def _remarks(forecasts: xr.Dataset) -> str:
    """Return what a reader must know about these forecasts."""
    missing = int(forecasts["probability"].isnull().sum())
    remark = f"Too poorly observed for a forecast: {missing:,} of them. " if missing else ""
    return remark + forecasts.attrs["caveat"]


def explain(
    storms: Path,
    /,
    *,
    out: Path,
    explainer: Explainer = SALIENCY,
    inputs: Inputs = DEFAULT_INPUTS,
    selection: Selection = EVERY_STORM,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Write signed maps of what each forecast owes to each predictor.

    Parameters
    ----------
    storms
        A storm store, or one of the first paper's example files.
    out
        The NetCDF file to write.
    """
    from hookecho.core.support.blocks import deferred

    require_netcdf_path(out, overwrite)
    method = core.Method.of(explainer.build())
    model, opened = inputs.open(storms)
    chosen = selection.of(model, opened)
    compute = partial(core.attribute, model, method=method)
    with (
        progress_bar("Explaining") as progress,
        deferred(chosen, compute, 128, progress, scheduler) as maps,
    ):
        forecasts = _write_in_blocks(model, chosen, maps, out, overwrite)
    say(f"Wrote the maps of {chosen.sizes['storm']:,} storms to {out}. {_remarks(forecasts)}")


def optimize(
    storms: Path,
    /,
    *,
    out: Path,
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
    inputs: Inputs = DEFAULT_INPUTS,
    selection: Selection = EVERY_STORM,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Find the least change that brings each storm's forecast to a target.

    Parameters
    ----------
    storms
        A storm store, or one of the first paper's example files.
    out
        The NetCDF file to write, which is itself a storm store.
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

    require_netcdf_path(out, overwrite)
    given = only_given(l2=l2, minmax=minmax, roughness=roughness, physical=physical)
    given |= only_given(target=target, steps=steps, rate=rate, seed=seed, noise_seed=noise_seed)
    settings = checked(Settings, core.PRESETS[preset] | given)
    model, opened = inputs.open(storms)
    if physical and not model.spec.sounding:
        raise core.HookechoError(f"{inputs.model}: this model takes no sounding; drop --physical")
    chosen = selection.of(model, opened)
    compute = partial(optimize_part, model, settings=settings)
    with (
        progress_bar("Optimising") as progress,
        deferred(chosen, compute, 8, progress, scheduler) as result,
    ):
        forecasts = _write_in_blocks(model, chosen, result, out, overwrite)
    before = forecasts["before"].mean().item()
    after = forecasts["probability"].mean().item()
    say(f"Wrote {out}. Mean probability {before:.1%} to {after:.1%}. {_remarks(forecasts)}")
