"""Commands for the first paper's figures. Each prints its finding, and can save data and a figure."""

from pathlib import Path
from typing import Annotated, Literal

from hookecho import core
from hookecho.cli.console import progress_bar
from hookecho.cli.options import (
    DEFAULT_INPUTS,
    EVERY_STORM,
    PRINT_ONLY,
    SALIENCY,
    Count,
    Explainer,
    Flag,
    Inputs,
    Iterations,
    Outputs,
    Probability,
    Seed,
    Selection,
    between,
    only_given,
)

Preset = Literal["default", "as-published"]


def composite(
    storms: Path,
    /,
    *,
    optimised: Probability | None = None,
    deletion: Flag = False,
    preset: Preset = "default",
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
    preset
        As published, composites are the authors' trimmed probability-matched mean, and the
        constraints of --optimised are theirs.
    """
    from hookecho.dashboard.scenes.sheets import as_dataset, set_sheet

    if deletion and (
        optimised is not None or explainer.method or explainer.cam_layer or preset != "default"
    ):
        raise core.HookechoError(
            "--deletion compares all the methods, and makes no composite; "
            "leave out --method, --optimised and --preset"
        )
    if optimised is not None and explainer.given:
        raise core.HookechoError("--optimised draws no maps; leave out --method and --baseline")
    outputs.check()
    model, opened = inputs.open(storms)
    selection = selection.or_best_hits(opened.sizes["storm"])
    chosen = selection.of(model, opened)

    if deletion:
        with progress_bar("Deleting") as progress:
            curves = core.deletion_curves(
                model, chosen, baseline=explainer.baseline or "no-echo", progress=progress
            )
        print(curves["area"].to_series().sort_values().to_string(float_format="{:.3f}".format))
        outputs.write(curves, lambda figures: figures.deletion_figure(curves))
        return

    with progress_bar("Compositing") as progress:
        if optimised is None:
            pair = core.composite_set(model, chosen, explainer.build(), preset, progress)
            sheets = [set_sheet(selection.cases or "Storms", *pair)]
        else:
            columns = core.composite_optimised(
                model, chosen, preset, progress, target=optimised, **core.PRESETS[preset]
            )
            sheets = [set_sheet(*column) for column in columns.items()]
    for sheet in sheets:
        print(sheet.title)
    outputs.write(as_dataset(sheets), lambda figures: figures.sheets_figure(sheets))


def sanity(
    storms: Path,
    /,
    *,
    check: Literal["untrained", "edge", "parameters", "data"] | None = None,
    copies: Annotated[int, between(19, 999)] | None = None,
    layer: str | None = None,
    cascade: Flag = False,
    iterations: Iterations | None = None,
    preset: Preset = "default",
    seed: Seed = 0,
    explainer: Explainer = SALIENCY,
    inputs: Inputs = DEFAULT_INPUTS,
    selection: Selection = EVERY_STORM,
    outputs: Outputs = PRINT_ONLY,
) -> None:
    """Test a set's maps against maps that were made without the model's training (figure 1).

    Parameters
    ----------
    storms
        A storm store. The default set is its best hits.
    check
        Against untrained copies of the network, an edge detector, the network with random weights,
        or one fitted to shuffled labels. Only the first can show that anything was learned. The
        default is the first that takes all the options given.
    copies
        The number of untrained copies (19).
    layer
        The layer to randomise. The default is the last convolution over the radar.
    cascade
        Randomise every layer after it too.
    iterations
        Shuffles of the Monte Carlo test (10,000), which every check but the first runs.
    preset
        As published, shuffles ignore pairs, nothing corrects for the many points tested, and the
        composites are the authors'.
    seed
        Decides the untrained copies, the random weights and the shuffles.
    """
    from hookecho.core.explain.sanity.dummies import FEWEST_TO_FIT
    from hookecho.core.explain.sanity.kinds import choose_check
    from hookecho.dashboard.scenes.sheets import sanity_sheets
    from hookecho.data.bundled import shuffled_twin

    settings = only_given(
        copies=copies,
        layer=layer,
        cascade=cascade or None,
        iterations=iterations,
        preset=None if preset == "default" else preset,
    )
    check = choose_check(check, settings)
    outputs.check()
    model, opened = inputs.open(storms)
    chosen = selection.or_best_hits(opened.sizes["storm"]).of(model, opened)
    with progress_bar("Checking") as progress:
        if check == "data" and opened.sizes["storm"] >= FEWEST_TO_FIT:
            settings["shuffled"] = shuffled_twin(model, opened, progress)
        result = core.sanity_check(
            model, chosen, check, explainer.build(), seed=seed, progress=progress, **settings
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
    threshold: Probability = 0.5,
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
    table = ranking["auc"].to_dataframe()
    table["fires for"] = [
        ranking.event if fires else "none" for fires in ranking["tornadic"].values
    ]
    print(table.to_string(float_format="{:.3f}".format))
    outputs.write(ranking, lambda figures: figures.neurons_figure(ranking))
