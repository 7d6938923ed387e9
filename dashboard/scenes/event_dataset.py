"""An event's numbers as one dataset, to be saved."""

from contextlib import suppress

import pandas as pd
import xarray as xr

from hookecho.core.dataset.fields import KNOWN_FIELDS
from hookecho.core.support.errors import HookechoError
from hookecho.dashboard.scenes.replay import Replay
from hookecho.data.radar.lowest_tilt import decoded

_SCAN_COLUMNS = ["time", "track", "latitude", "longitude", "label", "probability"]


def _columns(table: pd.DataFrame, dimension: str, prefix: str = "") -> dict[str, xr.Variable]:
    """Return a table's columns as variables. Text has a fixed width, so that NetCDF can hold none."""
    return {
        f"{prefix}{name}": xr.Variable(
            dimension, column.to_numpy(str if column.dtype.kind in "OT" else None)
        )
        for name, column in table.items()
    }


def event_dataset(replay: Replay, number: int, field: str, threshold: float) -> xr.Dataset:
    """Return every scan's forecast, the tables of `core.lead_times`, and one field of one volume."""
    variables = _columns(replay.scans[["storm", *_SCAN_COLUMNS]], "storm")
    attrs = {"threshold": threshold, "volume_time": f"{replay.times[number]:%Y-%m-%dT%H:%M:%SZ}"}
    if found := replay.lead_times(threshold):
        variables |= _columns(found.tornadoes, "tornado", "tornado_")
        variables |= _columns(found.alarms, "alarm", "alarm_")
    with suppress(HookechoError):  # The volume has no picture.
        rays, elevation = replay.sweep(number, field)
        about = {"units": KNOWN_FIELDS[field].units, "elevation": elevation}
        variables[field] = xr.Variable(("bearing", "distance"), decoded(rays.codes, field), about)
        variables["bearing"] = xr.Variable("bearing", rays.azimuth, {"units": "degrees"})
        variables["distance"] = xr.Variable("distance", rays.distance, {"units": "m"})
        attrs |= {f"radar_{name}": value for name, value in replay.origin._asdict().items()}
    return xr.Dataset(variables, attrs=attrs)
