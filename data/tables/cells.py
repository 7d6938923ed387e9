"""Numbers in a table's cells: decimal marks, thousands, and the ways of writing "missing".

A column is a series of text that is indexed by line number, as `reader.read_rows` gives it.
"""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from hookecho.core.support.errors import HookechoError

MISSING = re.compile(r"(?i)[-–—/*.?]*|mm?|#?n/?a|-?nan|null|none|missing")
"""The whole text of a cell that has no value."""

_THOUSANDS_OR_DECIMALS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_NINES = [10**whole - 10.0**-decimals for whole in range(1, 9) for decimals in range(5)]
_CODES = np.round([*_NINES, 7777, 8888, 32767, 32768, 65535], 4)


def refuse(bad: pd.Series, cells: pd.Series, problem: str) -> None:
    """Stop at the first bad cell, if there is one, naming its line, its column and its text."""
    if bad.any():
        line = bad.idxmax()
        raise HookechoError(f"line {line}: the {cells.name} {cells[line][:30]!r} {problem}")


def heading_of(cells: pd.Series) -> str:
    """The heading that a column has in its file, with any unit from the row below it."""
    return cells.attrs.get("headings", {}).get(cells.name, "")


def is_missing(cells: pd.Series) -> pd.Series:
    """Which cells are blank, or hold a word such as NaN."""
    return cells.str.fullmatch(MISSING)


def _tidied(cells: pd.Series) -> pd.Series:
    """The text with plain digits and minus signs, and no spaces or apostrophes between thousands."""
    text = cells.str.normalize("NFKC").str.replace("[\u2212\u2013]", "-", regex=True)
    return text.str.replace(r"(?<=\d)[\s'’](?=\d{3}(?!\d))|\s*°$", "", regex=True)


def decimal_mark(cells: pd.Series) -> str:
    """The decimal mark that these cells show beyond doubt, or "" if they show neither or both."""
    text = _tidied(cells[cells.str.contains("[.,]")])
    text = text[~text.str.fullmatch(_THOUSANDS_OR_DECIMALS)]
    point = text.str.fullmatch(r"[-+]?(\d*|\d+(,\d{3})+)\.\d+([eE].*)?|[-+]?\d+(,\d{3}){2,}").any()
    comma = text.str.fullmatch(r"[-+]?(\d*|\d+(\.\d{3})+),\d+([eE].*)?|[-+]?\d+(\.\d{3}){2,}").any()
    if point == comma:
        return ""
    return "." if point else ","


def _floats(text: pd.Series) -> pd.Series:
    return pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)


def _parsed(cells: pd.Series, low: float, high: float) -> pd.Series:
    """The cells' values, with NaN for text that is not a number.

    A number like 1,234 or 1.234 can be read in two ways. The column's bounds decide, then its
    other numbers, then the rest of the table. If none of them does, the number is refused, unless
    its mark is the usual decimal mark for the table's separator.
    """
    text = _tidied(cells)
    grouped = text.str.fullmatch(r"[-+]?\d{1,3}((,\d{3})+\.\d*|(\.\d{3})+,\d*)")
    text = text.mask(grouped, text.str.replace(r"[.,](?=.*[.,])", "", regex=True))
    as_thousands = _floats(text.str.replace("[.,]", "", regex=True))
    as_decimals = _floats(text)
    millions = text.str.fullmatch(r"[-+]?\d{1,3}((,\d{3}){2,}|(\.\d{3}){2,})")
    doubtful = cells.notna() & ~grouped & text.str.fullmatch(_THOUSANDS_OR_DECIMALS)
    doubtful &= as_thousands.between(low, high)
    thousands = millions | (doubtful & ~as_decimals.between(low, high))
    doubtful &= ~thousands
    if doubtful.any():
        mark = decimal_mark(cells) or cells.attrs.get("decimal", "")
        if mark:
            thousands |= doubtful & ~text.str.contains(mark, regex=False)
        else:
            unusual = text.str.contains(",") & (cells.attrs.get("separator") != ";")
            has_hundreds = text.str.fullmatch(r"-?\d{3}").any()
            problem = "may hold thousands or decimals; save it without thousands separators"
            refuse(
                doubtful & (unusual | has_hundreds), cells, f"{problem}, and with decimal points"
            )
    return as_decimals.mask(thousands, as_thousands)


