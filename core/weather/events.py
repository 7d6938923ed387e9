"""The events in a store: each is one radar's scans, for as long as they keep coming."""

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.dataset.schema import DETAILS, as_batch, as_text
from hookecho.core.support.errors import HookechoError

LONGEST_LULL = pd.Timedelta(hours=2)
"""A longer time with no scan ends an event."""


def event_table(storms: xr.Dataset) -> pd.DataFrame:
    """Return the details of the scans that have a place and a time, event by event, in time order.

    The index is the scan's position in `storms`. Beside its `DETAILS`, each row has `storm`, `site`,
    `volume`, and `event`, which counts the events from 0 in the order of their starts. A scan of no
    known track has its own id for one.
    """
    storms = as_batch(storms)
    table = pd.DataFrame({"storm": as_text(storms["storm"].values)})
    for name, (_, unknown) in (DETAILS | dict.fromkeys(["site", "volume"], (None, ""))).items():
        is_known = name in storms.variables and storms.variables[name].dims == ("storm",)
        values = storms.variables[name].values if is_known else np.full(len(table), unknown)
        table[name] = as_text(values) if isinstance(unknown, str) else values
    table["track"] = table["track"].mask(table["track"] == "", table["storm"])
    table = table.dropna(subset=["time", "latitude", "longitude"])
    table = table.sort_values("time", kind="stable")
    is_first = ~(table.groupby("site")["time"].diff() <= LONGEST_LULL)
    number = (is_first.cumsum() - 1).where(is_first).groupby(table["site"]).ffill()
    return table.assign(event=number.astype(int)).sort_values("event", kind="stable")


def event_scans(storms: xr.Dataset, storm: str | None = None) -> np.ndarray:
    """Return the scans of one event, in order of time.

    An event is one radar's scans, up to a gap of more than two hours. Scans that lack a place or a
    time belong to none.

    Parameters
    ----------
    storms : xarray.Dataset
        Storms with `time`, `latitude` and `longitude`. Without `site`, all count as one radar's.
    storm : str, optional
        The id of any scan of the event. The default is the store's first event.

    Returns
    -------
    numpy.ndarray
        Positions along `storm`. The scans of one volume keep the order that they have in the store.

    Raises
    ------
    HookechoError
        If no scan has a place and a time, or the one that is named hasn't.

    Examples
    --------
    >>> times = np.array(["2011-04-27T20:05", "2011-04-27T20:00", "2011-05-22T22:00"], "M8[ns]")
    >>> storms = xr.Dataset({"time": ("storm", times), "latitude": 33.0, "longitude": -87.0})
    >>> event_scans(storms).tolist()
    [1, 0]
    """
    table = event_table(storms)
    chosen = table if storm is None else table[table["storm"] == storm]
    if chosen.empty:
        which = "no scan has" if storm is None else f"there is no scan {storm!r} with"
        raise HookechoError(f"{which} a place and a time, which an event needs; import real radar")
    return table.index[table["event"] == chosen["event"].iloc[0]].to_numpy()
