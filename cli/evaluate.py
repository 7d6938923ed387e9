"""The command that measures a model's skill."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from hookecho import core
from hookecho.cli.console import progress_bar
from hookecho.cli.options import DEFAULT_INPUTS, PRINT_ONLY, Inputs, Outputs, Scheduler, between

if TYPE_CHECKING:
    import xarray as xr


def _with_interval(scores: xr.Dataset, name: str) -> str:
    low, high = scores[f"{name}_band"].values
    interval = "too few tracks for an interval" if math.isnan(low) else f"{low:.4f} to {high:.4f}"
    return f"{scores[name].item():.4f} ({interval})"


def _print_scores(scores: xr.Dataset, event: str) -> None:
    csi = scores["csi"]
    print(
        f"{scores.scans:,} scans of {scores.tracks:,} {'track' if scores.tracks == 1 else 'tracks'}"
    )
    print(f"Base rate of {event}: {scores['base_rate'].item():.1%}")
    print(f"AUC: {_with_interval(scores, 'auc')}")
    print(f"Brier score: {_with_interval(scores, 'brier')}")
    print(f"Best CSI: {csi.max().item():.3f}, at a threshold of {csi.idxmax().item():.2g}")
    if scores.unknown_labels or scores.no_forecast:
        print(
            f"Left out: {scores.unknown_labels:,} with no label, "
            f"{scores.no_forecast:,} too poorly observed for a forecast"
        )


def evaluate(
    storms: Path,
    /,
    *,
    draws: Annotated[int, between(1, 10_000)] = 1000,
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
    from hookecho.core.verify.skill import require_both_outcomes

    outputs.check()
    model, opened = inputs.open(storms)
    with progress_bar("Scoring") as progress, naming(storms):
        require_both_outcomes(opened["label"].values)
        probability = core.score(model, opened, scheduler, progress)
        scores = core.evaluate(probability, opened, draws, progress=progress)
    _print_scores(scores, model.spec.output.event)
    if seen := model.has_seen(opened).sum():
        print(f"The model trained on {seen:,} of these scans, so the scores flatter it.")
    outputs.write(scores, lambda figures: figures.skill_figure(scores))
