"""Finding a table's header, and reading the rows under it as text.

Tables come as they are published, or as a spreadsheet or a person saved them: with any common
separator, and with titles, units, notes and totals around the rows.
"""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from hookecho.core.support.errors import HookechoError
from hookecho.core.support.text import decode
from hookecho.data.tables.cells import decimal_mark, refuse
from hookecho.data.tables.times import ZONE_IN_HEADING
from hookecho.data.tables.times import typed_time as typed_time
from hookecho.data.tables.units import bare, split_heading
from hookecho.data.unpack import unpacked

LARGEST_TABLE = 250_000_000
"""Bytes, unpacked: room for the fullest year of Storm Events."""
LONGEST_TITLE = 200
"""The lines in which a file's first header must be found."""
SPACES = " "
"""The separator of a table whose columns are set apart by any run of blanks."""

_SEPARATORS = ("\t", ";", "|", ",", SPACES)
_LONGEST_HEADER = 100_000  # characters
_WORD = re.compile(r'"[^"]*"|[^\s(\[]+(?: *[(\[][^)\]]*[)\]])?|\S+')
_NUMBER = r"[-+\u2212]?[.,]?\d"
_SPREADSHEET_ERROR = r"#(N/A|(DIV/0|VALUE|REF|NUM|NULL|SPILL)!|NAME\?)"
_NOTE = r"(?i)#|((grand |sub)?totals?|sum|mean|average|count|source|notes?)\b|\d+ (rows|records)\b"
_NEVER_A_NAME = r"(?i)#+(\s|$)|(grand |sub)?totals?:?$"
_END_OF_ROW = "\x03"


class Header(NamedTuple):
    """A table's line of headings. `at` and `body`, where its rows start, are indices of lines."""

    at: int
    separator: str
    names: list[str]
    units: list[str]
    body: int

    def heading(self, position: int) -> str:
        """A column's name, followed in brackets by its cell in the row of units, if it has one."""
        unit = self.units[position].strip("()[]")
        return f"{self.names[position]} ({unit})" if unit else self.names[position]


class Layout(NamedTuple):
    """For each of our column names, the headings that mean it, bare and best first.

    `names` is the column, if any, that holds names chosen by the user.
    """

    required: Mapping[str, str]
    optional: Mapping[str, str]
    names: str = ""

    def positions(self, headings: Sequence[str]) -> dict[str, int]:
        """Where the columns are among these headings; nowhere, unless all that are required are."""
        words = [bare(split_heading(heading)[0]).replace("/", "") for heading in headings]
        zoneless = [bare(ZONE_IN_HEADING.sub("", heading)) for heading in headings]
        found: dict[str, int] = {}
        for name, spellings in {**self.required, **self.optional}.items():
            for spelling, among in itertools.product(spellings.split(), (words, zoneless)):
                if spelling in among:
                    found.setdefault(name, among.index(spelling))
        return found if self.required.keys() <= found.keys() else {}


def lines_of(content: bytes) -> list[str]:
    """The lines of a UTF-8 file, whichever line ends it has."""
    return re.split(r"\r\n?|\n", decode(content))


def read_lines(path: Path) -> list[str]:
    """The lines of a table's file, which may be compressed."""
    return lines_of(unpacked(path, LARGEST_TABLE))


def split_line(line: str, separator: str) -> list[str]:
    """The cells of one line. Between spaces, a unit in brackets belongs to the word before it."""
    line = line[:_LONGEST_HEADER]
    if separator == SPACES:
        return [word.strip('"') for word in _WORD.findall(line)]
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _uncommented(line: str) -> str:
    """A line of headings, with a blank for the # that some programs put before it."""
    return re.sub(r"^( *)#", r"\1 ", line)


def _aligned(line: str, heading: str) -> list[str]:
    """The cells of a line between spaces. Blank cells show if values end under their headings."""
    words = {word.end(): word[0].strip('"') for word in _WORD.finditer(line)}
    ends = [word.end() for word in _WORD.finditer(heading)]
    if words.keys() <= set(ends):
        return [words.get(end, "") for end in ends]
    return list(words.values())


def header_at(lines: Sequence[str], at: int, separator: str) -> Header:
    """One line as a header. The next line with words holds its units, unless it has numbers."""
    heading = _uncommented(lines[at])
    names = split_line(heading, separator)
    while names and not names[-1]:
        names.pop()
    filled = (k for k in range(at + 1, len(lines)) if re.search(r"\w", lines[k]))
    below = next(filled, at)
    line = _uncommented(lines[below])
    units = _aligned(line, heading) if separator == SPACES else split_line(line, separator)
    is_row = any(re.match(_NUMBER, unit) and unit != "1" for unit in units)
    is_row |= line.count('"') % 2 == 1  # A cell runs on to the next line.
    is_prose = len(units) < len(names) / 2 or any(units[len(names) :]) or len(units) == 1
    if is_row or is_prose or units[: len(names)] == names:
        return Header(at, separator, names, [""] * len(names), at + 1)
    units += [""] * len(names)
    return Header(at, separator, names, units[: len(names)], below + 1)


def find_headers(
    lines: Sequence[str], accepts: Callable[[list[str]], object], within: int | None = None
) -> Iterator[Header]:
    """Each line, of the first `within`, that some separator splits into cells that are accepted."""
    for at, line in enumerate(lines[:within]):
        for separator in _SEPARATORS:
            if separator in line and accepts(split_line(_uncommented(line), separator)):
                yield header_at(lines, at, separator)
                break


