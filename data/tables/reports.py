"""Tornado reports, from the Storm Prediction Center's table or from NCEI's Storm Events."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.constants import mile

from hookecho.core.support.errors import HookechoError, naming
from hookecho.core.support.files import PathOrText
from hookecho.core.weather import geo
from hookecho.core.weather.coverage import Doubt, lacks_weak_tornadoes
from hookecho.data.tables import times
from hookecho.data.tables.cells import degrees, is_missing, numbers, refuse
from hookecho.data.tables.reader import Layout, read_table

TYPICAL_SPEED = 13.0
"""m/s, at which a tornado with no stated end is taken to travel."""

_FASTEST = 60.0  # m/s
_LONGEST = pd.Timedelta(hours=8)
_PLACES = ("start_latitude", "start_longitude", "end_latitude", "end_longitude")
_COLUMNS = ["start_time", "end_time", *_PLACES, "rating", "length", "end_is_estimated", "state"]
_SPC = Layout(
    required={name: name for name in ("yr", "mo", "dy", "time", "tz", "mag")}
    | dict(zip(_PLACES, ("slat", "slon", "elat", "elon"), strict=True))
    | {"length": "len"},
    optional={name: name for name in ("om", "sg", "wid", "etime")} | {"state": "st"},
)
_STORM_EVENTS = Layout(
    required={
        f"{side}_{part}": side + part
        for side in ("begin", "end")
        for part in ("yearmonth", "day", "time")
    }
    | dict(zip(_PLACES, ("beginlat", "beginlon", "endlat", "endlon"), strict=True))
    | {"time zone": "cztimezone", "event": "eventtype"},
    optional={"scale": "torfscale", "length": "torlength", "state": "state"},
)
_SPC_ZONES = {3: times.ZONES["CST"], 9: times.ZONES["UTC"]}
_SPC_WHOLE_TRACK = 1
_SPC_STATE_SEGMENT = 2


def _dates(year: pd.Series, month: pd.Series, days: pd.Series) -> pd.Series:
    dates = times.from_parts(year, month, numbers(days, 1, 31))
    refuse(dates.isna(), days, "is not a day of that month; correct it")
    return dates


def _paths(text: pd.DataFrame) -> pd.DataFrame:
    """Each path's ends, length and state. An end that is blank or 0 is taken to be the start."""
    paths = pd.DataFrame(index=text.index)
    for side in ("start", "end"):
        for axis in ("latitude", "longitude"):
            paths[f"{side}_{axis}"] = degrees(text[f"{side}_{axis}"], axis, optional=True)
        place = [f"{side}_latitude", f"{side}_longitude"]
        paths.loc[~(paths[place].abs() > 0).all(axis=1), place] = np.nan
    for axis in ("latitude", "longitude"):
        paths[f"end_{axis}"] = paths[f"end_{axis}"].fillna(paths[f"start_{axis}"])
    paths["length"] = geo.distance(*paths.to_numpy().T)
    if "length" in text:
        stated = mile * numbers(text["length"], 0, 500, optional=True)
        paths["length"] = np.fmax(paths["length"], stated)
    paths["state"] = text["state"].astype(str) if "state" in text else ""
    return paths


def _whole_tracks(text: pd.DataFrame) -> pd.DataFrame:
    """SPC's rows without those that repeat a part of another.

    A table that was cut to one state has only a segment of a tornado that began in another state,
    so such a segment is kept.
    """
    segment = numbers(text["sg"], -9, 9)
    whole = segment == _SPC_WHOLE_TRACK
    if "om" not in text:
        return text[whole]
    tornado = text["yr"] + " " + text["om"]
    return text[whole | ((segment == _SPC_STATE_SEGMENT) & ~tornado.isin(tornado[whole]))]


