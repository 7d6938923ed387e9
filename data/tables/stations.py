"""Tables of stations: their measurements, with a date on each row, their positions and their links."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from hookecho.core.support.errors import HookechoError, naming
from hookecho.data.tables import reader, units
from hookecho.data.tables.cells import MISSING, degrees, heading_of, numbers, refuse, without_codes
from hookecho.data.tables.reader import LONGEST_TITLE, Header, Layout
from hookecho.data.tables.times import DATE, dates

_STATION = "station gauge stationid id site"
_POSITIONS = Layout(
    required={"latitude": "latitude lat", "longitude": "longitude long lon lng"},
    optional={"station": _STATION},
)
_LINKS = Layout(
    required={"downstream": "downstream downstreamgauge downstreamid nextdown nextdownid flowsto"},
    optional={
        "station": f"{_STATION} name",
        "distance": "distance length reach km",
        "travel time": "traveltime traveltimeh traveltimehours travelhours hours",
    },
)
_HOURS = {"min": 1 / 60, "minutes": 1 / 60, "d": 24, "day": 24, "days": 24}
_HOURS |= dict.fromkeys(("", "h", "hr", "hrs", "hour", "hours"), 1)
_NUMBER = re.compile(r"'?[-+\u2212]?[\d.,'’\s]+([eE][-+]?\d+)?")
_CLOCK = r"\d\d?:\d\d.*"


def _date_position(cells: Sequence[str]) -> int | None:
    """Where a row's date is. A cell that goes on to other values was split at the wrong mark."""
    for position, cell in enumerate(cells):
        date = DATE.match(cell)
        if date and not re.search(r"[;|\t]|,(?! *\d\d?:)", cell[date.end() :]):
            return position
    return None


def _is_dated_row(cells: list[str]) -> bool:
    """Whether these cells are a date and, for the most part, numbers or gaps."""
    date = _date_position(cells)
    if date is None or not re.search(r"[-./ ]|^(1[789]|2[01])\d\d[01]\d[0-3]\d", cells[date]):
        return False
    others = cells[:date] + cells[date + 1 :]
    values = [cell for cell in others if not MISSING.fullmatch(cell)]
    numeric = sum(bool(_NUMBER.fullmatch(cell)) for cell in values)
    return bool(others) and numeric >= min(len(values), max(len(values) / 2 - 1, 1))


def _series_header(lines: list[str]) -> tuple[Header, int]:
    """The header above the first dated row, and the position of the dates.

    A table with no header is given one, in which the stations count from 1.
    """
    found = reader.find_headers(lines, _is_dated_row, LONGEST_TITLE)
    row = next((row for row in found if "#" not in lines[row.at][:1] and row.names[1:]), None)
    if row is None:
        raise HookechoError(
            "is not a table with a date and numbers on each row; write dates like 1984-01-31"
        )
    date = _date_position(row.names) or 0
    for at in reversed(range(row.at)):
        header = reader.header_at(lines, at, row.separator)
        stations = [name for k, name in enumerate(header.names) if k != date and name]
        is_units = all(units.is_unit(name) or name[0] in "([" for name in stations)
        is_units |= len(stations) > 1 and len(set(stations)) == 1
        is_wide = len(header.names) >= len(row.names)
        if is_wide and not (is_units and at) and not DATE.match(header.names[date]):
            return header, date
    width = len(reader.split_line(lines[row.at], row.separator))
    names = [str(k if k > date else k + 1) for k in range(width)]
    names[date] = "date"
    return Header(row.at, row.separator, names, [""] * width, row.at), date


def _is_station(name: str, cells: pd.Series, before_date: bool) -> bool:
    """Whether a column holds measurements, rather than remarks or the numbers of the rows."""
    counts = [list(map(str, range(start, start + len(cells)))) for start in (0, 1)]
    if before_date and cells.tolist() in counts:
        return False
    filled = [cell for cell in cells.unique() if not MISSING.fullmatch(cell)]
    if not filled:
        return bool(name)
    return any(_NUMBER.fullmatch(cell) for cell in filled) or all(
        re.match(r"\W*\d", cell) for cell in filled
    )


