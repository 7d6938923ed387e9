"""Tables of stations: a date on each row and a station in each column, and where the stations are."""

import csv
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from hookecho.core.support.errors import HookechoError, naming
from hookecho.data.tables.reader import (
    FOOTER,
    LONGEST_TITLE,
    MISSING,
    Layout,
    dates,
    numbers,
    read_text,
    refuse,
)

_DATE = re.compile(r"\s*(\d{8}|\d{1,4}[-/. ]\w{1,9}[-/. ]\d{1,4}|[A-Za-z]{3,9}\.? \d\d?,? \d{4})")
_SENTINELS = (-9999, -999.9, -32768, 99999)
_POSITIONS = Layout(
    {"latitude": "latitude lat", "longitude": "longitude long lon lng"},
    {"station": "station gauge stationid id site"},
)

Rows = dict[int, list[str]]


def _split(line: str, separator: str) -> list[str]:
    line = line.lstrip("# ") if separator != " " else line.strip("# \t")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip().lstrip("'") for cell in cells]


def _rows(path: Path, is_key: Callable[[list[str]], bool], expected: str) -> tuple[Rows, int]:
    """The filled lines as cells, split as the first line that `is_key` accepts, and its number."""
    lines = dict(enumerate(read_text(path).splitlines(), 1))
    try:
        for number in range(1, min(len(lines), LONGEST_TITLE) + 1):
            for separator in "\t;|, ":
                if is_key(_split(lines[number], separator)):
                    rows = {at: _split(line, separator) for at, line in lines.items()}
                    return {at: cells for at, cells in rows.items() if any(cells)}, number
    except csv.Error as error:
        raise HookechoError(f"can't be read as a table ({error}); save it as CSV") from error
    raise HookechoError(f"is not {expected}")


def _cells(rows: Rows, header: list[str]) -> pd.DataFrame:
    """The rows under a header as text, without notes, totals or repeats of the header."""
    while header and not header[-1]:
        header = header[:-1]
    kept = {}
    for line, cells in rows.items():
        is_note = sum(map(bool, cells)) == 1 and not _DATE.match(cells[0])
        if is_note or FOOTER.match(cells[0]) or cells[: len(header)] == header:
            continue
        if len(cells) < len(header) or any(cells[len(header) :]):
            raise HookechoError(
                f"line {line}: has {len(cells)} values under {len(header)} headings; "
                "give every row a value, or NaN, for each column"
            )
        kept[line] = cells[: len(header)]
    return pd.DataFrame(list(kept.values()), list(kept), header, dtype=str)


def _numbers(cells: pd.Series) -> pd.Series:
    cells = cells.rename(f"value of {cells.name}")
    text = cells.str.replace("\u2212", "-").str.replace(r"[\s'\u2019]", "", regex=True)
    # Thousands, before a decimal mark.
    text = text.str.replace(r"[.,](?=\d{3}[.,])", "", regex=True)
    marked = text.str.contains(r"[.,]")
    grouped = text.str.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}")
    if marked.equals(grouped) and text.str.fullmatch(r"-?\d{3}").any():
        refuse(grouped, cells, "may hold thousands or decimals; save without thousands separators")
    values = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)
    refuse(~np.isfinite(values) & ~cells.str.lower().isin(MISSING), cells, "is not a number")
    return values.mask(values.isin(_SENTINELS))


def _date_column(cells: list[str]) -> int:
    return next((at for at, cell in enumerate(cells) if _DATE.match(cell)), 0)


def _is_dated_row(cells: list[str]) -> bool:
    if not cells:
        return False
    date = cells.pop(_date_column(cells))
    values = [cell for cell in cells if cell.lower() not in MISSING]
    numeric = [
        cell for cell in values if re.fullmatch(r"[-+\u2212]?[\d.,' ]+([eE][-+]?\d+)?", cell)
    ]
    alone = not re.search(r"[,;|\t]\s*[-\d.]*[,;|\t]", date)
    return alone and bool(numeric and _DATE.match(date)) and len(numeric) >= len(values) / 2


def _date_first(rows: Rows, first: int) -> Rows:
    """With the dates moved to the front, and without a column of row numbers before them."""
    if not (at := _date_column(rows[first])):
        return rows
    counts = [cells[0] for line, cells in rows.items() if line >= first and _date_column(cells)]
    numbered = any(counts == list(map(str, range(k, k + len(counts)))) for k in (0, 1))
    return {
        line: [cells[at], *cells[int(numbered) : at], *cells[at + 1 :]]
        if len(cells) > at and not FOOTER.match(cells[0])
        else cells
        for line, cells in rows.items()
    }


def read_series(path: Path) -> pd.DataFrame:
    """Values by time and station, in order of time. Without a header, stations count from 1."""
    with naming(path):
        rows, first = _rows(path, _is_dated_row, "a table with a date and numbers on each row")
        rows = _date_first(rows, first)
        above = [
            cells for line, cells in rows.items() if line < first and not _DATE.match(cells[0])
        ]
        width = max(at for at, cell in enumerate(rows[first], 1) if cell)
        headers = [cells for cells in above if len(set(filter(None, cells[1:]))) >= width - 1]
        header = headers[-1] if headers else ["date", *map(str, range(1, len(rows[first])))]
        if len(set(filter(None, header))) < sum(map(bool, header)):
            raise HookechoError("two columns have the same heading; give each station its own")
        cells = _cells({at: row for at, row in rows.items() if at >= first}, header)
        days = cells.iloc[:, 0].rename("date")
        values = cells.iloc[:, 1:]
        remarks = values.apply(
            lambda c: not (c.str.contains(r"\d").any() or c.str.lower().isin(MISSING).all())
        )
        table = values.loc[:, ~remarks].apply(_numbers).assign(time=dates(days)).drop_duplicates()
        refuse(table["time"].duplicated(), days, "comes twice, with different values")
        return table.set_index("time").sort_index()


def read_positions(path: Path) -> pd.DataFrame:
    """Latitude and longitude, indexed by the station's column, or else the first."""
    with naming(path):
        expected = "a table with the station first, and columns headed lat and lon"
        rows, first = _rows(path, lambda cells: bool(_POSITIONS.positions(cells)), expected)
        cells = _cells({at: row for at, row in rows.items() if at > first}, rows[first])
        at = _POSITIONS.positions(rows[first])
        others = [k for k in range(cells.shape[1]) if k not in (at["latitude"], at["longitude"])]
        if not others:
            raise HookechoError(f"is not {expected}")
        stations = cells.iloc[:, at.pop("station", others[0])]
        refuse(stations.duplicated(), stations.rename("station"), "comes twice")
        bounds = {"latitude": (-90, 90), "longitude": (-180, 360)}
        table = {name: numbers(cells.iloc[:, at[name]].rename(name), *bounds[name]) for name in at}
        return pd.DataFrame(table).set_axis(stations)
