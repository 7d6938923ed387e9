"""Soundings under named columns: plain tables, and the University of Wyoming's pages and CSV."""

import html
import itertools
import re
from functools import partial

import numpy as np
import pandas as pd

from hookecho.core.support.errors import HookechoError
from hookecho.data.soundings.columns import Column, needed, recognise
from hookecho.data.soundings.report import Report, parse_time
from hookecho.data.tables.cells import numbers
from hookecho.data.tables.reader import SPACES, Header, find_headers, header_at, read_rows
from hookecho.data.tables.times import ZONE_IN_HEADING, times
from hookecho.data.tables.units import bare

# The titles of Wyoming's former site and of its current one.
_TITLES = (
    re.compile(r"(?:\d{5} +)?(\w{1,9}) .{0,60}?Observations at (\d\d)Z (\d\d? \w{3} \d{4})"),
    re.compile(r"Observations for Station (\w{1,20}) at (\d\d) ?(?:UTC|Z) (\d\d? \w{3} \d{4})"),
)
_END_OF_TABLE = re.compile(r"(?i)</pre>|sounding indices|station information and")
_CLOCKS = ("time", "datetime", "validtime", "valid", "launchtime", "timestamp")
_THINNEST_LAUNCH = 2e4  # Pa


def _names_a_sounding(cells: list[str]) -> bool:
    named = {column.quantity for cell in cells if (column := recognise(cell, "hPa"))}
    return {"pressure", "temperature"} <= named


def _columns(header: Header) -> dict[int, Column]:
    """The first column of each quantity, by its position."""
    found: dict[str, tuple[int, Column]] = {}
    for position, (name, unit) in enumerate(zip(header.names, header.units, strict=True)):
        if column := recognise(name, unit):
            found.setdefault(column.quantity, (position, column))
    return dict(found.values())


def _header(lines: list[str]) -> Header | None:
    """The table's header. A title may name the same quantities, but fewer, or without units."""
    # Rows of numbers are blanked, since trying each as a header would be slow.
    worded = [line if re.search(r"(?i)\bt|temp", line) else "" for line in lines]
    candidates = itertools.islice(find_headers(worded, _names_a_sounding), 10)
    headers = [header_at(lines, header.at, header.separator) for header in candidates]

    def known_columns(header: Header) -> int:
        return sum(column.known_unit is not None for column in _columns(header).values())

    return max(headers, key=known_columns, default=None)


def _clock_position(header: Header) -> int | None:
    names = [bare(ZONE_IN_HEADING.sub("", name)) for name in header.names]
    return next((position for position, name in enumerate(names) if name in _CLOCKS), None)


def _by_launch(table: pd.DataFrame, clock: pd.Series) -> list[Report]:
    """One sounding for each launch time."""
    launches = table.groupby(clock, sort=False)
    depth = launches["pressure"].max() - launches["pressure"].min()
    # A clock that ticks along one ascent is not a list of launches.
    parts = [part for _, part in launches] if (depth > _THINNEST_LAUNCH).all() else [table]
    ends = [part.index[[0, -1]] for part in parts]
    try:
        stated = times(clock.loc[np.unique(ends)])
    except HookechoError as error:
        # The levels are good whatever the clock says, so it matters only if a time is asked for.
        return [Report(part.copy, undated=str(error)) for part in parts]
    return [
        Report(part.copy, time=stated.loc[lines].min(), launched=True)
        for part, lines in zip(parts, ends, strict=True)
    ]


def _soundings(lines: list[str], header: Header, end: int) -> list[Report]:
    """The rows under a header, as one sounding or several."""
    columns = _columns(header)
    wanted = needed({column.quantity for column in columns.values()})
    if "pressure" not in wanted:
        raise HookechoError("has no pressure with units; head that column like 'pressure (hPa)'")
    columns = {at: column for at, column in columns.items() if column.quantity in wanted}
    positions = {column.quantity: at for at, column in columns.items()}
    clock = _clock_position(header)
    if clock is not None:
        positions["time"] = clock
    rows = read_rows(lines, header, positions, end, pad=header.separator != SPACES)
    table = pd.DataFrame(
        {
            column.quantity: column.in_si(numbers(rows[column.quantity], optional=True))
            for column in columns.values()
        }
    )
    table = table.dropna(how="all").rename_axis("line")
    if clock is None or table.empty:
        return [Report(table.copy)]
    # A time may be written only on the first row of its launch.
    stated = rows["time"].loc[table.index]
    return _by_launch(table, stated.mask(stated == "").ffill().fillna(""))


def _titled_levels(lines: list[str], marked: list[str], start: int, end: int) -> pd.DataFrame:
    reports = _section(lines, marked, start, end)
    if not reports:
        raise HookechoError(f"line {start + 1}: has no table under it; save the page as a list")
    return reports[0].read()


def _section(lines: list[str], marked: list[str], start: int, end: int) -> list[Report]:
    """The soundings in the table that is between two lines. `marked` still has its HTML."""
    header = _header([""] * start + lines[start:end])
    if header is None:
        return []
    ends = (at for at in range(header.body, end) if _END_OF_TABLE.search(marked[at]))
    last = next(ends, end)
    # The last row may share its line with the tag that closes the table.
    if last < end and re.match(r"\s*\d", marked[last]):
        last += 1
    return _soundings(lines, header, last)


def named_columns(marked: list[str]) -> list[Report]:
    """Every sounding in these lines, which may be those of a saved web page."""
    lines = [html.unescape(re.sub(r"</?[A-Za-z][^<>]{0,200}>", "", line)) for line in marked]
    titles = {
        at: title
        for at, line in enumerate(lines)
        if "Observations" in line
        for pattern in _TITLES
        if (title := pattern.search(line[:300]))
    }
    if not titles:
        return _section(lines, marked, 0, len(lines))
    reports = []
    for start, end in itertools.pairwise([*titles, len(lines)]):
        station, hour, date = titles[start].groups()
        read = partial(_titled_levels, lines, marked, start, end)
        reports.append(Report(read, station, parse_time(f"{hour} {date}", "%H %d %b %Y")))
    # A browser may repeat the heading as the page's title, with no table under it.
    return list({(report.station, report.time): report for report in reports}.values())
