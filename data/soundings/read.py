"""Reading a sounding file of any known format."""

import itertools
import tempfile
from pathlib import Path

import xarray as xr

from hookecho.core.support.errors import HookechoError, naming
from hookecho.core.support.files import PathOrText
from hookecho.data.soundings import coded, idealised, igra, kinds, sonde, table
from hookecho.data.soundings.clean import clean
from hookecho.data.soundings.gridded import ModelOutput, open_netcdf
from hookecho.data.soundings.report import Report, choose
from hookecho.data.tables.reader import lines_of
from hookecho.data.unpack import unpacking

LARGEST_FILE = 5_000_000
"""Bytes of text, other than IGRA's: room for a one-second ascent, or for days of BUFKIT hours."""

_PARSERS = (coded.spc, coded.bufkit, coded.gsd, idealised.input_sounding, table.named_columns)


def _text_soundings(path: Path, time: str | None) -> list[Report]:
    with unpacking(path) as file:
        content = file.read(LARGEST_FILE + 1)
        kinds.require_text(content)
        is_large = len(content) > LARGEST_FILE
        if igra.HEADER.search(content[:1000]):
            if is_large and time is None:
                raise HookechoError("holds years of soundings; choose one with --sounding-time")
            rest = iter(lambda: file.readline(LARGEST_FILE), b"")
            start = (content + next(rest, b"")).splitlines()
            return igra.soundings(itertools.chain(start, rest), time)
    if is_large:
        raise HookechoError(f"is over {LARGEST_FILE / 1e6:g} MB, too large for a sounding")
    lines = lines_of(content)
    if not any(map(str.strip, lines)):
        raise HookechoError("is empty; give a sounding")
    for parse in _PARSERS:
        if reports := parse(lines):
            return reports
    raise HookechoError(
        "is not a sounding in SPC, Wyoming, BUFKIT, GSD, IGRA or input_sounding format, nor a table "
        "with headings like 'pressure (hPa), temperature (C), dewpoint (C), direction, speed (kt)'"
    )


def _profile(reports: list[Report], name: str, time: str | None) -> xr.Dataset:
    if len(reports) > 1 and time is None:
        first = clean(choose(reports, time), f"{name}, first of {len(reports)}")
        return first.assign_attrs(soundings_passed_over=len(reports) - 1)
    return clean(choose(reports, time), name)


def _read(path: Path, name: str, time: str | None) -> xr.Dataset:
    with naming(name):
        if not kinds.is_netcdf(path):
            return _profile(_text_soundings(path, time), name, time)
        with open_netcdf(path) as file:
            if not kinds.holds_model_output(file):
                return _profile(sonde.soundings(file), name, time)
            return _profile(ModelOutput([file], name).soundings(), name, time)


def parse_sounding(content: bytes, name: str, time: str | None = None) -> xr.Dataset:
    """`read_sounding`, for a file that is already in memory."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sounding"
        path.write_bytes(content)
        return _read(path, name, time)


def read_sounding(path: PathOrText, time: str | None = None) -> xr.Dataset:
    """Read one sounding from a file.

    The formats are SPC text, Wyoming's text, pages and CSV, BUFKIT, GSD, IGRA 2, the
    `input_sounding` of CM1 and WRF, plain tables, NetCDF sondes, and model output in NetCDF that is
    cut to one point. The content tells which it is. Text may be compressed.

    Parameters
    ----------
    path : str or pathlib.Path
        The file.
    time : str, optional
        Which of the file's soundings to read, in UTC, like "1999-05-04T00:00". A sonde that was
        launched within 90 minutes of it counts. By default it is the first.

    Returns
    -------
    xarray.Dataset
        A profile over `level`, from the surface up, with `pressure` (Pa), `height` (m above
        ground), `temperature` and `dewpoint` (K), and `u_wind` and `v_wind` (m/s). Dewpoint and
        wind are NaN beyond their last observations. The attribute `source` says which sounding it
        is, and so do `station` and `time` if the file states them.

    Raises
    ------
    HookechoError
        If the file is not a sounding, has an impossible value, or has no sounding at `time`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from hookecho import data
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "sonde.csv")
    ...     _ = path.write_text("p (hPa),T (C)\\n970,25\\n850,17\\n700,7")
    ...     data.read_sounding(path)["pressure"].values
    array([97000., 85000., 70000.])
    """
    path = Path(path)
    if not path.exists():
        raise HookechoError(f"{path}: there is no such file; check the name")
    return _read(path, path.name, time)
