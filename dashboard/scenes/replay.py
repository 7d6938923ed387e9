"""One event laid out on a map and in time, from which the scene of any volume is cut."""

import re
from contextlib import suppress
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from hookecho.core.dataset.schema import UNKNOWN
from hookecho.core.support.errors import HookechoError
from hookecho.core.verify.lead_time import LeadTimes, Verifier
from hookecho.core.weather import geo
from hookecho.core.weather.events import LONGEST_LULL
from hookecho.dashboard.scenes.places import Origin
from hookecho.dashboard.scenes.radar_picture import SHAPE, WIDEST, View
from hookecho.data.events.kept import Kept, reports_near
from hookecho.data.radar.lowest_tilt import Rays

_MARGIN = 35.0  # km round the storms' centres
_FIRST_EF = pd.Timestamp("2007-02-01")


def tornado_name(rating: float, start: pd.Timestamp) -> str:
    """Return a tornado's rating on the scale of its day, as in "F5" or "EF2"."""
    scale = "F" if start < _FIRST_EF else "EF"
    return f"{scale}{'U' if np.isnan(rating) else int(rating)}"


class Replay:
    """An event under a model's forecasts.

    Parameters
    ----------
    scans
        The event's part of an `event_table`, with the column `probability`.
    kept, reports
        The store's radar pictures, and any tornado reports.

    Attributes
    ----------
    scans : pandas.DataFrame
        The same, with `x` and `y` on the map, and the `volume_number` of each.
    times : pandas.DatetimeIndex
        The start of each volume, including those that had no storm.
    origin : Origin
        The radar if `has_radar`, and otherwise the middle of the storms.
    tornadoes : pandas.DataFrame
        The reports near the event, whose `paths` are on the map as (tornado, end, xy).
    whole : View
        A view of all the storms.
    """

    def __init__(self, scans: pd.DataFrame, kept: Kept, reports: pd.DataFrame | None) -> None:
        self.site: str = scans["site"].iloc[0]
        self._kept = kept
        first, last = scans["time"].iloc[[0, -1]]
        stormless = kept.stormless(self.site).items()
        tilts = {
            t: name for t, name in stormless if first - LONGEST_LULL <= t <= last + LONGEST_LULL
        }
        tilts |= scans.groupby("time")["volume"].first().map(kept.tilt_name).to_dict()
        self.times = pd.DatetimeIndex(sorted(tilts))
        self._tilts = [tilts[time] for time in self.times]
        self._names = self.times.strftime("%Y%m%dT%H%M%S").tolist()
        self.sweep = lru_cache(3)(self._sweep)
        self.lead_times = lru_cache(4)(self._lead_times)
        self.summary = lru_cache(4)(self._summary)

        radar = self._radar()
        self.has_radar = radar is not None
        self.origin = radar or Origin(*scans[["latitude", "longitude"]].iloc[len(scans) // 2])
        places = self.origin.km(scans["latitude"], scans["longitude"])
        numbers = self.times.get_indexer(scans["time"])
        self.scans = scans.assign(x=places[:, 0], y=places[:, 1], volume_number=numbers)
        self.tracks = {str(name): track for name, track in self.scans.groupby("track")}
        earlier = self.scans.groupby("track")[["x", "y"]].shift().to_numpy()
        self.steps = np.stack([earlier, places], axis=1)
        """For each scan, the way that its storm came since the last, as (scan, end, xy)."""

        self.tornadoes = pd.DataFrame() if reports is None else reports_near(reports, scans)
        self.paths = np.empty((0, 2, 2)) if reports is None else self.origin.paths(self.tornadoes)
        # With no tornado and no label, the reports are of some other time or place.
        is_covered = len(self.tornadoes) > 0 or (scans["label"] != UNKNOWN).any()
        self.has_reports = reports is not None and is_covered
        self.borders = self.origin.borders()
        middle = (places.min(axis=0) + places.max(axis=0)) / 2
        reach = ((np.ptp(places, axis=0) / 2 + _MARGIN) * (1, SHAPE)).max()
        self.whole = View(*np.round([*middle, min(reach, WIDEST)], 1).tolist())

    def _radar(self) -> Origin | None:
        """Return the radar's place, from a picture or else from the table of NEXRAD sites."""
        for name in filter(None, self._tilts):
            with suppress(HookechoError):
                tilt = self._kept.tilt(name)
                return Origin(tilt.latitude, geo.wrapped(tilt.longitude))
        if re.fullmatch("[A-Z]{4}", self.site):
            from hookecho.data.radar.sites import nexrad_site

            with suppress(HookechoError):
                site = nexrad_site(self.site)
                return Origin(site.latitude, site.longitude)
        return None

    def _sweep(self, number: int, field: str) -> tuple[Rays, float]:
        """Return a field of a volume's lowest tilt, and its angle, or say why there is none."""
        if not self._tilts[number]:
            raise HookechoError(
                "this store keeps no radar picture of this volume; a single radar's files give one "
                "when they are imported into a new store"
            )
        tilt = self._kept.tilt(self._tilts[number])
        if field not in tilt.fields:
            raise HookechoError(f"this volume's lowest tilt has no {field.replace('_', ' ')}")
        return tilt.rays(field), tilt.elevation

    @cached_property
    def _verifier(self) -> Verifier | None:
        return Verifier(self.scans, self.tornadoes) if self.has_reports else None

    def _lead_times(self, threshold: float) -> LeadTimes | None:
        return self._verifier.at(threshold) if self._verifier else None

    def _summary(self, threshold: float) -> str:
        found = self.lead_times(threshold)
        return f"The whole event, at {threshold:.0%}. {found.summary()}" if found else ""

    def tornadoes_of(self, row: int) -> pd.DataFrame:
        """Return the reports of the tornadoes that belong to a scan's track."""
        track = str(self.scans.at[row, "track"])
        return self._verifier.tornadoes_of(track) if self._verifier else self.tornadoes

    def track(self, row: int) -> pd.DataFrame:
        """Return the scans of this one's track, in order of time."""
        return self.tracks[str(self.scans.at[row, "track"])]

    def number(self, row: int, time: str) -> int:
        """Return the volume that starts at `time`, as `moment` writes it, or else a scan's own."""
        if time in self._names:
            return self._names.index(time)
        return int(self.scans["volume_number"].at[row])

    def moment(self, row: int, number: int) -> tuple[int, str]:
        """Return the scan of a track that is nearest to a volume, and if it is another's, the time."""
        track = self.track(row)
        away = np.abs(track["volume_number"].to_numpy() - number)
        return int(track.index[away.argmin()]), self._names[number] if away.min() else ""
