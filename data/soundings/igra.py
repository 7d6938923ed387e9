"""NCEI's Integrated Global Radiosonde Archive, version 2.

A station's file can hold decades of soundings, so it is scanned line by line, and only the lines
that may be wanted are kept.
"""

import re
from collections.abc import Iterable
from functools import partial

import pandas as pd

from hookecho.core.support.errors import HookechoError
from hookecho.core.support.text import decode
from hookecho.core.weather.thermo import FREEZING
from hookecho.data.soundings.clean import with_pressures
from hookecho.data.soundings.coded import as_numbers
from hookecho.data.soundings.report import LAUNCH_WINDOW, Report
from hookecho.data.tables.times import typed_time

# The station, year, month, day, nominal hour, time of release and number of levels.
HEADER = re.compile(rb"#(\w{11}) (\d{4}) (\d\d) (\d\d) (\d\d) (\d{4}) +(\d+)")

_LONGEST_HEADER = 100  # Characters. The files of derived parameters have longer ones.
_MOST_LEVELS = 10_000
_MISSING = [-9999, -8888]  # The second marks a value that quality control removed.
# Each value's first and last column, counted from 1, and what it is divided by to give SI or °C.
_FIELDS = {
    "pressure": (10, 15, 1),
    "height": (17, 21, 1),
    "temperature": (23, 27, 10),
    "relative_humidity": (29, 33, 1000),
    "depression": (35, 39, 10),
    "direction": (41, 45, 1),
    "speed": (47, 51, 10),
}


def _levels(lines: dict[int, bytes], header_line: int, count: int) -> pd.DataFrame:
    texts = {line: decode(text).rstrip() for line, text in lines.items() if text.strip()}
    if len(texts) < count:
        raise HookechoError(
            f"line {header_line}: announces {count} levels, but {len(texts)} follow; "
            "the file is cut short, so get it again"
        )
    rows = {}
    for line, text in list(texts.items())[:count]:
        if len(text) != _FIELDS["speed"][1]:
            raise HookechoError(f"line {line}: is not in IGRA's fixed columns; get the file again")
        rows[line] = [text[first - 1 : last] for first, last, _ in _FIELDS.values()]
    table = as_numbers(rows, list(_FIELDS))
    table = table.mask(table.isin(_MISSING)) / [divisor for *_, divisor in _FIELDS.values()]
    table["temperature"] += FREEZING
    table["dewpoint"] = table["temperature"] - table.pop("depression")
    # A second digit of 1 marks the surface. Standard levels under it are extrapolated.
    is_surface = [texts[line][1] == "1" for line in rows]
    table = table[~(table["pressure"] > table["pressure"][is_surface].max())]
    # Levels that have only a height are listed after the others.
    return with_pressures(table).sort_values("pressure", ascending=False)


def _time(header: re.Match[bytes], line: int) -> tuple[pd.Timestamp, bool]:
    """The nominal time, or else that of the release, and whether it is the latter. 99 is unknown."""
    year, month, day, hour, release = map(int, header.groups()[1:6])
    launched = hour == 99
    minute = 0
    if launched:
        hour, minute = (0 if part == 99 else part for part in divmod(release, 100))
    try:
        return pd.Timestamp(year, month, day, hour, minute), launched
    except ValueError as error:
        raise HookechoError(f"line {line}: has an impossible date; get the file again") from error


def soundings(lines: Iterable[bytes], time: str | None) -> list[Report]:
    """A file's soundings. Only those near `time` can be read, or without a time the first."""
    wanted = None if time is None else typed_time(time)
    reports: list[Report] = []
    kept: dict[int, bytes] | None = None
    for line, text in enumerate(lines, 1):
        header = HEADER.search(text) if b"#" in text else None
        if header is None:
            if kept is not None and len(kept) < _MOST_LEVELS:
                kept[line] = text
            continue
        if len(text.strip()) > _LONGEST_HEADER:
            raise HookechoError("holds IGRA's derived parameters; give the station's -data file")
        made, launched = _time(header, line)
        is_wanted = not reports if wanted is None else abs(made - wanted) <= LAUNCH_WINDOW
        kept = {} if is_wanted else None
        read = partial(_levels, {} if kept is None else kept, line, int(header[7]))
        reports.append(Report(read, decode(header[1]), made, launched))
    return reports
