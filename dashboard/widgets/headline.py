"""The strip above the radar: the forecast, the outcome, and which way is north."""

from typing import Any

import numpy as np
import pandas as pd

from hookecho.core.dataset.polar import TORNET_CATEGORIES
from hookecho.core.dataset.schema import is_simulated
from hookecho.dashboard.layout.live import render
from hookecho.dashboard.scenes.scene import Compass
from hookecho.dashboard.scenes.words import outcomes
from hookecho.dashboard.state.workspace import Aim, Coverage, Workspace


def _details(workspace: Workspace, scan: dict[str, Any]) -> list[str]:
    if is_simulated(workspace.storms):
        if "true_probability" not in scan:
            return ["simulated"]
        return [f"simulated {scan['mode']}", f"true chance {scan['true_probability']:.0%}"]
    details = [] if pd.isna(scan["time"]) else [f"{pd.Timestamp(scan['time']):%Y-%m-%d %H:%MZ}"]
    north = scan["latitude"]
    east = scan["longitude"]
    if np.isfinite([north, east]).all():
        latitude = f"{abs(north):.2f}°{'S' if north < 0 else 'N'}"
        details.append(f"{latitude} {abs(east):.2f}°{'W' if east < 0 else 'E'}")
    if scan.get("category") in TORNET_CATEGORIES:
        rating = f", EF{scan['ef_number']:.0f}" if scan.get("ef_number", -1) >= 0 else ""
        details.append(f"TorNet: {TORNET_CATEGORIES[scan['category']]}{rating}")
    if scan.get("motion_source") == "bunkers":
        details.append("motion estimated from the sounding")
    if scan.get("mirrored"):
        details.append("mirrored: southern hemisphere")
    return details


def headline(
    workspace: Workspace,
    row: int,
    probability: float,
    compass: Compass | None,
    notes: list[str],
    aim: Aim | None = None,
    blind: bool = False,
    coverage: Coverage | None = None,
    **others: Any,
) -> str:
    """Return the strip's HTML.

    Parameters
    ----------
    workspace, row, probability, compass
        The storm, its forecast, and the way that its panels face.
    notes
        Words to follow the storm's own details.
    aim
        The neuron that the probability is of, if it isn't the forecast.
    blind
        Whether to give nothing away.
    coverage
        What was observed at each height, if anything is missing.
    **others
        `start`, the probability before an optimisation; `rival`, a name and a probability; or
        `place`, the part of a map that the probability is for.
    """
    scan = {name: values[row] for name, values in workspace.columns.items()}
    return render(
        "headline",
        probability=probability,
        event=workspace.aimed(aim).spec.output.event,
        outcomes=outcomes(workspace.model.spec.output.event),
        name="" if blind else scan["storm"],
        label=None if blind else scan["label"],
        aimed=aim is not None,
        details=notes if blind else _details(workspace, scan) + notes,
        caveat=workspace.model.caveat(workspace.storms),
        compass=compass,
        coverage=coverage,
        **others,
    )