def read_series(path: Path) -> pd.DataFrame:
    """Values by time and station, in order of time, with NaN for gaps and their codes.

    `attrs["units"]` has MetPy's name for the unit of length in each heading that gives one.
    """
    with naming(path):
        lines = reader.read_lines(path)
        header, date = _series_header(lines)
        columns = {str(position): position for position in range(len(header.names))}
        text = reader.read_rows(lines, header, columns, named=[date] if date else [])
        days = text.pop(str(date))
        after = text.get(str(date + 1))
        if after is not None and after.str.fullmatch(_CLOCK).all():
            days = days + " " + text.pop(str(date + 1))
        days = days.rename("date")
        days.attrs = {"headings": {"date": " ".join(_time_headings(header, date, text))}}
        values = {}
        stated = {}
        for key, cells in text.items():
            position = int(str(key))
            name = header.names[position]
            if not _is_station(name, cells, position < date):
                continue
            if name in values:
                raise HookechoError(f"two columns are headed {name!r}; give each station its own")
            values[name] = numbers(cells.rename(f"value of {name}"), optional=True)
            unit = units.bare(units.split_heading(header.heading(position))[1])
            if unit in units.UNITS["length"]:
                stated[name] = units.UNITS["length"][unit]
        if not values:
            raise HookechoError("has no column of numbers; give each station one")
        table = pd.DataFrame(values)
        time = dates(days)
        repeated = pd.concat([time, table], axis=1).duplicated()
        refuse(time.duplicated() & ~repeated, days, "comes twice, with different values")
    table = table[~repeated].set_axis(pd.Index(time[~repeated], name="time")).sort_index()
    table = table.apply(without_codes).astype(np.float64)
    table.attrs = {"units": stated}
    return table


def _time_headings(header: Header, date: int, stations: pd.DataFrame) -> list[str]:
    """The headings of the column of dates and, if there is one, the column of times after it."""
    beside = range(date, min(date + 2, len(header.names)))
    return [header.heading(position) for position in beside if str(position) not in stations]


def _require_rows(text: pd.DataFrame) -> None:
    if text.empty:
        raise HookechoError("has no rows under its headings; add one for each station")


def read_positions(path: Path) -> pd.DataFrame:
    """Latitude and longitude, indexed by the column of stations, or else by the first column."""
    with naming(path):
        lines = reader.read_lines(path)
        header = next(reader.find_headers(lines, _POSITIONS.positions, LONGEST_TITLE), None)
        if header is None or len(header.names) < 3:
            raise HookechoError("is not a table with the station first, and columns lat and lon")
        columns = _POSITIONS.positions(header.names)
        if "station" not in columns:
            columns["station"] = min({0, 1, 2} - set(columns.values()))
        named = list(columns.values()) if 0 not in map(columns.get, _POSITIONS.required) else []
        text = reader.read_rows(lines, header, columns, named=named).drop_duplicates()
        _require_rows(text)
        refuse(text["station"].duplicated(), text["station"], "comes twice, in different places")
        places = pd.DataFrame({axis: degrees(text[axis], axis) for axis in _POSITIONS.required})
    return places.set_axis(text["station"].astype(str))


def _to_hours(cells: pd.Series) -> float:
    """The factor that turns a column of travel times into hours."""
    unit = units.split_heading(heading_of(cells))[1]
    if units.bare(unit) not in _HOURS:
        raise HookechoError(f"its travel times are in {unit!r}; head them like 'travel time (h)'")
    return _HOURS[units.bare(unit)]


def read_links(path: Path) -> pd.DataFrame:
    """Each gauge's `downstream` neighbour, or "" for none, and any `km` and `hours` to it."""
    with naming(path):
        lines = reader.read_lines(path)
        header = next(reader.find_headers(lines, _LINKS.positions, LONGEST_TITLE), None)
        columns = {"station": 0} | _LINKS.positions(header.names if header else [])
        if header is None or columns["station"] == columns["downstream"]:
            raise HookechoError("is not a table with the gauge first, and a column `downstream`")
        named = [columns["station"], columns["downstream"]]
        text = reader.read_rows(lines, header, columns, pad=True, named=named).drop_duplicates()
        _require_rows(text)
        gauges = text["station"]
        refuse(gauges == "", gauges, "is blank; name the gauge")
        refuse(gauges.duplicated(), gauges, "comes twice; a gauge flows to only one other")
        below = text["downstream"]
        is_last = ~below.isin(gauges) & (below.str.fullmatch(MISSING) | below.isin(["0", "-1"]))
        links = pd.DataFrame({"downstream": below.mask(is_last, "")})
        for name, key in (("distance", "km"), ("travel time", "hours")):
            if name not in text:
                continue
            cells = text[name][~is_last]
            lengths = numbers(cells, optional=True)
            if lengths.notna().any():
                refuse(~(lengths > 0), cells, "must be above 0 for a gauge that flows to another")
                if key == "km":
                    factor = units.conversion(units.unit_of(cells, "length", "km"), "km")[0]
                else:
                    factor = _to_hours(cells)
                links[key] = lengths * factor
    return links.set_axis(gauges.astype(str))
