"""Storm centres from a table, such as GridRad-Severe's tracks."""

from pathlib import Path

import numpy as np
import pandas as pd

from hookecho.core.support.errors import HookechoError, naming
from hookecho.core.support.files import PathOrText
from hookecho.core.weather import geo
from hookecho.data.tables.cells import degrees, numbers, refuse
from hookecho.data.tables.reader import Layout, read_table
from hookecho.data.tables.times import times
from hookecho.data.tables.units import conversion, unit_of

_LAYOUT = Layout(
    required={
        "track": "track trackid stormnumber stormid storm cell id",
        "time": "time datetime validtime",
        "latitude": "latitude lat",
        "longitude": "longitude lon long",
    },
    optional={
        "motion_u": "motionu umotion stormmotionu ustormmotion xmotion u",
        "motion_v": "motionv vmotion stormmotionv vstormmotion ymotion v",
        "date": "date",
        "zone": "timezone tz",
    },
    names="track",
)
_NO_MOTION = (-99.99, -99.9, -99, 99.9, 99.99)
_WIDEST_STORM = 20_000.0  # m
_NEAR = pd.Timedelta(seconds=150)
_LONGEST_SILENCE = pd.Timedelta(hours=3)


def _ids(cells: pd.Series) -> pd.Series:
    """Names as they stand, and numbers without what a spreadsheet adds to them."""
    refuse(cells == "", cells, "is empty; name every row's storm")
    grouped = cells.str.fullmatch(r"\d{1,3}([^0-9A-Za-z_-]\d{3})+")
    whole = cells.mask(grouped, cells.str.replace(r"\D", "", regex=True))
    return whole.str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True).astype(str)


def _times(text: pd.DataFrame) -> pd.Series:
    """The rows' times as UTC. The date and the zone may have columns of their own."""
    cells = text["time"]
    if "date" in text:
        undated = cells.str.match(r"\d\d?:\d\d|\d{4}Z?$")
        cells = cells.mask(undated, text["date"] + " " + cells)
    return times(cells, text.get("zone"))


def _speeds(cells: pd.Series) -> pd.Series:
    """A component of the motion in m/s, which is also the unit if the heading names none."""
    scale, _ = conversion(unit_of(cells, "speed", default="m/s"), "m/s")
    return scale * numbers(cells, -200, 200, optional=True, codes=_NO_MOTION)


def read_tracks(path: PathOrText) -> pd.DataFrame:
    """Rows of track, time (UTC), latitude, longitude, and motion_u and motion_v (m/s or NaN).

    Tables number their storms afresh each day, so a track's id starts with its first time.
    """
    with naming(path):
        expected = "a table of tracks; head it track, time, latitude, longitude"
        text = read_table(Path(path), [_LAYOUT], expected)
        if text.empty:
            raise HookechoError("has headings but no rows; give a table with storms in it")
        if ("motion_u" in text) != ("motion_v" in text):
            raise HookechoError("has half of a motion; give both motion_u and motion_v, or neither")
        rows = pd.DataFrame(
            {
                "track": _ids(text["track"]),
                "time": _times(text),
                "latitude": degrees(text["latitude"], "latitude"),
                "longitude": geo.wrapped(degrees(text["longitude"], "longitude")),
            }
        )
        for name in ("motion_u", "motion_v"):
            rows[name] = _speeds(text[name]) if name in text else np.nan
        first_row = rows.groupby(["time", "track"]).transform("first")
        apart = geo.distance(
            rows["latitude"], rows["longitude"], first_row["latitude"], first_row["longitude"]
        )
        problem = "is in two places at one time; give each storm its own name"
        refuse(pd.Series(apart > _WIDEST_STORM, rows.index), text["track"], problem)
    rows = rows.sort_values(["time", "track"]).drop_duplicates(["time", "track"])
    # A number that comes back after hours of silence is another storm.
    came_back = rows.groupby("track")["time"].diff() > _LONGEST_SILENCE
    spell = came_back.groupby(rows["track"]).cumsum()
    first = rows.groupby(["track", spell])["time"].transform("min")
    rows["track"] = first.dt.strftime("%Y%m%dT%H%M-") + rows["track"]
    return rows.reset_index(drop=True)


def centres_at(tracks: pd.DataFrame, time: pd.Timestamp) -> pd.DataFrame:
    """Each track's nearest row to `time`, for those with one within two and a half minutes."""
    away = (tracks["time"] - time).abs()
    near = tracks.loc[away[away <= _NEAR].sort_values(kind="stable").index]
    return near.drop_duplicates("track").sort_values("track")
