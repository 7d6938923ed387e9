"""The command that measures a model's skill."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from hookecho import core, data
from hookecho.cli.console import progress_bar, say
from hookecho.cli.options import (
    DEFAULT_INPUTS,
    PRINT_ONLY,
    Inputs,
    Outputs,
    Paths,
    Probability,
    Scheduler,
    between,
)

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import xarray as xr

    from hookecho.core.verify.lead_time import LeadTimes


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


def _print_contingency(probability: np.ndarray, label: np.ndarray, threshold: float) -> None:
    above = probability >= threshold
    below = probability < threshold
    counts = {
        "hits": above & (label == 1),
        "misses": below & (label == 1),
        "false alarms": above & (label == 0),
        "correct nulls": below & (label == 0),
    }
    listed = ", ".join(f"{name} {scans.sum():,}" for name, scans in counts.items())
    print(f"Scans at a threshold of {threshold:.3g}: {listed}")


def _print_table(title: str, table: pd.DataFrame, **columns: str) -> None:
    """Print some of a table's columns, each under the heading that it is given."""
    if len(table):
        times = table.select_dtypes("datetime")
        table = table.assign(**{str(k): v.dt.strftime("%Y-%m-%dT%H:%MZ") for k, v in times.items()})
        shown = table[list(columns)].rename(columns=columns)
        print(f"\n{title}")
        print(shown.to_string(index=False, na_rep="-", float_format="{:.3g}".format))


def _print_lead_times(found: LeadTimes) -> None:
    print(found.summary())
    tornadoes = found.tornadoes
    minutes = tornadoes["lead_minutes"].map("{:.0f}".format, na_action="ignore").astype(object)
    lead = tornadoes["at_least"].map({True: ">=", False: ""}).astype(object) + minutes
    both = {"start_time": "start", "outcome": "outcome", "highest": "highest", "storm": "scan"}
    _print_table("Tornadoes", tornadoes.assign(lead=lead), **both, rating="rating", lead="lead/min")
    false = found.alarms[found.alarms["outcome"] == "false"]
    _print_table("False alarms", false, **both, end_time="end")


def evaluate(
    storms: Path,
    /,
    *,
    draws: Annotated[int, between(1, 10_000)] = 1000,
    threshold: Probability | None = None,
    reports: Paths = (),
    scheduler: Scheduler = None,
    inputs: Inputs = DEFAULT_INPUTS,
    outputs: Outputs = PRINT_ONLY,
) -> None:
    """Score a model's forecasts, with 95% intervals (figure 5), and give tornadoes' lead times.

    Parameters
    ----------
    storms
        A labelled storm store.
    draws
        Resamples of whole tracks.
    threshold
        The probability at which to count hits and misses, and to find lead times. The default is
        that of the best CSI or, if the labels allow no scores, 0.1.
    reports
        An SPC or Storm Events table, for lead times. The default is any that the import was given.
    """
    from hookecho.core.support.errors import naming
    from hookecho.core.verify.lead_time import USUAL_THRESHOLD
    from hookecho.core.verify.skill import require_both_outcomes

    outputs.check()
    model, opened = inputs.open(storms)
    label = opened["label"].values
    scores = None
    tornadoes = data.read_reports(reports) if reports else data.stored_reports(opened)
    with progress_bar("Scoring") as progress, naming(storms):
        try:
            require_both_outcomes(label)
            lack = ""
        except core.HookechoError as error:
            # A short event often has no label 0, and its lead times can still be given.
            if tornadoes is None or tornadoes.empty or outputs.out or outputs.figure:
                raise
            lack = str(error)
        probability = core.score(model, opened, scheduler, progress)
        if not lack:
            scores = core.evaluate(probability, opened, draws, progress=progress)
        if threshold is None:
            threshold = USUAL_THRESHOLD if scores is None else float(scores["csi"].idxmax())
        found = None
        if tornadoes is not None:
            found = core.lead_times(probability, opened, tornadoes, threshold)
    if scores is None:
        say(f"{storms}: {lack}")
    else:
        _print_scores(scores, model.spec.output.event)
    _print_contingency(probability.values, label, threshold)
    if seen := model.has_seen(opened).sum():
        print(f"The model trained on {seen:,} of these scans, so the scores flatter it.")
    if found:
        _print_lead_times(found)
    if scores is not None:
        outputs.write(scores, lambda figures: figures.skill_figure(scores))
    elif caveat := probability.attrs.get("caveat"):
        say(caveat)
