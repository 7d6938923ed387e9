"""What an import was asked to do, with its small files read and checked before any volume is."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.support.errors import HookechoError
from hookecho.core.support.files import PathOrText
from hookecho.core.weather.thermo import KNOT
from hookecho.data.radar.environment import Environment, open_environment
from hookecho.data.radar.sites import nexrad_site
from hookecho.data.radar.survey import Request
from hookecho.data.tables.reports import read_reports
from hookecho.data.tables.tracks import read_tracks

Files = PathOrText | Sequence[PathOrText]
WINDOW = 32
WIDEST_MARGIN = 16
_PASSED_OVER = re.compile(r"(^|/)\.|\.zarr/")  # hidden files, and the insides of stores


class Options(NamedTuple):
    """`motion` is eastward and northward, in m/s."""

    request: Request
    environment: Environment | None
    reports: pd.DataFrame | None
    motion: np.ndarray | None


def listed(files: Files) -> list[Path]:
    """The paths, once each, with a folder standing for the files under it."""
    paths: list[Path] = []
    for path in map(Path, [files] if isinstance(files, str | PathLike) else files):
        if not path.is_dir() or path.suffix == ".zarr":
            paths.append(path)
            continue
        below = [file for file in sorted(path.rglob("*")) if file.is_file()]
        shown = [
            file for file in below if not _PASSED_OVER.search(file.relative_to(path).as_posix())
        ]
        if not shown:
            raise HookechoError(f"{path}: the folder is empty; check the name")
        paths += shown
    return list(dict.fromkeys(paths))


def parse_motion(text: str) -> np.ndarray:
    """Eastward and northward m/s, from the degrees that a storm comes from and its knots."""
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*/\s*(\d+\.?\d*)\s*(?:kts?)?\s*", text)
    if not match or float(match[1]) > 360 or not 0 < float(match[2]) <= 120:
        raise HookechoError(
            f"can't use the motion {text!r}; give the direction that the storms come from and "
            "their speed, up to 120 knots, like 240/25"
        )
    origin = np.radians(float(match[1]))
    return -float(match[2]) * KNOT * np.array([np.sin(origin), np.cos(origin)])


def read_options(
    *,
    sounding: xr.Dataset | Files | None = None,
    sounding_time: str | None = None,
    reports: pd.DataFrame | Files | None = None,
    tracks: Files | None = None,
    motion: str | None = None,
    site: str | None = None,
    margin: int = 0,
) -> Options:
    """The options of `hookecho import`, under the same names."""
    if not 0 <= margin <= WIDEST_MARGIN:
        raise HookechoError(f"can't use a margin of {margin}; give 0 to {WIDEST_MARGIN} cells")
    if sounding_time and sounding is None:
        raise HookechoError("--sounding-time needs a file; add --sounding FILE")
    vector = parse_motion(motion) if motion else None
    site = nexrad_site(site).name if site else None
    environment = None
    if sounding is not None:
        given = sounding if isinstance(sounding, xr.Dataset) else listed(sounding)
        environment = open_environment(given, sounding_time)
    if reports is not None and not isinstance(reports, pd.DataFrame):
        reports = read_reports(listed(reports))
    table = pd.concat(map(read_tracks, listed(tracks)), ignore_index=True) if tracks else None
    return Options(Request(WINDOW + 2 * margin, site, table), environment, reports, vector)
