"""Storm centres from a table, such as GridRad-Severe's tracks."""

import re
from pathlib import Path

import pandas as pd

from hookecho.core.support.errors import HookechoError, naming
from hookecho.core.support.files import PathOrText
from hookecho.core.weather import geo
from hookecho.core.weather.thermo import KNOT
from hookecho.data.tables import reader as tables

_LAYOUT = tables.Layout(
    {
        "track": "track trackid stormnumber stormid storm cell id",
        "time": "time datetime timeutc validtime",
        "latitude": "latitude lat",
        "longitude": "longitude lon long",
    },
    {
        "motion_u": "motionu umotion stormmotionu ustormmotion xmotion u",
        "motion_v": "motionv vmotion stormmotionv vstormmotion ymotion v",
    },
)
_SPEEDS = {r"\b(kts?|knots?)\b": KNOT, r"\bkm": 1 / 3.6, r"\bmph": 0.44704}
_NEAR = pd.Timedelta(seconds=150)


def _ids(cells: pd.Series) -> pd.Series:
    """Names as they stand, and numbers without what a spreadsheet adds to them."""
    tables.refuse(cells == "", cells, "is empty; name every row's storm")
    grouped = cells.str.fullmatch(r"\d{1,3}([^0-9A-Za-z_-]\d{3})+")
    whole = cells.mask(grouped, cells.str.replace(r"\D", "", regex=True))
    return whole.str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)


def read_tracks(path: PathOrText) -> pd.DataFrame:
    """Rows of track, time (UTC), latitude, longitude, and motion_u and motion_v (m/s or NaN).

    Tables number their storms afresh each day, so a track's id starts with its first date.
    """
    with naming(path):
        text = tables.read_table(
            Path(path), [_LAYOUT], "a table of tracks; head it track, time, latitude, longitude"
        )
        if text.empty:
            raise HookechoError("has headings but no rows; give a table with storms in it")
        if ("motion_u" in text) != ("motion_v" in text):
            raise HookechoError("has half of a motion; give both motion_u and motion_v, or neither")
        rows = pd.DataFrame(
            {
                "track": _ids(text["track"]),
                "time": tables.times(text["time"]),
                "latitude": tables.numbers(text["latitude"], -90, 90),
                "longitude": geo.wrapped(tables.numbers(text["longitude"], -180, 360)),
            }
        )
        for name in _LAYOUT.optional:
            heading = text.attrs["headings"].get(name, "").lower()
            unit = next((size for word, size in _SPEEDS.items() if re.search(word, heading)), 1.0)
            cells = text[name] if heading else pd.Series("", text.index, name=name)
            rows[name] = tables.numbers(cells, -200, 200, optional=True) * unit
    rows = rows.sort_values(["time", "track"]).drop_duplicates(["time", "track"])
    # A number that comes back after hours of silence is another storm.
    spell = (rows.groupby("track")["time"].diff() > pd.Timedelta(hours=3)).groupby(rows["track"])
    first = rows.groupby(["track", spell.cumsum()])["time"].transform("min")
    return rows.assign(track=first.dt.strftime("%Y%m%dT%H%M-") + rows["track"]).reset_index(
        drop=True
    )


def centres_at(tracks: pd.DataFrame, time: pd.Timestamp) -> pd.DataFrame:
    """Each track's nearest row to `time`, for those with one within two and a half minutes."""
    away = (tracks["time"] - time).abs()
    near = tracks.loc[away[away <= _NEAR].sort_values(kind="stable").index]
    return near.drop_duplicates("track").sort_values("track")
