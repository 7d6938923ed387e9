"""What the importer keeps in a store for a replay: each volume's lowest tilt, and the tornadoes.

They are attachments. A volume's tilt is named after the fingerprint that its scans have in the
variable `volume`. One with no storms has no scans, so it is named after its radar and its time.
"""

import io
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy
import xarray as xr

from hookecho.core.support.errors import decoding
from hookecho.core.weather import geo
from hookecho.core.weather.tracking import seconds
from hookecho.data.radar.lowest_tilt import LowestTilt
from hookecho.data.store.attachments import (
    IN_MEMORY,
    OF_A_VOLUME,
    Attachments,
    attach,
    attachments_in,
    attachments_of,
)

_NO_STORMS = "stormless_"
_REPORTS = "reports_v1_"
_TIMES = ["start_time", "end_time"]
_START = ["start_latitude", "start_longitude"]
_COLUMNS = [*_TIMES, *_START, "end_latitude", "end_longitude", "rating", "length"]
_COLUMNS += ["end_is_estimated"]
_NEAR_A_SCAN = (500_000.0, 3 * 3600.0)  # m and s
_SAME_TORNADO = (10_000.0, 600.0)  # m and s


def _survey_part(survey: Path, name: str) -> bytes:
    with decoding("this volume is being saved"), np.load(survey) as file:
        return file[name].tobytes()


def surveyed_tilts(surveys: Iterable[Path]) -> Attachments:
    """Return the lowest tilts in saved surveys, as attachments."""
    found: Attachments = {}
    for survey in surveys:
        with np.load(survey) as file:
            if "lowest_tilt" in file:
                when = pd.Timestamp(file["time"][()])
                stormless = f"{_NO_STORMS}{when:%Y%m%dT%H%M%S}_{file['site']}"
                name = OF_A_VOLUME + survey.stem if len(file["latitude"]) else stormless
                found[name] = partial(_survey_part, survey, "lowest_tilt")
    return found


class Kept:
    """The tilts and the tornadoes that go with some storms. An older store has neither."""

    def __init__(self, attachments: Attachments) -> None:
        self._attachments = attachments

    @classmethod
    def of(cls, storms: xr.Dataset) -> "Kept":
        """Return what is kept in the store that some storms came from, or in memory with them."""
        return cls(attachments_of(storms))

    def tilt_name(self, volume: str) -> str:
        """Return the name of the tilt for a scan's `volume`, or "" if it wasn't kept."""
        return OF_A_VOLUME + volume if OF_A_VOLUME + volume in self._attachments else ""

    def stormless(self, site: str) -> dict[pd.Timestamp, str]:
        """Return the name of the tilt of each of a radar's volumes that had no storm, by its time."""
        names = [name for name in self._attachments if name.startswith(_NO_STORMS)]
        parts = {name: name.split("_", 2) for name in names}
        return {pd.Timestamp(time): name for name, (_, time, at) in parts.items() if at == site}

    def tilt(self, name: str) -> LowestTilt:
        """Return a tilt by its name."""
        return LowestTilt(self._attachments[name]())

    def report_names(self) -> list[str]:
        """Return the names of the tables of tornadoes, of which the last is the one in force."""
        return sorted(name for name in self._attachments if name.startswith(_REPORTS))

    def reports(self) -> pd.DataFrame | None:
        """Return the tornadoes near the storms, or None if no reports were imported."""
        if not (names := self.report_names()):
            return None
        content = io.BytesIO(self._attachments[names[-1]]())
        with decoding("the store's tornado reports are damaged; give them with --reports"):
            types = dict.fromkeys(_TIMES, "datetime64[ns]") | {"end_is_estimated": "bool"}
            return pd.read_csv(content).astype(dict.fromkeys(_COLUMNS, "float64") | types)


def _points(table: pd.DataFrame, columns: list[str], reach: tuple[float, float]) -> np.ndarray:
    """Return each row's time and place, in units of a reach in metres and seconds."""
    time, latitude, longitude = (table[name] for name in columns)
    return np.c_[geo.in_space(latitude, longitude) / reach[0], seconds(time) / reach[1]]


def _is_near(reports: pd.DataFrame, others: np.ndarray, reach: tuple[float, float]) -> np.ndarray:
    starts = _points(reports, ["start_time", *_START], reach)
    others = others[np.isfinite(others).all(axis=1)]
    return np.isfinite(
        scipy.spatial.KDTree(others).query(starts, p=np.inf, distance_upper_bound=1)[0]
    )


def reports_near(reports: pd.DataFrame, scans: pd.DataFrame) -> pd.DataFrame:
    """Return the tornadoes that began within about 500 km and 3 hours of any scan."""
    places = _points(scans, ["time", "latitude", "longitude"], _NEAR_A_SCAN)
    near = reports.loc[_is_near(reports, places, _NEAR_A_SCAN), _COLUMNS]
    near.attrs = {}
    return near


def _merged(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Return each tornado once, as the last table that lists it has it."""
    merged = tables[-1]
    for table in tables[-2::-1]:
        listed = _points(merged, ["start_time", *_START], _SAME_TORNADO)
        merged = pd.concat([merged, table[~_is_near(table, listed, _SAME_TORNADO)]])
    return merged.sort_values(_COLUMNS)


def _tilts(attachments: Attachments) -> Attachments:
    return {name: read for name, read in attachments.items() if not name.startswith(_REPORTS)}


def keep_in_memory(storms: xr.Dataset, surveys: Iterable[Path]) -> None:
    """Give storms that have no store the tilts of some surveys, in their encoding."""
    storms.encoding[IN_MEMORY] = {name: read() for name, read in surveyed_tilts(surveys).items()}


def keep(
    draft: Path,
    surveys: Iterable[Path],
    stores: Iterable[Path],
    reports: pd.DataFrame | None,
) -> None:
    """Attach to the draft of a store the tilts of some surveys, and some tornadoes.

    Whatever is kept in `stores`, whose scans have been copied into the draft, comes along too.
    """
    own = Kept(attachments_in(draft))
    tables = [own.reports()]
    attach(draft, surveyed_tilts(surveys))
    for attachments in map(attachments_in, stores):
        attach(draft, _tilts(attachments))
        tables.append(Kept(attachments).reports())
    known = [table for table in (*tables, reports) if table is not None]
    if known:
        text = _merged(known).to_csv(index=False)
        if tables[0] is None or text != tables[0].to_csv(index=False):
            attach(draft, {f"{_REPORTS}{len(own.report_names()):06}": text.encode})


def stored_reports(storms: xr.Dataset) -> pd.DataFrame | None:
    """Return the tornadoes that the importer kept with a store, when it was given reports.

    Parameters
    ----------
    storms : xarray.Dataset
        Storms from `open_storms`.

    Returns
    -------
    pandas.DataFrame or None
        The tornadoes that began within about 500 km and 3 hours of a scan, with the columns of
        `read_reports` but for `state` and `table`. It is None if the store has no reports. The
        table is for maps and lead times: it is too small to show where no tornado was.

    Raises
    ------
    HookechoError
        If the stored table is damaged.
    """
    return Kept.of(storms).reports()
