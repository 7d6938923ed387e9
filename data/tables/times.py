"""Dates, times of day and time zones in a table's cells and headings."""

import calendar
import re
import zoneinfo

import numpy as np
import pandas as pd

from hookecho.core.support.errors import HookechoError
from hookecho.data.tables.cells import heading_of, refuse

# Hours ahead of UTC. An abbreviation that several countries use has its meaning in the USA.
ZONES: dict[str, float] = {"UTC": 0, "GMT": 0, "UT": 0, "Z": 0}
ZONES |= {"AST": -4, "ADT": -3, "EST": -5, "EDT": -4}
ZONES |= {"CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9}
ZONES |= {"AKDT": -8, "HST": -10, "SST": -11, "GST": 10, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
ZONES |= {"MSK": 3, "JST": 9, "AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11}

_OFFSET = r"[-+]\d\d?(?::?[0-5]\d)?"
ZONE_IN_HEADING = re.compile(
    rf"(?<![A-Za-z])([A-Z][a-z]+(?:/[A-Z][A-Za-z_]+)+|(?i:{'|'.join(ZONES)})(?: ?{_OFFSET})?"
    r"|(?i:local|l[sd]?t|eastern|central|mountain|pacific)|(?!DT)[A-Z]{0,2}[CEMPSD]T|(?<=[(\[])[A-Z]{2,3}T"
    rf"|(?<=[(\[]){_OFFSET})(?![A-Za-z])"
)
"""Whatever names a time zone in a heading, whether or not the zone is known."""

DATE = re.compile(
    r"(?:[A-Za-z]{3,9},? +(?=\w+[ ./-]+\w+,?[ ./-]+\d))??"  # A day of the week.
    r"(?:(\d{4})(\d\d)(\d\d)"
    r"|(\d{1,4}|[A-Za-z]{3,9})[ ./-]+(\d\d?|[A-Za-z]{3,9}),?[ ./-]+(\d{4}|\d\d?)(?![\d:]))"
)
"""The three parts of a date, either run together or set apart."""

_MOMENT = re.compile(
    rf"^{DATE.pattern}[T_, ]*(?P<clock>\d[\d:.,]*(?: ?[AaPp]\.?[Mm]\.?)?)? *(?P<zone>\S.*)?$"
)
_MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}
_EXAMPLE = "write it like 2011-04-27 or 2011-04-27 20:05"


def typed_time(text: str) -> pd.Timestamp:
    """A time from the command line, as UTC."""
    time = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    if pd.isna(time):
        raise HookechoError(f"can't read the time {text!r}; write it like 1999-05-03T23:30 (UTC)")
    return time.tz_localize(None)


def zone_hours(zone: str) -> float:
    """The hours ahead of UTC of a zone like CDT, CST-6, UTC+5:30 or -0500, or NaN if unknown."""
    parts = re.fullmatch(r"([A-Z]*) *(?:([-+]?)(\d\d?):?([0-5]\d)?)?", zone.upper())
    if not parts:
        return np.nan
    name, sign, hours, minutes = parts.groups()
    if hours is None:
        return ZONES.get(name, np.nan)
    size = int(hours) + int(minutes or 0) / 60
    if size > 14:
        return np.nan
    return -size if sign == "-" else size


def clock(cells: pd.Series) -> pd.Series:
    """A column of times of day, written like 17:26:00, 5:26 PM or 1726."""
    distinct = cells.drop_duplicates()
    # A spreadsheet may have taken 1726 for a number, and written 1,726 or 1726.0.
    text = distinct.str.replace(r"(?<=^\d)[\s,.'’](?=\d{3}$)|[.,]0+$", "", regex=True)
    text = text.mask(text.str.fullmatch(r"\d{1,4}"), text.str.zfill(4))
    parts = text.str.extract(
        r"(?i)^(\d\d?)(?::?([0-5]\d)(?::?([0-5]\d(?:\.\d+)?))?)?\s*(?:([ap])\.?m\.?)?$"
    )
    hour = parts[0].astype(float)
    hour = hour.where(parts[3].isna(), hour % 12)
    hour = hour.mask(parts[3].isin(["p", "P"]), hour + 12)
    refuse(~(hour <= 24), distinct, "has no time of day that can be read; write it like 17:26")
    seconds = 3600 * hour + 60 * parts[1].astype(float).fillna(0) + parts[2].astype(float).fillna(0)
    return pd.to_timedelta(cells.map(seconds.set_axis(distinct)).astype(float), unit="s")


def full_years(years: pd.Series) -> pd.Series:
    """Years, with those of two digits put in the latest century that is not in the future.

    Rows that run steadily through the years stay together, so 20 to 90 is 1920 to 1990.
    """
    short = years[years < 100]
    if short.empty:
        return years
    this_year = pd.Timestamp.now("UTC").year
    steady = pd.Series(np.unwrap(short, period=100), short.index)
    if steady.diff().abs().max() <= 10:
        short = steady + (this_year - steady.max()) // 100 * 100
    else:
        short = this_year - (this_year - short) % 100
    return years.mask(years < 100, short)


def from_parts(year: pd.Series, month: pd.Series, day: pd.Series) -> pd.Series:
    """Dates from columns of numbers, with NaT where the calendar has no such day."""
    parts = pd.DataFrame({"year": full_years(year), "month": month, "day": day})
    possible = parts["year"].between(1700, 2200) & month.between(1, 12) & day.between(1, 31)
    found = pd.to_datetime(parts[possible].astype(int), errors="coerce")
    return found.reindex(parts.index).astype("datetime64[ns]")


def _orders(parts: pd.DataFrame, heading: str) -> list[str]:
    """The orders of year, month and day that these dates, which are spelt alike, could be in."""
    first, second, _ = parts.iloc[0]
    if first.isalpha():
        return ["mdy"]
    if len(first) > 2:
        return ["ymd"]
    orders = ["dmy", "ymd"] if second.isalpha() else ["dmy", "mdy", "ymd"]
    stated = re.search(r"(d|m|y)\1+\W(d|m|y)\2+\W(d|m|y)\3", heading.lower())
    if stated and "".join(stated.groups()) in orders:
        return ["".join(stated.groups())]
    return orders


def _days(parts: pd.DataFrame, cells: pd.Series) -> pd.Series:
    """Dates that are spelt alike. The order of their parts must be beyond doubt."""
    values = parts.map(lambda part: _MONTHS.get(part[:3].lower()) if part.isalpha() else int(part))
    readings = {}
    for order in _orders(parts, heading_of(cells)):
        named = values.astype(float).set_axis(list(order), axis=1)
        readings[order] = from_parts(named["y"], named["m"], named["d"])
    best = min(readings.values(), key=lambda days: days.isna().sum())
    refuse(best.isna(), cells, f"can't be read; {_EXAMPLE}")
    readings = {order: days for order, days in readings.items() if days.notna().all()}
    year_first = readings.pop("ymd", best)
    for days in readings.values():
        refuse(days != best, cells, "may be day first or month first; write the year first")
    # A year of two digits comes last, unless the rows follow one another better with it first.
    step = best.diff().abs().median()
    year_first_step = year_first.diff().abs().median()
    dashed = cells[parts.index].str.match(r"\d\d-\d\d-").all()
    if year_first_step < step or (dashed and not year_first_step > step):
        refuse(year_first != best, cells, "may have its year first or last; give it four digits")
    return best


def _local_times(cells: pd.Series) -> tuple[pd.Series, pd.Series, pd.Series]:
    """Each cell's date, its time of day (NaT if it has none), and its zone ("" if it has none)."""
    found = cells.str.extract(_MOMENT)
    parts = found.iloc[:, :3].fillna(found.iloc[:, 3:6].set_axis(found.columns[:3], axis=1))
    refuse(parts.isna().any(axis=1), cells, f"can't be read; {_EXAMPLE}")
    first = parts.iloc[:, 0]
    spelling = [first.str.isalpha(), first.str.len() > 2, parts.iloc[:, 1].str.isalpha()]
    days = pd.Series(pd.NaT, cells.index, "datetime64[ns]")
    for _, alike in parts.groupby(spelling):
        days[alike.index] = _days(alike, cells)
    # After a date, one or two digits are an hour.
    clocks = found["clock"].dropna().str.replace(r"^(\d\d?)$", r"\1:00", regex=True)
    return days, clock(clocks.rename(cells.name)).reindex(cells.index), found["zone"].fillna("")


def _to_utc(local: pd.Series, zones: pd.Series, cells: pd.Series) -> pd.Series:
    """Local times as UTC. A cell with no zone is in the heading's zone, or else in UTC."""
    stated = ZONE_IN_HEADING.findall(heading_of(cells).replace("\u2212", "-")) or ["UTC"]
    zones = zones.mask(zones == "", stated[-1])
    utc = local.copy()
    for zone, part in local.groupby(zones):
        hours = zone_hours(str(zone))
        if np.isfinite(hours):
            utc[part.index] = part - pd.Timedelta(hours=hours)
            continue
        unknown = "/" not in str(zone) or zone not in zoneinfo.available_timezones()
        fix = "name one like UTC, CDT, UTC-5 or America/Chicago"
        refuse((zones == zone) & unknown, cells, f"is in the unknown time zone {zone!r}; {fix}")
        placed = part.dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
        refuse(placed.isna(), cells, "falls in a change of the clocks; give the times in UTC")
        utc[part.index] = placed.dt.tz_convert(None)
    return utc


def times(cells: pd.Series, zones: pd.Series | None = None) -> pd.Series:
    """A column of dates with times of day, as UTC. `zones` is the table's column of zones."""
    problem = "is no date and time; write it like 2011-04-27 20:05"
    refuse(~cells.str.match(DATE), cells, problem)
    days, clocks, own_zones = _local_times(cells)
    refuse(clocks.isna(), cells, problem)
    if zones is not None:
        own_zones = own_zones.mask(own_zones == "", zones)
    return _to_utc(days + clocks, own_zones, cells)


def dates(cells: pd.Series) -> pd.Series:
    """A column of dates, with or without times of day.

    Rows that come more often than daily are given in UTC. Daily rows keep their local date.
    """
    days, clocks, zones = _local_times(cells)
    local = days + clocks.fillna(pd.Timedelta(0))
    if local.nunique() == days.nunique():
        return local
    return _to_utc(local, zones, cells)
