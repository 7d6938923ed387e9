"""Reading a sounding file of any known format."""

from pathlib import Path

import xarray as xr

from hookecho.core.support.errors import HookechoError, naming
from hookecho.core.support.files import PathOrText
from hookecho.data.soundings import coded, table
from hookecho.data.soundings.report import Report, clean
from hookecho.data.tables.reader import typed_time

LARGEST_FILE = 5_000_000
"""Bytes: room for a one-second ascent, or for days of BUFKIT hours."""


def _choose(reports: list[Report], time: str | None) -> Report:
    if time is None:
        return reports[0]
    wanted = typed_time(time)
    for report in reports:
        if report.time == wanted:
            return report
    times = [f"{report.time:%Y-%m-%dT%H:%M}" for report in reports if report.time]
    held = f"its times run from {times[0]} to {times[-1]}" if times else "it states no times"
    raise HookechoError(f"has no sounding at {time}; {held}")


def parse_sounding(content: bytes, name: str, time: str | None = None) -> xr.Dataset:
    """`read_sounding`, for a file that is already in memory."""
    with naming(name):
        if len(content) > LARGEST_FILE:
            raise HookechoError(f"is over {LARGEST_FILE / 1e6:g} MB, too large for a sounding")
        if b"\0" in content:
            raise HookechoError("is not UTF-8 text; save it as plain text or CSV, in UTF-8")
        lines = content.decode("utf-8-sig", errors="replace").splitlines()
        for parse in (coded.spc, coded.bufkit, coded.gsd, table.named_columns):
            if reports := parse(lines):
                several = f", first of {len(reports)}" if len(reports) > 1 and not time else ""
                return clean(_choose(reports, time), name + several)
        raise HookechoError(
            "is not a sounding in SPC, Wyoming, BUFKIT or GSD format, nor a table with headings "
            "like 'pressure (hPa), temperature (C), dewpoint (C), direction (deg), speed (kt)'"
        )


def read_sounding(path: PathOrText, time: str | None = None) -> xr.Dataset:
    """Read SPC, Wyoming (text, saved page or CSV), BUFKIT or GSD text, or a plain table.

    The profile runs up from the surface, with pressure (Pa), height (m above ground), temperature
    and dewpoint (K), and u_wind and v_wind (m/s). Of several soundings in one file it is the one at
    `time` (UTC), or else the first. The attribute `source` says which.
    """
    path = Path(path)
    if not path.is_file():
        raise HookechoError(f"{path}: there is no such file; check the name")
    with path.open("rb") as file:
        return parse_sounding(file.read(LARGEST_FILE + 1), path.name, time)
