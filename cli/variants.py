"""The command that runs a variant study."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from hookecho import core, data
from hookecho.cli.console import progress_bar, say
from hookecho.cli.options import Outputs, Overwrite, Scheduler, Workers

if TYPE_CHECKING:
    import xarray as xr


def _flagged(mask: "xr.Dataset") -> str:
    """Say how much one type of variant flags."""
    share = mask["share"].item()
    if math.isnan(share):
        return "nothing compared"
    if "leak" not in mask:
        return f"{share:.0%}"
    return (
        f"{share:.0%}, with {mask['leak_flagged'].item():.0%} of the planted leak's importance "
        f"and {mask['cause_flagged'].item():.0%} of the true causes'"
    )


def variants(
    study: str,
    /,
    *,
    out: Path,
    storms: Path | None = None,
    model: Path | None = None,
    margin: int | None = None,
    scheduler: Scheduler = None,
    workers: Workers | None = None,
    figure: Path | None = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a task's variants, and flag the importance that doesn't survive. Repeat it to resume.

    Parameters
    ----------
    study
        A study's TOML file, or the name of an example, such as river-linear or tornado.
    out
        The folder for the finished variants and for study.nc.
    storms
        For a tornado study, the store that the model was trained on.
    model
        For a tornado study, the model's folder, or a spec that names its `train` function.
    margin
        For a tornado study, the cells by which the size variant differs on each side; 0 for none.
    workers
        Local processes to use. The default is one a core.
    figure
        A figure to write: NAME.png, NAME.pdf or NAME.svg.
    """
    if overwrite and not figure:
        raise core.HookechoError(
            "--overwrite is only for --figure, since a study replaces no other; leave it out"
        )
    outputs = Outputs(figure=figure, overwrite=overwrite)
    outputs.check()
    given = {key: path.resolve() for key, path in (("storms", storms), ("model", model)) if path}
    planned = data.read_study(study, **given, **({} if margin is None else {"margin": margin}))
    kind = " (simulated data)" if planned.attrs.get("simulated") else ""
    say(f"{planned.title}{kind}: {planned.attrs['training_samples']:,} training samples.")
    if "left_out" in planned.attrs:
        say(f"Left out: {planned.attrs['left_out']}.")
    if "assumed" in planned.attrs:
        say(f"Assumed: {planned.attrs['assumed']}.")
    with progress_bar("Training variants") as progress:
        result = core.run_study(planned, out, scheduler, workers, progress)

    skill = result["skill"].values[0]
    baseline = result["baseline"].values[0]
    print(f"{result.metric}: {skill:.3g}; {result.baseline_name}: {baseline:.3g}")
    masks = core.variant_masks(result)
    say(f"Described by {masks.attrs['method']}.")
    for kind in masks["kind"].values:
        print(f"Flagged by {kind}: {_flagged(masks.sel(kind=kind))}")
    failed = result["variant"].values[result["failed"].values]
    if len(failed):
        print(f"No better than {result.baseline_name}, so no evidence: {'; '.join(failed)}")
    outputs.write(result, lambda figures: figures.study_figure(result))
    say(f"See it with: hookecho --study {out}")
