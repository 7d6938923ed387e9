"""The formats that programs write for each other: SPC, BUFKIT and GSD.

Each parser takes the file's lines, and returns nothing if they aren't in its format.
"""

import itertools
import re

import pandas as pd

from hookecho.core.support.errors import HookechoError
from hookecho.core.weather import thermo
from hookecho.data.soundings.report import Report, from_synoptic, number


def _time(text: str, layout: str) -> pd.Timestamp | None:
    time = pd.to_datetime(text, format=layout, errors="coerce")
    return None if pd.isna(time) else time


def _row(cells: list[str], line: int, count: int) -> list[float]:
    if len(cells) < count:
        raise HookechoError(
            f"line {line}: has {len(cells)} values where {count} are needed; "
            "the file is damaged or cut short, so get it again"
        )
    return [number(cell, line) for cell in cells[:count]]


def _starts(lines: list[str], pattern: str) -> list[int]:
    return [at for at, line in enumerate(lines) if re.match(pattern, line, re.IGNORECASE)]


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
        rows = {
            line: _row(re.split(r"\s*[,;]\s*|\s+", text.strip()), line, 6)
            for line, text in enumerate(lines[start + 1 : end], start + 2)
            if text.strip(" \t,;")
        }
        title = re.search(r"(\w{1,12})\s+(\d{6}/\d{4})", "\n".join(lines[previous:start]))
        station, time = (title[1], _time(title[2], "%y%m%d/%H%M")) if title else ("", None)
        reports.append(Report(from_synoptic(rows), station, time))
        previous = end
    return reports


def bufkit(lines: list[str]) -> list[Report]:
    """Forecast hours one after another, each row running over several lines."""
    declared = _starts(lines, r"\s*SNPARM\s*=")
    if not declared:
        return []
    names = re.findall(r"\w+", lines[declared[0]].upper())[1:]
    wanted = ["PRES", "HGHT", "TMPC", "DWPC", "DRCT", "SKNT"]
    if absent := [name for name in wanted if name not in names]:
        raise HookechoError(
            f"line {declared[0] + 1}: SNPARM lacks {absent[0]}; use a full BUFKIT file"
        )
    starts = _starts(lines, r"\s*STID\s*=")
    surface_section = [*_starts(lines, r"\s*STN\s+YYMMDD"), len(lines)][0]
    reports = []
    for start, end in itertools.pairwise([*starts, surface_section]):
        cells = [
            (line, cell)
            for line, text in enumerate(lines[start:end], start + 1)
            if "=" not in text
            for cell in text.split()
            if cell.upper() not in names
        ]
        rows = {}
        for first in range(0, len(cells), len(names)):
            line, texts = cells[first][0], [cell for _, cell in cells[first : first + len(names)]]
            row = _row(texts, line, len(names))
            rows[line] = [row[names.index(name)] for name in wanted]
        header = dict(re.findall(r"(\w{4}) *= *([\w/]+)(?![\w/]| *=)", lines[start].upper()))
        time = _time(header.get("TIME", ""), "%y%m%d/%H%M")
        reports.append(Report(from_synoptic(rows), header.get("STID", ""), time))
    return reports


def gsd(lines: list[str]) -> list[Report]:
    """NOAA GSL's text. Each line starts with its type: 3 names the wind unit, 4 to 9 are levels."""
    starts = _starts(lines, r"\s*3\s+(\S+\s+){0,3}(kt|ms)\s*$")
    reports = []
    for start, end in itertools.pairwise([*starts, len(lines)]):
        rows = {}
        for line, text in enumerate(lines[start + 1 : end], start + 2):
            if re.match(r"\s*[4-9]\s", text):
                _, pressure, height, temperature, dewpoint, *wind = _row(text.split(), line, 7)
                rows[line] = [pressure / 10, height, temperature / 10, dewpoint / 10, *wind]
        _, *station, unit = lines[start].split()
        # Metric speeds are in tenths, like the temperatures.
        table = from_synoptic(rows, thermo.KNOT if unit.lower() == "kt" else 0.1)
        heading = "\n".join(lines[max(start - 8, 0) : start])
        date = re.search(r"\b(\d\d?) +(\d\d?) +([A-Za-z]{3}) +(\d{4})\b", heading)
        time = _time(" ".join(date.groups()), "%H %d %b %Y") if date else None
        reports.append(Report(table, "".join(filter(str.isalpha, station)), time))
    return reports
