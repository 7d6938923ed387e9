"""Soundings under named columns: plain tables, and the University of Wyoming's text and CSV."""

import csv
import html
import itertools
import re
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from hookecho.core.support.errors import HookechoError
from hookecho.data.soundings.columns import Column, is_time, recognise
from hookecho.data.soundings.report import Report, number

_LONGEST_HEADING = 2000
_WYOMING_TITLE = re.compile(
    r"(?:\d{5} +)?(\w{1,9}) .{0,60}Observations at (\d\dZ \d\d \w{3} \d{4})"
)
_MOISTURE = ("dewpoint", "relative_humidity", "specific_humidity", "mixing_ratio")


class _Header(NamedTuple):
    at: int
    separator: str | None
    cells: list[str]


def _split(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return line.split()
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise HookechoError(f"can't be read as a table ({error})") from error


def _header(at: int, line: str) -> _Header | None:
    """The line as a header, if some separator finds pressure and temperature in it."""
    if len(line) > _LONGEST_HEADING or not re.search(r"(?i)\bt|temp", line):
        return None
    line = re.sub(r"^( *)#", r"\1 ", line)
    for separator in ("\t", ";", ",", "|", None):
        # Between spaces, a unit in brackets belongs to the name before it.
        spaced = re.findall(r"[^\s(\[]+(?: *[(\[][^)\]]*[)\]])?", line)
        cells = _split(line, separator) if separator else spaced
        named = {column.quantity for cell in cells if (column := recognise(cell, "hPa"))}
        if {"pressure", "temperature"} <= named:
            return _Header(at, separator, cells)
    return None


def _splitter(header: _Header, heading: str) -> Callable[[str, int], list[str]]:
    """Splits a row into as many cells as the header has."""
    count = len(header.cells)
    ends = [match.end() for match in re.finditer(r"\S+", heading)]

    def split(line: str, number: int) -> list[str]:
        cells = _split(line, header.separator)
        if header.separator is None and len(cells) < count == len(ends):
            # Blank cells, as in Wyoming's text: each value ends under the end of its heading.
            placed = {match.end(): match[0] for match in re.finditer(r"\S+", line)}
            if placed.keys() <= set(ends):
                return [placed.get(end, "") for end in ends]
        if any(cell.strip() for cell in cells[count:]) or (
            len(cells) < count and not header.separator
        ):
            raise HookechoError(
                f"line {number}: has {len(cells)} values under {count} headings; "
                "give every row one value, or NaN, for each column"
            )
        return (cells + [""] * count)[:count]

    return split


def _columns(header: _Header, units: list[str]) -> dict[int, Column]:
    """The columns to read, by position: the first of each quantity, and only those needed."""
    found: dict[str, tuple[int, Column]] = {}
    for position, (cell, unit) in enumerate(
        itertools.zip_longest(header.cells, units, fillvalue="")
    ):
        if column := recognise(cell, unit):
            found.setdefault(column.quantity, (position, column))
    spare = [name for name in _MOISTURE if name in found][1:]
    if {"u_wind", "v_wind"} <= found.keys():
        spare += ["direction", "speed"]
    for one, other in itertools.permutations(("direction", "speed")):
        if one in found and one not in spare and other not in found:
            raise HookechoError(f"has a wind {one} but no {other}; name that column 'wind {other}'")
    if "pressure" not in found:
        raise HookechoError("has no pressure with units; head that column like 'pressure (hPa)'")
    return dict(entry for name, entry in found.items() if name not in spare)


def _value(cell: str, line: int) -> float:
    """A number that may have a decimal comma, or thousands set apart."""
    cell = re.sub(r"(?<=\d)[\s'\u2019\ufffd](?=\d{3})", "", cell.strip().lstrip("'"))
    if "," in cell and "." in cell:
        cell = cell.replace("," if cell.index(",") < cell.index(".") else ".", "")
    return number(cell.replace(",", "."), line)


def _is_row(line: str) -> bool:
    """Rows are mostly numbers; rules, notes and totals are not."""
    words = re.findall(r"[^\s,;|\"']+", line)
    numbers = sum(bool(re.match(r"[-+\u2212]?\.?\d", word)) for word in words)
    return numbers >= 2 and not line.lstrip().startswith("#") and numbers >= len(words) / 3


def _block(header: _Header, lines: list[str], end: int) -> list[tuple[pd.DataFrame, str]]:
    """The rows under one header, as one table for each launch time."""
    body = list(enumerate(lines[header.at + 1 : end], header.at + 2))
    below = next((text for _, text in body if re.search(r"\w", text)), "")
    units = [] if _is_row(below) else _split(below.lstrip("#"), header.separator)
    columns = _columns(header, units[: len(header.cells)])
    conversions = {position: column.to_si() for position, column in columns.items()}
    clock = next((at for at, cell in enumerate(header.cells) if is_time(cell)), None)
    split = _splitter(header, lines[header.at])

    rows, times = {}, []
    for line, text in body:
        if "Station information" in text:
            break
        if not _is_row(text) or re.match(
            r"(?i)\W*(total|sum|mean|average|count|note|source)", text
        ):
            continue
        cells = split(text, line)
        rows[line] = [
            _value(cells[position], line) * scale + offset
            for position, (scale, offset) in conversions.items()
        ]
        times.append("" if clock is None else cells[clock].strip())
    names = [column.quantity for column in columns.values()]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=names, dtype=float)
    launches = [
        (part, str(time)) for time, part in table.groupby(pd.Series(times, table.index), sort=False)
    ]
    # A clock that ticks along one ascent is not a list of launches.
    whole = all(part["pressure"].max() - part["pressure"].min() > 2e4 for part, _ in launches)
    return launches if launches and whole else [(table, times[0] if times else "")]


def named_columns(lines: list[str]) -> list[Report]:
    """Every table in the lines, which may be those of a saved web page."""
    lines = [html.unescape(re.sub(r"</?[A-Za-z][^<>]{0,200}>", "", line)) for line in lines]
    found = [header for at, line in enumerate(lines) if (header := _header(at, line))]
    ends = [header.at for header in found[1:]] + [len(lines)]
    # A title can name the same quantities as a header, but has no rows of its own.
    headers = [
        (header, end)
        for header, end in zip(found, ends, strict=False)
        if end == len(lines) or any(map(_is_row, lines[header.at + 1 : end]))
    ]
    reports: list[Report] = []
    for header, end in headers:
        title = _WYOMING_TITLE.search("\n".join(lines[max(header.at - 6, 0) : header.at]))
        for table, clock in _block(header, lines, end):
            if title:
                report = Report(table, title[1], pd.to_datetime(title[2], format="%HZ %d %b %Y"))
            else:
                # Only ISO dates are unambiguous, and the time is no more than a caption.
                time = pd.to_datetime(clock, format="ISO8601", errors="coerce", utc=True)
                report = Report(table, "", None if pd.isna(time) else time.tz_localize(None))
            if reports and report[1:] == reports[-1][1:] and not title and len(headers) > 1:
                # A header repeated on each page of one table.
                report = report._replace(table=pd.concat([reports.pop().table, table]))
            reports.append(report)
    return reports