def _from_spc(text: pd.DataFrame) -> pd.DataFrame:
    """SPC's tornadoes, each with its local start, its zone's hours and any stated duration."""
    if "wid" in text and (numbers(text["mag"], -9, 999, optional=True) > 5).any():
        raise HookechoError(
            "has magnitudes above 5, so it is of wind or hail; give the tornado table"
        )
    if "sg" in text:
        text = _whole_tracks(text)
    rating = numbers(text["mag"], -9, 5, optional=True)
    refuse(rating % 1 > 0, text["mag"], "is no tornado rating; give the tornado table")
    date = _dates(numbers(text["yr"], 1800, 2200), numbers(text["mo"], 1, 12), text["dy"])
    clock = times.clock(text["time"])
    ends = text["etime"] if "etime" in text else text["time"][:0]
    # No tornado lasts a day, so the date of its end adds nothing to the time of day.
    duration = (times.clock(ends[~is_missing(ends)]) - clock) % pd.Timedelta(days=1)
    return _paths(text).assign(
        local=date + clock,
        hours=numbers(text["tz"], 0, 9, optional=True).map(_SPC_ZONES),
        duration=duration,
        rating=rating.where(rating >= 0),
    )


def _from_storm_events(text: pd.DataFrame) -> pd.DataFrame:
    """NCEI's tornadoes, each with its local start, its zone's hours and its stated duration."""
    text = text[text["event"].str.lower() == "tornado"]

    def local_time(side: str) -> pd.Series:
        year, month = divmod(numbers(text[f"{side}_yearmonth"], 180001, 220012), 100)
        return _dates(year, month, text[f"{side}_day"]) + times.clock(text[f"{side}_time"])

    paths = _paths(text)
    hours = text["time zone"].map(times.zone_hours).astype(float)
    # A misspelling can be another zone's name, such as Samoa's SST for CST. Old rows give
    # CST everywhere, even in Hawaii.
    is_far = (hours - paths["start_longitude"] / 15).abs() > 3
    is_far &= ~hours.isin(_SPC_ZONES.values())
    scale = text["scale"] if "scale" in text else pd.Series("", text.index)
    start = local_time("begin")
    return paths.assign(
        local=start,
        hours=hours.mask(is_far),
        duration=local_time("end") - start,
        rating=scale.str.extract(r"([0-5])")[0].astype(float),
    )


