"""Commands for the first paper's figures. Each prints its finding, and can save data and a figure."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from hookecho import core
from hookecho.cli.console import progress_bar
from hookecho.cli.options import (
    DEFAULT_INPUTS,
    EVERY_STORM,
    PRINT_ONLY,
    SALIENCY,
    Count,
    Explainer,
    Inputs,
    Outputs,
    Scheduler,
    Selection,
)

_FEW = 100  # a store of no more storms than this is taken whole


def _a_set(selection: Selection, count: int) -> Selection:
    """The best hits, unless the user chose otherwise."""
    chosen = selection.storm or selection.cases or count <= _FEW
    return selection if chosen else replace(selection, cases="best-hits")


def evaluate(
    storms: Path,
    /,
    *,
    draws: Count = 1000,
    scheduler: Scheduler = None,
    inputs: Inputs = DEFAULT_INPUTS,
    outputs: Outputs = PRINT_ONLY,
) -> None:
    """Score a model's forecasts, with 95% intervals (figure 5).

    Parameters
    ----------
    storms
        A labelled storm store.
    draws
        Resamples of whole tracks.
    """
    from hookecho.core.support.errors import naming

    outputs.check()
    model, opened = inputs.open(storms)
    with progress_bar("Scoring") as progress, naming(storms):
        scores = core.evaluate(core.score(model, opened, scheduler, progress), opened, draws)
    print(
        f"{scores.scans:,} scans of {scores.tracks:,} tracks, {scores['base_rate'].item():.1%} tornadic"
    )
    for name, title in (("auc", "AUC"), ("brier", "Brier score")):
        print(
            "{}: {:.4f} ({:.4f} to {:.4f})".format(
                title, scores[name].item(), *scores[f"{name}_band"].values
            )
        )
    print(
        f"Best CSI: {scores['csi'].max().item():.3f}, at a threshold of {scores['csi'].idxmax().item():.2f}"
    )
    if scores.unknown_labels or scores.no_forecast:
        print(
            f"Left out: {scores.unknown_labels:,} with no label, {scores.no_forecast:,} with no forecast"
        )
    if seen := model.has_seen(opened).sum():
        print(f"The model trained on {seen:,} of these scans, so the scores flatter it.")
    outputs.write(scores, lambda figures: figures.skill_figure(scores))


def composite(
    storms: Path,
    /,
    *,
    optimised: float | None = None,
    deletion: bool = False,
    explainer: Explainer = SALIENCY,
    inputs: Inputs = DEFAULT_INPUTS,
    selection: Selection = EVERY_STORM,
    outputs: Outputs = PRINT_ONLY,
) -> None:
    """Composite a set of storms and their maps (figures 1 and 2). The default set is the best hits.

    Parameters
    ----------
    storms
        A storm store.
    optimised
        Instead, optimise the set toward this probability, with and without constraints.
    deletion
        Instead, rank the methods of attribution by the set's deletion curves.
    """
    from hookecho.core.explain.optimize.settings import Settings
    from hookecho.core.support.errors import checked
    from hookecho.dashboard import sheets

    outputs.check()
    model, opened = inputs.open(storms)
    selection = _a_set(selection, opened.sizes["storm"])
    chosen = selection.of(model, opened)
    with progress_bar("Compositing") as progress:
        if deletion:
            curves = core.deletion_curves(
                model, chosen, baseline=explainer.baseline or "no-echo", progress=progress
            )
            print(curves["area"].to_series().sort_values().to_string(float_format="{:.3f}".format))
            return outputs.write(curves, lambda figures: figures.deletion_figure(curves))
        if optimised is None:
            made = [
                sheets.set_sheet(
                    selection.cases or "Storms", model, chosen, explainer.build(), progress
                )
            ]
        else:
            *_, made = sheets.optimised_sheets(
                model, chosen, checked(Settings, {"target": optimised}), progress
            )
    print(*(sheet.title for sheet in made), sep="\n")
    return outputs.write(sheets.as_dataset(made), lambda figures: figures.sheets_figure(made))


def sanity(
    storms: Path,
    /,
    *,
    check: Literal["edge", "parameters", "data"] = "edge",
    layer: str | None = None,
    cascade: bool = False,
    iterations: Count = 10_000,
    preset: Literal["default", "as-published"] = "default",
    explainer: Explainer = SALIENCY,
    inputs: Inputs = DEFAULT_INPUTS,
    selection: Selection = EVERY_STORM,
    outputs: Outputs = PRINT_ONLY,
) -> None:
    """Test a set's maps against ones that owe nothing to learning (figure 1).

    Parameters
    ----------
    storms
        A storm store. The default set is its best hits.
    check
        Against an edge detector, the network with random weights, or one fitted to shuffled labels.
    layer
        The layer to randomise. The default is the last convolution over the radar.
    cascade
        Randomise every layer after it too.
    iterations
        Shuffles of the Monte Carlo test.
    preset
        As published, shuffles ignore pairs and nothing corrects for the many points tested.
    """
    from hookecho.dashboard.sheets import sanity_sheets
    from hookecho.data.bundled import shuffled_twin

    outputs.check()
    model, opened = inputs.open(storms)
    chosen = _a_set(selection, opened.sizes["storm"]).of(model, opened)
    with progress_bar("Checking") as progress:
        result = core.sanity_check(
            *(model, chosen, check, explainer.build()),
            layer=layer,
            cascade=cascade,
            shuffled=shuffled_twin(model, opened, progress) if check == "data" else None,
            iterations=iterations,
            preset=preset,
            progress=progress,
        )
    print(result.verdict)
    outputs.write(
        result, lambda figures: figures.sheets_figure(sanity_sheets(result), note=result.verdict)
    )


def neurons(
    storms: Path,
    /,
    *,
    layer: str | None = None,
    count: Count = 5,
    threshold: float = 0.5,
    inputs: Inputs = DEFAULT_INPUTS,
    outputs: Outputs = PRINT_ONLY,
) -> None:
    """Rank a layer's neurons by AUC, and composite the storms that excite them (figure 3).

    Parameters
    ----------
    storms
        A labelled storm store.
    layer
        The default is the last convolutional block over the radar.
    count
        Neurons to keep of each kind.
    threshold
        The most that a neuron may correlate with one already kept.
    """
    outputs.check()
    model, opened = inputs.open(storms)
    with progress_bar("Reading neurons") as progress:
        ranking = core.rank_neurons(model, opened, layer, count, threshold, progress)
    print(ranking[["auc", "tornadic"]].to_dataframe().to_string(float_format="{:.3f}".format))
    outputs.write(ranking, lambda figures: figures.neurons_figure(ranking))
