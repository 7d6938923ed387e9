"""Commands that explain forecasts."""

from functools import partial
from pathlib import Path
from typing import Any, Literal

from hookecho import core
from hookecho.cli.console import progress_bar, say
from hookecho.cli.options import (
    DEFAULT_INPUTS,
    EVERY_STORM,
    SALIENCY,
    Explainer,
    Inputs,
    Overwrite,
    Scheduler,
    Selection,
)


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
    from hookecho.core.support.files import require_free

    require_free(out, overwrite)
    model, opened = inputs.open(storms)
    chosen = selection.of(model, opened)
    method = partial(core.attribute, model, method=explainer.build())
    with (
        progress_bar("Explaining") as progress,
        deferred(chosen, method, 128, progress, scheduler) as maps,
    ):
        core.save_result(maps, out, overwrite)
    say(f"Wrote the maps of {maps.sizes['storm']:,} storms to {out}. {model.caveat(chosen)}")


def optimize(
    storms: Path,
    /,
    *,
    out: Path,
    target: float = 0.0,
    preset: Literal["default", "as-published", "unconstrained"] = "default",
    l2: float | None = None,
    minmax: float | None = None,
    roughness: float | None = None,
    physical: bool | None = None,
    steps: int | None = None,
    rate: float | None = None,
    seed: Literal["storm", "zeros", "noise", "climatology"] = "storm",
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
    """
    import xarray as xr

    from hookecho.core.support.blocks import deferred
    from hookecho.core.support.files import require_free

    require_free(out, overwrite)
    given = {"l2": l2, "minmax": minmax, "roughness": roughness, "physical": physical}
    given |= {"steps": steps, "rate": rate}
    settings: dict[str, Any] = core.PRESETS[preset] | {
        k: v for k, v in given.items() if v is not None
    }
    model, opened = inputs.open(storms)
    chosen = selection.of(model, opened)
    run = partial(core.optimize, model, target=target, seed=seed, **settings)
    with (
        progress_bar("Optimising") as progress,
        deferred(chosen, run, 8, progress, scheduler) as result,
    ):
        core.save_result(result, out, overwrite)
    with xr.open_dataset(out, engine="netcdf4") as saved:
        before, after = saved["probability_history"][:, 0].mean(), saved["probability"].mean()
        say(f"Wrote {out}. Mean probability {before:.1%} to {after:.1%}. {model.caveat(chosen)}")