def is_code(values: pd.Series) -> pd.Series:
    """Which values look like a code for "missing": -99.9, 9999, -32768, 1e20 and their kind."""
    size = values.abs()
    return size.round(4).isin(_CODES) | ((size >= 1e19) & np.isfinite(size))


def numbers(
    cells: pd.Series,
    low: float = -np.inf,
    high: float = np.inf,
    optional: bool = False,
    codes: Collection[float] = (),
) -> pd.Series:
    """A column of numbers between two bounds. Any other cell is refused by its line.

    If the column is `optional`, a missing value is NaN. That is a blank, a word such as NaN, one
    of `codes`, or any usual code that is out of bounds, at most -999, or at least 99999.
    """
    distinct = cells.drop_duplicates()
    values = _parsed(distinct, low, high)
    allowed = values.between(low, high) & np.isfinite(values)
    if optional:
        coded = is_code(values) & (~allowed | (values <= -999) | (values >= 99999))
        absent = is_missing(distinct) | coded | values.isin(codes)
        values = values.mask(absent)
        allowed |= absent
    bounds = f" from {low:g} to {high:g}" if np.isfinite([low, high]).any() else ""
    refuse(~allowed, distinct, f"is not a number{bounds}; correct it")
    return cells.map(values.set_axis(distinct)).astype(float)


def _stands_out(code: float, count: int, others: pd.Series) -> bool:
    """Whether a value has more decimals than the others, or is far commoner than those near it."""
    counts = others.value_counts()
    nearest = counts.iloc[np.argsort(np.abs(counts.index - code))[:10]]
    decimals = next((k for k in range(4) if np.allclose(others, others.round(k), 0, 1e-9)), 4)
    return round(code, decimals) != round(code, 4) or count > 2 * nearest.max() + 3


def without_codes(values: pd.Series) -> pd.Series:
    """A series in its natural order, with NaN for each code that can't be a measurement.

    A river can stand at -99 cm or carry 9999 m³/s, so such a value is kept where the series passes
    through it. It is missing if it lies well outside the range of the other values, or is far from
    its neighbours on both sides. Distances are judged by the series' own steps. It is also missing
    if its decimals or its frequency set it apart, as they do when it fills a long gap.
    """
    suspect = is_code(values) & ~values.between(0, 10)
    others = values.mask(suspect)
    if others.isna().all() or not suspect.any():
        return others
    steps = others.dropna().diff().abs()
    outside = np.maximum(others.min() - values, values - others.max())
    before = others.ffill()
    after = others.bfill()
    jump = np.maximum(np.fmin(before, after) - values, values - np.fmax(before, after))
    in_line = (outside <= 3 * steps.mean()) & (jump <= 3 * steps.quantile(0.99))
    for code, count in values[suspect].value_counts().items():
        if _stands_out(code, count, others.dropna()):
            in_line &= values != code
    return values.mask(suspect & ~in_line)


def degrees(cells: pd.Series, axis: str, optional: bool = False) -> pd.Series:
    """A column of "latitude" or "longitude", in degrees north or east.

    A cell such as 97.6W, or a heading such as "lon (°W)", counts the other way.
    """
    forward, backward = "NS" if axis == "latitude" else "EW"
    text = cells.str.replace(rf"(?i)(?<=[\d°])\s*[{forward}{backward}]$", "", regex=True)
    bounds = (-90, 90) if axis == "latitude" else (-180, 360)
    values = numbers(text, *bounds, optional=optional)
    reversed_heading = rf"(?i)(\b|_|deg)({backward}|south|west)\W*$"
    is_reversed = cells.str.upper().str.endswith(backward)
    is_reversed |= (text == cells) & bool(re.search(reversed_heading, heading_of(cells)))
    refuse(is_reversed & (values < 0), cells, f"has both a minus sign and {backward}; remove one")
    return values.mask(is_reversed, -values)
