"""Choosing storms, and writing a result for each of them as it is computed."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hookecho import core
from hookecho.cli.console import say
from hookecho.cli.options import Outputs, Selection

if TYPE_CHECKING:
    import xarray as xr


def require_destination(outputs: Outputs) -> None:
    """Refuse, before any work is done, to compute a result that would go nowhere."""
    if not (outputs.out or outputs.figure):
        raise core.HookechoError(
            "say where the result goes, with --out FILE.nc or --figure FILE.png"
        )
    outputs.check()


def _forecasts(model: core.Model, storms: xr.Dataset, result: xr.Dataset) -> xr.Dataset:
    """Return a whole result's forecasts, with its caveat. Refuse a result that has none."""
    from hookecho.core.explain.optimize.run import how_made
    from hookecho.core.model.withholding import why_unobserved

    forecasts = result[["probability", "sounding_used"]].compute()
    if forecasts["probability"].isnull().all():
        raise core.HookechoError(why_unobserved(model, storms))
    if "probability_history" in result:
        forecasts["before"] = result["probability_history"].isel(step=0, drop=True).compute()
    whole = model.provenance(storms, result.attrs["method"], forecasts)
    forecasts.attrs = {name: whole[name] for name in ("radar_alone", "caveat")}
    if "probability_history" in result:
        forecasts.attrs["caveat"] = f"{whole['caveat']} {how_made(result)}".strip()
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


def deliver(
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


def choose(
    model: core.Model, storms: xr.Dataset, selection: Selection, outputs: Outputs
) -> xr.Dataset:
    """Return the selected storms, and refuse more than fit in a figure if one is wanted."""
    chosen = selection.of(model, storms)
    if outputs.figure:
        from hookecho.dashboard.figures import require_few

        require_few(chosen)
    return chosen
