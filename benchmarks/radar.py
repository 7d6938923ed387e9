"""Importing a volume, against Py-ART's read, dealias and grid_from_radars over the same area.

Ours ends with the storms in memory: found, rotated, and with shear and divergence. The baseline
grids three fields, 1.5 km apart and at 12 heights, over the least box that holds the same windows.
"""

import multiprocessing
import resource
import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

from benchmarks.timing import Result, race
from hookecho import data
from hookecho.core.dataset.schema import HEIGHTS, SPACING
from hookecho.core.weather import geo

_LEVEL2 = ("reflectivity", "velocity", "spectrum_width")
_VOLUMES = {"ktlx": _LEVEL2, "klbb": _LEVEL2, "australia-1": ("DBZH", "VRADH", "WRADH")}
_MOTION = "240/25"


def _with_pyart(path: Path, fields: tuple[str, ...], storms: xr.Dataset) -> None:
    import pyart

    from hookecho.data.radar.sites import guess_site

    if fields == _LEVEL2:
        radar, nyquist = pyart.io.read_nexrad_archive(str(path), include_fields=fields), None
        site = guess_site(path.name)
        place = site.latitude, site.longitude
    else:
        radar = pyart.aux_io.read_odim_h5(str(path), file_field_names=True, include_fields=fields)
        place, nyquist = (radar.latitude["data"][0], radar.longitude["data"][0]), 39.0
    unfolded = pyart.correct.dealias_region_based(
        radar, vel_field=fields[1], nyquist_vel=nyquist, check_nyquist_uniform=False
    )
    radar.add_field(fields[1], unfolded, replace_existing=True)
    east, north = geo.offset(*place, storms["latitude"].values, storms["longitude"].values)
    half = float(storms["x"][-1])
    limits = [(HEIGHTS[0], HEIGHTS[-1]), *((a.min() - half, a.max() + half) for a in (north, east))]
    shape = len(HEIGHTS), *(int((high - low) / SPACING) + 1 for low, high in limits[1:])
    pyart.map.grid_from_radars(radar, shape, limits, fields=list(fields))


def _one_volume(sample: str) -> Result:
    path = data.fetch_sample(sample)
    ours = partial(data.import_radar, path, motion=_MOTION)
    storms = ours()
    with warnings.catch_warnings(action="ignore"):
        times = race(ours, partial(_with_pyart, path, _VOLUMES[sample], storms), 5)
    return Result(f"Import {path.name}", *times, 2, f"{storms.sizes['storm']} storms")


def _many_volumes(count: int) -> Result:
    """Copies of one volume, each dated a day after the last. Run in a process of its own."""
    import h5py

    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{day}.h5") for day in range(count)]
        for day, path in enumerate(paths):
            shutil.copyfile(data.fetch_sample("australia-1"), path)
            date = np.bytes_(str(np.datetime64("2018-12-20") + day).replace("-", ""))
            with h5py.File(path, "r+") as file:
                file["what"].attrs["date"] = date
                for sweep in filter(lambda name: name.startswith("dataset"), file):
                    file[sweep]["what"].attrs.update(startdate=date, enddate=date)
        importer, start = data.import_to_store, time.perf_counter()
        outcome = importer(paths, Path(folder, "storms.zarr"), motion=_MOTION, workers=1)
        seconds = time.perf_counter() - start
    assert outcome.added >= count, outcome
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )
    note = f"{outcome.added} scans, peak memory {peak:.0f} MB"
    return Result(f"Import {count} volumes to a store, on one core", seconds, note=note)


def run() -> Iterator[Result]:
    # A child's peak starts from its parent's, so these go first.
    for count in (2, 100, 300):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            yield process.submit(_many_volumes, count).result()
    yield from map(_one_volume, _VOLUMES)
