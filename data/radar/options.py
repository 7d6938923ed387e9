"""What an import was asked to do, with its small files read and checked before any volume is."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from metpy.calc import wind_components
from metpy.units import units

from hookecho.core.support.errors import HookechoError
from hookecho.data.radar.environment import Environment, open_environment
from hookecho.data.radar.listing import Files, listed
from hookecho.data.radar.sites import nexrad_site
from hookecho.data.radar.survey import Request
from hookecho.data.tables.reports import read_reports
from hookecho.data.tables.tracks import read_tracks

WINDOW = 32
WIDEST_MARGIN = 16


class Options(NamedTuple):
    """The options of an import, ready to use.

    `motion` is eastward and northward, in m/s. `files` are all that the options were read from.
    """

    request: Request
    environment: Environment | None
    reports: pd.DataFrame | None
    motion: np.ndarray | None
    files: list[Path]


def parse_motion(text: str) -> np.ndarray:
    """Return eastward and northward m/s, from the degrees that a storm comes from and its knots."""
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*/\s*(\d+\.?\d*)\s*(?:kts?)?\s*", text)
    if not match or float(match[1]) > 360 or not 0 < float(match[2]) <= 120:
        raise HookechoError(
            f"can't use the motion {text!r}; give the direction that the storms come from and "
            "their speed, up to 120 knots, like 240/25"
        )
    components = wind_components(float(match[2]) * units.knot, float(match[1]) * units.degree)
    return np.array([component.m_as("m/s") for component in components])


def read_options(
    *,
    sounding: xr.Dataset | Files | None = None,
    sounding_time: str | None = None,
    reports: pd.DataFrame | Files | None = None,
    tracks: Files | None = None,
    motion: str | None = None,
    site: str | None = None,
    margin: int = 0,
    grid: str = "storm",
    dual_pol: bool = False,
) -> Options:
    """Read and check the options of `hookecho import`, which have the same names here."""
    if not 0 <= margin <= WIDEST_MARGIN:
        raise HookechoError(f"can't use a margin of {margin}; give 0 to {WIDEST_MARGIN} cells")
    if grid not in ("storm", "polar"):
        raise HookechoError(f"there is no grid {grid!r}; choose storm or polar")
    if margin and grid == "polar":
        raise HookechoError("a polar sample has TorNet's size; leave out --margin")
    if sounding_time and sounding is None:
        raise HookechoError("--sounding-time needs a file; add --sounding FILE")
    vector = parse_motion(motion) if motion else None
    site = nexrad_site(site).name if site else None
    files: list[Path] = []
    environment = None
    if isinstance(sounding, xr.Dataset):
        environment = open_environment(sounding, sounding_time)
    elif sounding is not None:
        files += listed(sounding, binary=True)
        environment = open_environment(files, sounding_time)
    if reports is not None and not isinstance(reports, pd.DataFrame):
        report_files = listed(reports)
        reports = read_reports(report_files)
        files = files + report_files
    table = None
    if tracks:
        track_files = listed(tracks)
        table = pd.concat(map(read_tracks, track_files), ignore_index=True)
        files = files + track_files
    request = Request(WINDOW + 2 * margin, site, table, dual_pol, grid == "polar")
    return Options(request, environment, reports, vector, files)
