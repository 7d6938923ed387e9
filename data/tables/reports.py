"""Tornado reports, from the Storm Prediction Center's table or from NCEI's Storm Events."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from hookecho.core.support.errors import HookechoError, naming
from hookecho.core.support.files import PathOrText
from hookecho.core.weather import geo
from hookecho.data.tables import reader as tables
from hookecho.data.tables.reader import numbers

TYPICAL_SPEED = 13.0
"""m/s, at which a tornado with no stated end is taken to travel."""

_PLACES = ("start_latitude", "start_longitude", "end_latitude", "end_longitude")
_SPC = tables.Layout(
    {name: name for name in ("yr", "mo", "dy", "time", "tz", "mag", "len")}
    | dict(zip(_PLACES, ("slat", "slon", "elat", "elon"), strict=True)),
    {"sg": "sg", "wid": "wid"},
)
_STORM_EVENTS = tables.Layout(
    {
        f"{side}_{part}": side + part
        for side in ("begin", "end")
        for part in ("yearmonth", "day", "time")
    }
    | dict(zip(_PLACES, ("beginlat", "beginlon", "endlat", "endlon"), strict=True))
    | {"time zone": "cztimezone", "event": "eventtype"},
    {"scale": "torfscale"},
)
_ZONES = {"UTC": 0, "GMT": 0, "AST": -4, "EST": -5, "CST": -6, "MST": -7, "PST": -8, "HST": -10}
_ZONES |= {"EDT": -4, "CDT": -5, "MDT": -6, "PDT": -7, "AKST": -9, "SST": -11, "GST": 10}
_SPC_UTC, _SPC_WHOLE_TRACK, _MILE = 9, 1, 1609.344


def _dates(year: pd.Series, month: pd.Series, days: pd.Series) -> pd.Series:
    parts = pd.DataFrame({"year": year, "month": month, "day": numbers(days, 1, 31)})
    dates = pd.to_datetime(parts.astype(int), errors="coerce")
    tables.refuse(dates.isna(), days, "is not a day of that month; correct it")
    return dates.dt.as_unit("ns")


def _clock(cells: pd.Series) -> pd.Series:
    """Times of day, written like 17:26:00, 5:26 PM or 1726."""
    text = cells.str.replace(r"(?<=\d)[\s,.'\u2019](?=\d{3}$)|[.,]0+$", "", regex=True)
    text = text.mask(text.str.fullmatch(r"\d{1,4}"), text.str.zfill(4))
    parts = text.str.extract(r"(?i)^(\d\d?):?([0-5]\d)(?::([0-5]\d))?\s*(?:([ap])\.?m\.?)?$")
    hour, minute, second = (parts[k].astype(float) for k in range(3))
    hour = hour.where(parts[3].isna(), hour % 12 + 12 * parts[3].isin(["p", "P"]))
    tables.refuse(~(hour <= 24), cells, "is not a time of day; write it like 17:26")
    return pd.to_timedelta(hour * 3600 + minute * 60 + second.fillna(0), unit="s")


def _places(text: pd.DataFrame) -> pd.DataFrame:
    """The two ends of each track. An end that is blank or 0 is the start; such a start is NaN."""
    bounds = zip(_PLACES, (90, 180, 90, 180), strict=True)
    values = np.transpose(
        [numbers(text[name], -most, most, optional=True) for name, most in bounds]
    )
    ends = values.reshape(-1, 2, 2)
    ends[~(np.abs(ends) > 0).all(axis=2)] = np.nan
    ends[:, 1] = np.where(np.isnan(ends[:, 1]), ends[:, 0], ends[:, 1])
    places = pd.DataFrame(ends.reshape(-1, 4), text.index, list(_PLACES))
    return places.assign(length=geo.distance(*ends.reshape(-1, 4).T))


def _from_spc(text: pd.DataFrame) -> pd.DataFrame:
    if "wid" in text and (numbers(text["mag"], -9, 999, optional=True) > 5).any():
        raise HookechoError(
            "has magnitudes above 5, so it is of wind or hail; give the tornado table"
        )
    if "sg" in text:
        text = text[numbers(text["sg"], -9, 9) == _SPC_WHOLE_TRACK]
    local = _dates(numbers(text["yr"], 1800, 2200), numbers(text["mo"], 1, 12), text["dy"])
    behind = pd.to_timedelta((numbers(text["tz"], 0, 9) != _SPC_UTC) * -_ZONES["CST"], unit="h")
    start = local + _clock(text["time"]) + behind
    rating = numbers(text["mag"], -9, 5, optional=True)
    tables.refuse(rating % 1 > 0, text["mag"], "is no tornado rating; give the tornado table")
    places = _places(text)
    places["length"] = np.fmax(places["length"], numbers(text["len"], 0, 500, True) * _MILE)
    end = start + pd.to_timedelta((places["length"].fillna(0) / TYPICAL_SPEED).round(), unit="s")
    return places.assign(
        start_time=start, end_time=end, end_is_estimated=True, rating=rating.where(rating >= 0)
    )


def _from_storm_events(text: pd.DataFrame) -> pd.DataFrame:
    text = text[text["event"].str.lower() == "tornado"]
    zone = text["time zone"].str.upper().str.extract(r"^([A-Z]*)\s*([-+]?\d+)?$")
    hours = zone[1].astype(float).fillna(zone[0].map(_ZONES).astype(float))
    tables.refuse(hours.isna(), text["time zone"], "isn't known; write it like CST-6")

    def moment(side: str) -> pd.Series:
        year, month = divmod(numbers(text[f"{side}_yearmonth"], 180001, 220012), 100)
        local = _dates(year, month, text[f"{side}_day"]) + _clock(text[f"{side}_time"])
        return local - pd.to_timedelta(hours, unit="h")

    start, end = moment("begin"), moment("end")
    scale = text["scale"] if "scale" in text else pd.Series("", text.index)
    rating = scale.str.extract(r"([0-5])")[0].astype(float)
    return _places(text).assign(
        start_time=start, end_time=end.clip(lower=start), end_is_estimated=False, rating=rating
    )


def _read(path: PathOrText) -> pd.DataFrame:
    with naming(path):
        expected = (
            "an SPC tornado table or a Storm Events details table; give one, with its headings"
        )
        text = tables.read_table(Path(path), [_SPC, _STORM_EVENTS], expected)
        reports = (_from_spc if "yr" in text else _from_storm_events)(text)
        reports = reports.dropna(subset="start_latitude")
        if reports.empty:
            raise HookechoError("holds no tornado with a position; give a table that does")
    return reports


def read_reports(path: PathOrText | Sequence[PathOrText]) -> pd.DataFrame:
    """One row a tornado, in order of time, from one table or several, zipped or not.

    The columns are start_time and end_time (UTC), start_ and end_ latitude and longitude, rating
    (F or EF, NaN if unknown), length (m), and end_is_estimated, which is true of SPC's tables.
    `attrs["periods"]` lists the stretches of whole days that the tables cover.
    """
    parts = [_read(one) for one in ([path] if isinstance(path, str | PathLike) else path)]
    columns = ["start_time", "end_time", *_PLACES, "rating", "length", "end_is_estimated"]
    reports = pd.concat(parts)[columns].sort_values(columns).reset_index(drop=True)
    reports.attrs["periods"] = [
        (part["start_time"].min().floor("D"), part["end_time"].max().ceil("D")) for part in parts
    ]
    return reports
