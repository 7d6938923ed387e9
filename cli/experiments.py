"""Commands that change the predictors and watch the forecast: what if, and permutation importance."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from hookecho import core
from hookecho.cli.console import progress_bar, say
from hookecho.cli.options import (
    DEFAULT_INPUTS,
    EVERY_STORM,
    PRINT_ONLY,
    Inputs,
    Outputs,
    Seed,
    Selection,
    between,
)

if TYPE_CHECKING:
    import xarray as xr

Dial = Literal["rotation", "depth", "moisture", "shear"]


def _print_curves(curves: xr.Dataset) -> None:
    from hookecho.core.explain.what_if.dials import DIALS

    count = curves.sizes["storm"]
    print("The forecast:" if count == 1 else f"The mean forecast of {count:,} storms:")
    for name in curves["dial"].values:
        dial = DIALS[name]
        found = curves["probability"].sel(dial=name).dropna("storm").values
        if not len(found):
            print(f"{dial.title}: no storm has a sounding")
            continue
        pairs = list(zip(dial.notches, found.mean(axis=0), strict=True))[::2]
        points = ", ".join(f"{mean:.1%} at {setting:g}" for setting, mean in pairs)
        print(f"{dial.title} ({dial.units}): {points}")


def what_if(
    storms: Path,
    /,
    *,
    dial: Annotated[tuple[Dial, ...], Parameter(negative="", show_default=False)] = (),
    inputs: Inputs = DEFAULT_INPUTS,
    selection: Selection = EVERY_STORM,
    outputs: Outputs = PRINT_ONLY,
) -> None:
    """Forecast with more and less rotation, depth, moisture and shear.

    Unless storms are chosen, it takes the best hits, or the whole of a store of up to 100.

    Parameters
    ----------
    storms
        A storm store, or one of the first paper's example files.
    dial
        A dial to turn. Repeat the option for several. The default is all that apply.
    """
    from hookecho.core.support.errors import naming

    outputs.check()
    model, opened = inputs.open(storms)
    chosen = selection.or_best_hits(opened.sizes["storm"]).of(model, opened)
    with progress_bar("Turning the dials") as progress, naming(storms):
        curves = core.what_if(model, chosen, dial or None, progress)
    _print_curves(curves)
    if curves.left_out and not dial:
        say(curves.left_out)
    outputs.write(curves, lambda figures: figures.what_if_figure(curves))


def _print_ranking(result: xr.Dataset) -> None:
    def written(row: xr.Dataset, name: str) -> str:
        low, high = row[f"{name}_band"].values
        return f"{row[name].item():z.3f}" + (f" ({low:z.3f} to {high:z.3f})" if low <= high else "")

    print(f"AUC {written(result, 'auc')} on {result.scans:,} scans of {result.tracks:,} tracks")
    is_multi_pass = "rank" in result
    ranked = result.sortby("rank" if is_multi_pass else -result["importance"])
    width = max(map(len, result["predictor"].values))
    last = "AUC with all so far shuffled" if is_multi_pass else ""
    print(f"{'':{width}}  {'Fall in AUC, alone':26}{last}".rstrip())
    for name in ranked["predictor"].values:
        row = ranked.sel(predictor=name)
        last = written(row, "multi_pass") if is_multi_pass else ""
        print(f"{name:{width}}  {written(row, 'importance'):26}{last}".rstrip())
    if result.trained_on:
        print(f"The model trained on {result.trained_on:,} of these scans.")


def importance(
    storms: Path,
    /,
    *,
    by: Literal["field", "height"] = "field",
    multi_pass: bool = True,
    scans: Annotated[int, between(4, 10_000_000)] | None = None,
    draws: Annotated[int, between(1, 10_000)] = 1000,
    seed: Seed = 0,
    inputs: Inputs = DEFAULT_INPUTS,
    outputs: Outputs = PRINT_ONLY,
) -> None:
    """Rank fields or heights by permutation importance, with 95% intervals.

    Parameters
    ----------
    storms
        A labelled storm store.
    by
        Shuffle each field, or all the gridded fields at each height or tilt.
    multi_pass
        After the single pass, leave each winner shuffled and rank the rest.
    scans
        The most scans to use (1,000, or as many as fit in 200 MB).
    draws
        Resamples of whole tracks.
    seed
        Seeds the sample, the shuffles and the resamples.
    """
    from hookecho.core.support.errors import naming

    outputs.check()
    model, opened = inputs.open(storms)
    with progress_bar("Shuffling") as progress, naming(storms):
        result = core.permutation_importance(
            model,
            opened,
            by,
            multi_pass=multi_pass,
            scans=scans,
            draws=draws,
            seed=seed,
            progress=progress,
        )
    _print_ranking(result)
    outputs.write(result, lambda figures: figures.permutation_figure(result))
