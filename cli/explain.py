"""The command that explains forecasts."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from hookecho import core
from hookecho.cli.console import progress_bar
from hookecho.cli.delivery import choose, deliver, require_destination
from hookecho.cli.options import (
    DEFAULT_INPUTS,
    EVERY_STORM,
    PRINT_ONLY,
    SALIENCY,
    At,
    Explainer,
    Inputs,
    Outputs,
    Scheduler,
    Selection,
)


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

    require_destination(outputs)
    method = core.Method.of(explainer.build())
    whole, opened = inputs.open(storms)
    model = whole.at(at)
    chosen = choose(whole, opened, selection, outputs)
    compute = partial(core.attribute, model, method=method)
    with (
        progress_bar("Explaining") as progress,
        deferred(chosen, compute, 128, progress, scheduler) as maps,
    ):

        def draw(figures: Any) -> Any:
            probability = core.predict_map(model, chosen) if model.spec.gives_map else None
            return figures.storm_figure(chosen, maps, forecast_map=probability)

        deliver(model, chosen, maps, outputs, draw)