def _all_cells(lines: Sequence[str], header: Header, end: int | None) -> pd.DataFrame:
    """Every row under a header by its line, with one more column than there are headings.

    pandas tells neither the line that a row came from nor how many cells it had. So each line is
    given its number as a first cell, and a marker as its last.
    """
    separator = header.separator
    body = list(lines[header.body : end])
    if separator == SPACES:
        separator = "\t"
        heading = _uncommented(lines[header.at])
        body = [separator.join(_aligned(line, heading)) for line in body]
    width = len(header.names) + 1
    text = [separator.join(["line", *map(str, range(width))])]
    for number, line in enumerate(body, header.body + 1):
        if line.strip():
            text.append(f"{number}{separator}{line}{separator}{_END_OF_ROW}")
    try:
        rows = pd.read_csv(
            io.StringIO("\n".join(text)),
            sep=separator,
            usecols=range(width + 1),
            index_col=False,
            dtype=object,
            na_filter=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise HookechoError("has a quotation mark that is never closed; remove it") from error
    return rows.set_index(rows.pop("line").astype(int)).set_axis(range(width), axis=1)


def _stripped(cells: pd.Series) -> pd.Series:
    """Cells without blanks around them, and without the marks that `_all_cells` put in.

    The apostrophe that keeps a spreadsheet from taking a cell for a formula is removed too.
    """
    distinct = cells.drop_duplicates()
    text = distinct.str.replace(rf".{_END_OF_ROW}\n\d+.", "\n", regex=True)
    text = text.str.strip(f" \t\xa0{_END_OF_ROW}").str.replace(r"^'(?=[-+=@\d])", "", regex=True)
    return cells.map(text.set_axis(distinct)).astype(object)


def _is_note(rows: pd.DataFrame, header: Header, named: Sequence[int]) -> pd.Series:
    """Which rows hold no data: blanks, rules, comments, totals and repeats of the header."""
    first = rows[0]
    filled = (~rows.isin(["", "-"])).sum(axis=1)
    # A row that was saved with another separator is all in its first cell.
    unsplit = first.str.match(_NUMBER) | (first.str.count("[\t;|,]") >= len(header.names) - 1)
    is_note = first.str.match(_NOTE) & ~first.str.fullmatch(_SPREADSHEET_ERROR)
    if named:
        whole = (rows[list(named)] != "").all(axis=1) & ~first.str.match(_NEVER_A_NAME)
        problem = "may be a name or a comment; remove the #, or put a space after it"
        repeated = first.str.lstrip("#") == header.names[0]
        refuse(whole & first.str.match(r"#\D") & ~repeated, first.rename("first cell"), problem)
        is_note &= ~whole
    is_note |= (filled == 0) | ((filled == 1) & ~unsplit) | first.str.fullmatch(r"[-=_:]{3,}")
    is_repeat = (rows.iloc[:, 1:-1] == header.names[1:]).all(axis=1)
    is_repeat |= (rows.iloc[:, :-1] == header.units).all(axis=1)
    return is_note | is_repeat


def read_rows(
    lines: Sequence[str],
    header: Header,
    columns: Mapping[str, int],
    end: int | None = None,
    pad: bool = False,
    named: Sequence[int] = (),
) -> pd.DataFrame:
    """The rows under a header as text, indexed by line number, without notes or totals.

    `columns` gives our name and the position of each column to keep. The rows stop before the
    line with the index `end`. A row that is too long is refused, and so is one that stops short of
    a kept column, unless `pad` is set. If the first column holds free text, which can look like notes
    ("#2", "Source"), `named` lists the positions that every row of data fills.
    """
    marked = _all_cells(lines, header, end)
    width = len(header.names)
    ended = marked == _END_OF_ROW
    count = ended.idxmax(axis=1).where(ended.any(axis=1), width + 1)
    rows = pd.DataFrame({position: _stripped(cells) for position, cells in marked.items()})
    rows = rows[~_is_note(rows, header, named)]
    count = count[rows.index]
    needed = 2 if pad else max(columns.values()) + 1
    uneven = (rows[width] != "") | (count < needed)
    if uneven.any():
        line = uneven.idxmax()
        found = len(split_line(lines[line - 1], header.separator))
        raise HookechoError(
            f"line {line}: has {found} values under {width} headings; "
            "give every row one value, or NaN, for each column"
        )
    table = rows[list(columns.values())].set_axis(list(columns), axis=1)
    table.attrs = {
        "headings": {name: header.heading(position) for name, position in columns.items()},
        "separator": header.separator,
        "decimal": decimal_mark(pd.Series(pd.unique(table.to_numpy().ravel()), dtype=object)),
    }
    return table


def read_table(path: Path, layouts: Sequence[Layout], expected: str) -> pd.DataFrame:
    """The columns of the first layout that fits, as `read_rows` gives them.

    `expected` finishes the message "is not ..." for a file that no layout fits.
    """

    def fitting(names: list[str]) -> list[Layout]:
        return [layout for layout in layouts if layout.positions(names)]

    lines = read_lines(path)
    header = next(find_headers(lines, fitting, LONGEST_TITLE), None)
    if header is None:
        raise HookechoError(f"is not {expected}")
    layout = fitting(header.names)[0]
    columns = layout.positions(header.names)
    is_free_text = columns.get(layout.names) == 0 or 0 not in columns.values()
    named = [columns[name] for name in layout.required] if is_free_text else []
    return read_rows(lines, header, columns, named=named)