def _with_times(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with their starts and ends in UTC.

    Old rows repeat the start as the end, however long the path. So an end is estimated unless the
    table states one by which the tornado could have travelled its path.
    """
    length = rows["length"].fillna(0)
    seconds = rows["duration"].dt.total_seconds()
    stated = rows["duration"].between(pd.Timedelta(0), _LONGEST)
    stated &= length <= _FASTEST * (seconds + 60)
    duration = pd.to_timedelta(seconds.where(stated, (length / TYPICAL_SPEED).round()), unit="s")
    start = rows["local"] - pd.to_timedelta(rows["hours"], unit="h")
    return rows.assign(
        duration=duration, start_time=start, end_time=start + duration, end_is_estimated=~stated
    )


def _doubts(rows: pd.DataFrame) -> list[Doubt]:
    """When and where the tornadoes that lack a zone or a position may have been.

    An unknown zone may be anything from UTC to two hours behind the sun, or CST.
    """
    behind_sun = -rows["start_longitude"].fillna(-150) / 15
    least = pd.to_timedelta(np.minimum(behind_sun - 2, 0), unit="h")
    most = pd.to_timedelta(np.maximum(behind_sun + 2, 6), unit="h")
    doubts = rows.assign(
        earliest=rows["start_time"].fillna(rows["local"] + least),
        latest=rows["end_time"].fillna(rows["local"] + most + rows["duration"]),
    )
    columns = ["earliest", "latest", "start_latitude", "start_longitude", "length"]
    return [Doubt(*row) for row in doubts[columns].itertuples(index=False)]


def _notes(name: str, rows: pd.DataFrame) -> list[str]:
    """A sentence for each reason why some labels from a table will be unknown."""
    notes = []
    for column, lack in (("hours", "an unknown time zone"), ("start_latitude", "no position")):
        lines = rows.index[rows[column].isna()]
        if len(lines):
            notes.append(
                f"{name}: left out {len(lines):,} of {len(rows):,} tornadoes with {lack} "
                f"(first on line {lines[0]}); the labels of storms near them stay unknown"
            )
    if lacks_weak_tornadoes(rows["rating"]):
        notes.append(f"{name}: has no F0 tornado, so it is a selection and gives no negative label")
    return notes


def _read(path: PathOrText) -> pd.DataFrame:
    """One table's tornadoes by line number, whether or not they can be placed."""
    with naming(path):
        expected = (
            "an SPC tornado table or a Storm Events details table; give one, with its headings"
        )
        text = read_table(Path(path), [_SPC, _STORM_EVENTS], expected)
        rows = _with_times(_from_spc(text) if "yr" in text else _from_storm_events(text))
        if rows["start_latitude"].isna().all():
            raise HookechoError("holds no tornado with a position; give a table that does")
        if rows["hours"].isna().all():
            fix = "3 for CST or 9 for UTC" if "yr" in text else "it like CST-6"
            raise HookechoError(f"line {rows.index[0]}: the time zone isn't known; write {fix}")
    rows.attrs = {}
    return rows


def read_reports(path: PathOrText | Sequence[PathOrText]) -> pd.DataFrame:
    """Read tornado reports from SPC's table or from NCEI's Storm Events details.

    Parameters
    ----------
    path : str, path or sequence of them
        One table or several, as UTF-8 text that may be compressed with zip, gzip or bzip2.

    Returns
    -------
    pandas.DataFrame
        One row for each tornado, in order of time. The columns are ``start_time`` and ``end_time``
        (UTC); ``start_latitude``, ``start_longitude``, ``end_latitude`` and ``end_longitude``
        (degrees north and east); ``rating`` (F or EF, NaN if unknown); ``length`` (m);
        ``end_is_estimated``, which is true where the table gives no possible end and the tornado
        is taken to travel at 13 m/s; ``state``; and ``table``, which counts the files from 0.

        A tornado with no position or an unknown time zone has no row. It is listed in
        ``attrs["doubts"]``, so that storms near it get no negative label, and it is counted in the
        sentences of ``attrs["notes"]``.

    Raises
    ------
    HookechoError
        If a file is not such a table, is not UTF-8, has a cell that can't be read, or has no
        tornado that can be placed.

    References
    ----------
    SPC's severe weather database, https://www.spc.noaa.gov/wcm/#data, and NCEI's Storm Events
    database, https://www.ncei.noaa.gov/pub/data/swdi/stormevents/csvfiles/.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     table = pathlib.Path(folder, "spc.csv")
    ...     _ = table.write_text(
    ...         "yr,mo,dy,time,tz,mag,slat,slon,elat,elon,len\\n"
    ...         "2020,5,3,19:26,3,4,35.1,-97.8,35.4,-97.4,32.5\\n"
    ...     )
    ...     print(read_reports(table)["start_time"][0])
    2020-05-04 01:26:00
    """
    paths = [path] if isinstance(path, str | PathLike) else path
    if not paths:
        raise HookechoError("no table of reports was given; name at least one")
    parts = []
    doubts = []
    notes = []
    for number, one in enumerate(paths):
        rows = _read(one)
        placed = rows["start_time"].notna() & rows["start_latitude"].notna()
        parts.append(rows.loc[placed, _COLUMNS].assign(table=number))
        doubts += _doubts(rows[~placed])
        notes += _notes(Path(one).name, rows)
    reports = pd.concat(parts).sort_values(_COLUMNS).reset_index(drop=True)
    reports.attrs = {"doubts": doubts, "notes": notes}
    return reports
