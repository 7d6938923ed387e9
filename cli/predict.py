"""The command that writes forecasts."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from hookecho import core
from hookecho.cli.console import progress_bar, say
from hookecho.cli.options import DEFAULT_INPUTS, Inputs, Overwrite, Scheduler

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


def _table(probability: xr.DataArray, storms: xr.Dataset) -> pd.DataFrame:
    found = probability.to_dataframe()
    table = found[["probability", "sounding_used"]]
    for name in ("label", "time", "track"):
        table[name] = storms[name].values
    table["refusal"] = probability["refusal"].values
    for name in ("model", "model_hash", "caveat"):
        table[name] = probability.attrs[name]
    return table.join(found.filter(regex="^coverage").round(3)).reset_index()


def predict(
    storms: Path,
    /,
    *,
    out: Path,
    inputs: Inputs = DEFAULT_INPUTS,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> int:
    """Write each storm's probability.

    Parameters
    ----------
    storms
        A storm store, or one of the first paper's example files.
    out
        The file to write: NAME.csv, or NAME.nc for NetCDF.
    """
    from hookecho.core.support.errors import naming
    from hookecho.core.support.files import require_free, save_table

    require_free(out, overwrite)
    if out.suffix.lower() not in (".csv", ".nc"):
        raise core.HookechoError(
            f"{out}: end the name in .csv or .nc, to say which format to write"
        )
    model, opened = inputs.open(storms)
    with progress_bar("Predicting") as progress, naming(storms):
        probability = core.score(model, opened, scheduler, progress)
    if out.suffix.lower() == ".nc":
        core.save_result(probability, out, overwrite)
    else:
        save_table(_table(probability, opened), out, overwrite)

    refused = probability[probability.isnull()]
    made = probability.size - refused.size
    caveat = probability.attrs["caveat"]
    if not made:
        say(f"hookecho: {storms}: {out} has only the reason for each storm. {caveat}")
        return 1
    if refused.size:
        first = refused[0]
        say(
            f"No forecast for {refused.size:,} of the storms. "
            f"In {first['storm'].item()}, {first['refusal'].item()}."
        )
    forecasts = "1 forecast" if made == 1 else f"{made:,} forecasts"
    say(f"Wrote {forecasts} of {model.spec.output.event} to {out}. {caveat}".rstrip())
    return 0
