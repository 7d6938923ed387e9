"""Tables under named columns, as they are published or as a spreadsheet saves them."""

import csv
import io
import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from hookecho.core.support.errors import HookechoError
from hookecho.data.unpack import unpacked

LARGEST_TABLE = 250_000_000
"""Bytes, unpacked: room for the fullest year of Storm Events."""

LONGEST_TITLE = 50  # lines
MISSING = ("", "-", "--", "m", "na", "n/a", "#n/a", "nan", "null", "none")
FOOTER = re.compile(r"(?i)\s*(#|(grand )?totals?\b|sum\b|mean\b|average\b|source\b|notes?\b)")


class Layout(NamedTuple):
    """For each of our column names, the headings that mean it, bare and best first."""

    required: Mapping[str, str]
    optional: Mapping[str, str]

    def positions(self, headings: Sequence[str]) -> dict[str, int]:
        """Where the columns are among these headings; nowhere, unless all that are required are."""
        bare = [re.sub(r"[(\[].*|[^a-z0-9]", "", heading.lower()) for heading in headings]
        found = {}
        for name, spellings in {**self.required, **self.optional}.items():
            if present := [word for word in spellings.split() if word in bare]:
                found[name] = bare.index(present[0])
        return found if self.required.keys() <= found.keys() else {}


def _rows(
    lines: io.StringIO, separator: str, skipped: int, headings: list[str], at: dict[str, int]
) -> pd.DataFrame:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, needed = {}, max(at.values()) + 1
    for cells in reader:
        filled = sum(bool(cell.strip()) for cell in cells)
        if filled < 2 or cells == headings or FOOTER.match(cells[0]):
            continue
        line = skipped + reader.line_num
        if len(cells) < needed or any(cell.strip() for cell in cells[len(headings) :]):
            raise HookechoError(
                f"line {line}: has {len(cells)} values under {len(headings)} headings; correct it"
            )
        rows[line] = [cells[position].strip().lstrip("'") for position in at.values()]
    table = pd.DataFrame(list(rows.values()), list(rows), list(at), dtype=str)
    table.attrs["headings"] = {name: headings[position] for name, position in at.items()}
    return table


def read_text(path: Path) -> str:
    """A table's text, which may have come compressed."""
    content = unpacked(path, LARGEST_TABLE)
    if b"\0" in content[:4096]:
        raise HookechoError("is not UTF-8 text; save it as CSV, in UTF-8")
    return content.decode("utf-8-sig", errors="replace")


def read_table(path: Path, layouts: Sequence[Layout], expected: str) -> pd.DataFrame:
    """The columns of the first layout that fits, as text, indexed by line number."""
    lines = io.StringIO(read_text(path), newline=None)
    try:
        for number, line in enumerate(itertools.islice(lines, LONGEST_TITLE), 1):
            for separator, layout in itertools.product(",;\t|", layouts):
                headings = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                if at := layout.positions(headings):
                    return _rows(lines, separator, number, headings, at)
    except csv.Error as error:
        raise HookechoError(f"can't be read as a table ({error}); save it as CSV") from error
    raise HookechoError(f"is not {expected}")


def refuse(bad: pd.Series, cells: pd.Series, problem: str) -> None:
    """Stop at the first bad cell, if there is one."""
    if bad.any():
        line = bad.idxmax()
        raise HookechoError(f"line {line}: the {cells.name} {cells[line][:30]!r} {problem}")


def numbers(cells: pd.Series, low: float, high: float, optional: bool = False) -> pd.Series:
    """A column of numbers between two bounds. A comma is a decimal point, or sets off thousands."""
    text = cells.str.replace("\u2212", "-").str.replace(r"[\s'\u2019°]", "", regex=True)
    text = text.str.replace(r",(?=\d{3}(?:\D|$))" if high > 1000 else r"(?!)", "", regex=True)
    values = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)
    absent = cells.str.lower().isin(MISSING) & optional
    refuse(
        ~values.between(low, high) & ~absent,
        cells,
        f"is not a number from {low:g} to {high:g}; correct it",
    )
    return values


def times(cells: pd.Series) -> pd.Series:
    """A column of dates with times, as UTC."""
    refuse(
        ~cells.str.contains(r"\d:\d\d|\dT\d{4}|^\d{12}"),
        cells,
        "is no date and time; write it like 2011-04-27 20:05",
    )
    return dates(cells, "2011-04-27 20:05").astype(np.dtype("datetime64[ns]"))


def dates(cells: pd.Series, example: str = "1984-01-31") -> pd.Series:
    """A column of dates. Day and month must be told apart beyond doubt."""
    parsed = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
    if parsed.isna().any():
        parts = cells.str.extract(r"^(\d\d?)[/.-](\d\d?)[/.-]\d").dropna().astype(int)
        day_first, month_first = (parts[0] > 12).any(), (parts[1] > 12).any()
        if day_first == month_first:
            refuse(
                parts[0] != parts[1], cells, "may be day first or month first; write the year first"
            )
        dated = cells.str.contains(r"\d{4}|\d[/.-]\w+[/.-]\d")
        others = pd.to_datetime(
            cells[parsed.isna() & dated],
            format="mixed",
            dayfirst=day_first,
            errors="coerce",
            utc=True,
        )
        parsed = parsed.dt.as_unit("us").fillna(others.dt.as_unit("us"))
    refuse(~parsed.dt.year.between(1700, 2200), cells, f"can't be read; write it like {example}")
    return parsed.dt.tz_localize(None)


def typed_time(text: str) -> pd.Timestamp:
    """A time from the command line, as UTC."""
    time = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    if pd.isna(time):
        raise HookechoError(f"can't read the time {text!r}; write it like 1999-05-03T23:30 (UTC)")
    return time.tz_localize(None)
