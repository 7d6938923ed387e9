"""The strip above the radar: the forecast, the outcome, and which way is north."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.dataset.schema import is_simulated
from hookecho.core.weather.thermo import KNOT
from hookecho.dashboard.widgets.live import render
from hookecho.dashboard.workspace import Aim, Workspace


def north_angle(motion_u: float, motion_v: float) -> float | None:
    """Degrees clockwise from the top of a panel to north, given that motion is to the right."""
    known = np.hypot(motion_u, motion_v) > 0
    return float(np.degrees(np.arctan2(motion_v, motion_u))) if known else None


def _details(storm: xr.Dataset, scan: dict[str, Any]) -> list[str]:
    if is_simulated(storm):
        if "true_probability" not in scan:
            return ["simulated"]
        return [f"simulated {scan['mode']}", f"true chance {scan['true_probability']:.0%}"]
    details = [] if pd.isna(scan["time"]) else [f"{pd.Timestamp(scan['time']):%Y-%m-%d %H:%MZ}"]
    if np.isfinite([north := scan["latitude"], east := scan["longitude"]]).all():
        details.append(
            f"{abs(north):.2f}°{'NS'[int(north < 0)]} {abs(east):.2f}°{'EW'[int(east < 0)]}"
        )
    if scan.get("motion_source") == "bunkers":
        details.append("motion estimated from the sounding")
    return details + ["mirrored: southern hemisphere"] * bool(scan.get("mirrored"))


def headline(
    workspace: Workspace,
    row: int,
    storm: xr.Dataset,
    probability: float,
    notes: list[str],
    aim: Aim | None = None,
    blind: bool = False,
    **others: Any,
) -> str:
    """The strip's HTML. `notes` follow the storm's own details. Blind, it gives nothing away."""
    model = workspace.aimed(aim)
    scan = {name: values[row] for name, values in workspace.columns.items()}
    u, v = float(scan["motion_u"]), float(scan["motion_v"])
    north = north_angle(u, v)
    if north is not None and scan.get("mirrored"):
        north = 180 - north
    heading = np.degrees(np.arctan2(-u, -v)) % 360
    return render(
        "headline",
        probability=probability,
        event=model.spec.output.event,
        name="" if blind else scan["storm"],
        label=None if blind else scan["label"],
        aimed=aim is not None,
        details=([] if blind else _details(storm, scan)) + notes,
        caveat=model.caveat(storm),
        north=north,
        motion="" if north is None else f"{heading:03.0f}/{np.hypot(u, v) / KNOT:.0f} kt",
        **others,
    )
