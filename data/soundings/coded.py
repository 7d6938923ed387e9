"""The text that forecasters' programs write for each other: SPC, BUFKIT and GSD.

Each parser takes the file's lines, and returns nothing if they aren't in its format.
"""

import itertools
import math
import re
from functools import partial

import pandas as pd

from hookecho.core.support.errors import HookechoError
from hookecho.data.soundings.columns import Column
from hookecho.data.soundings.report import Report, parse_time
from hookecho.data.tables.cells import MISSING

Rows = dict[int, list[str]]
"""The cells of each level, by the number of its line."""

_SYNOPTIC = {"pressure": "hPa", "height": "m", "temperature": "C", "dewpoint": "C"}
_SYNOPTIC |= {"direction": "deg", "speed": "kt"}
_BUFKIT_NAMES = ("PRES", "HGHT", "TMPC", "DWPC", "DRCT", "SKNT")


def _number(cell: str, line: int) -> float:
    if MISSING.fullmatch(cell.strip()):
        return math.nan
    try:
        return float(cell.replace("\u2212", "-"))
    except ValueError:
        problem = f"{cell.strip()[:30]!r} is not a number; correct it"
        raise HookechoError(f"line {line}: {problem}") from None


def as_numbers(rows: Rows, names: list[str]) -> pd.DataFrame:
    """The first cells of each row as numbers, under these names."""
    values = []
    for line, cells in rows.items():
        if len(cells) < len(names):
            raise HookechoError(
                f"line {line}: has {len(cells)} values where {len(names)} are needed; "
                "the file is damaged or cut short, so get it again"
            )
        values.append([_number(cell, line) for cell in cells[: len(names)]])
    return pd.DataFrame(values, list(rows), names, dtype=float)


def _in_si(table: pd.DataFrame, units: dict[str, str] = _SYNOPTIC) -> pd.DataFrame:
    return pd.DataFrame(
        {name: Column(name, name, unit).in_si(table[name]) for name, unit in units.items()}
    )


def _starts(lines: list[str], pattern: str) -> list[int]:
    return [at for at, line in enumerate(lines) if re.match(pattern, line, re.IGNORECASE)]


def _spc_levels(lines: list[str], start: int, end: int) -> pd.DataFrame:
    rows = {
        line: re.split(r"\s*[,;]\s*|\s+", text.strip())
        for line, text in enumerate(lines[start:end], start + 1)
        if text.strip(" \t,;") and not text.startswith("#")
    }
    for line, cells in rows.items():
        # SHARPpy may add one column, of vertical motion.
        if any(cells[len(_SYNOPTIC) + 1 :]):
            raise HookechoError(f"line {line}: has over 7 values; write them with decimal points")
    return _in_si(as_numbers(rows, list(_SYNOPTIC)))


def spc(lines: list[str]) -> list[Report]:
    """The Storm Prediction Center's and SHARPpy's text: six columns from %RAW% to %END%."""
    reports = []
    marks = _starts(lines, r"\W*%(RAW|END)%")
    previous = 0
    for start, end in itertools.zip_longest(marks[::2], marks[1::2]):
        if "RAW" not in lines[start].upper():
            break
        if end is None:
            raise HookechoError("has %RAW% but no %END%; the file is cut short, so get it again")
        read = partial(_spc_levels, lines, start + 1, end)
        title = re.search(r"(\w{1,12})\s+(\d{6}/\d{4})", "\n".join(lines[previous:start]))
        if title:
            reports.append(Report(read, title[1], parse_time(title[2], "%y%m%d/%H%M")))
        else:
            reports.append(Report(read))
        previous = end
    return reports


def _bufkit_levels(lines: list[str], start: int, end: int, names: list[str]) -> pd.DataFrame:
    cells = [
        (line, cell)
        for line, text in enumerate(lines[start:end], start + 1)
        if "=" not in text
        for cell in text.split()
        if cell.upper() not in names
    ]
    rows = {
        cells[first][0]: [cell for _, cell in cells[first : first + len(names)]]
        for first in range(0, len(cells), len(names))
    }
    positions = [names.index(name) for name in _BUFKIT_NAMES]
    return _in_si(as_numbers(rows, names).iloc[:, positions].set_axis(list(_SYNOPTIC), axis=1))


def bufkit(lines: list[str]) -> list[Report]:
    """Forecast hours one after another, with each row running over several lines."""
    declared = _starts(lines, r"\s*SNPARM\s*=")
    if not declared:
        return []
    names = re.findall(r"\w+", lines[declared[0]].upper())[1:]
    if absent := [name for name in _BUFKIT_NAMES if name not in names]:
        raise HookechoError(
            f"line {declared[0] + 1}: SNPARM lacks {absent[0]}; use a full BUFKIT file"
        )
    starts = _starts(lines, r"\s*STID\s*=")
    surface_section = [*_starts(lines, r"\s*STN\s+YYMMDD"), len(lines)][0]
    reports = []
    for start, end in itertools.pairwise([*starts, surface_section]):
        header = dict(re.findall(r"(\w{4}) *= *([\w/]+)(?![\w/]| *=)", lines[start].upper()))
        time = parse_time(header.get("TIME", ""), "%y%m%d/%H%M")
        read = partial(_bufkit_levels, lines, start, end, names)
        reports.append(Report(read, header.get("STID", ""), time))
    return reports


def _gsd_levels(lines: list[str], start: int, end: int, speed_unit: str) -> pd.DataFrame:
    rows = {
        line: text.split()[1:]
        for line, text in enumerate(lines[start:end], start + 1)
        if re.match(r"\s*[4-9]\s", text)
    }
    table = as_numbers(rows, list(_SYNOPTIC)).replace([99999, 32767], math.nan)
    tenths = ["pressure", "temperature", "dewpoint"]
    if speed_unit == "ms":
        tenths.append("speed")
    table[tenths] /= 10
    return _in_si(table, _SYNOPTIC | {"speed": speed_unit})


def gsd(lines: list[str]) -> list[Report]:
    """NOAA GSL's text. Each line starts with its type: 3 names the wind unit, 4 to 9 are levels."""
    starts = _starts(lines, r"\s*3\s+(\S+\s+){0,3}(kt|ms)\s*$")
    reports = []
    for start, end in itertools.pairwise([*starts, len(lines)]):
        _, *station, unit = lines[start].split()
        heading = "\n".join(lines[max(start - 8, 0) : start])
        date = re.search(r"\b(\d\d?)\s+(\d\d?)\s+([A-Za-z]{3})\s+(\d{4})\b", heading)
        time = parse_time(" ".join(date.groups()), "%H %d %b %Y") if date else None
        read = partial(_gsd_levels, lines, start + 1, end, unit.lower())
        reports.append(Report(read, "".join(filter(str.isalpha, station)), time))
    return reports
