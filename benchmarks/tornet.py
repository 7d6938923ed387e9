"""Importing TorNet, against a plain xarray loop that makes the same store.

The files are copies of the four real samples, each with its own event. The baseline opens each
with xarray and appends it to a Zarr store. It is also timed when tuned to append 16 files at once.
"""

import multiprocessing
import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import xarray as xr

from benchmarks.timing import Result, race
from hookecho import data
from hookecho.data.tornet.sample import FIELDS


def copies(folder: Path, count: int) -> list[Path]:
    samples = [data.fetch_sample(f"tornet/null-{k}") for k in range(1, 5)]
    paths = [folder / "test" / f"NUL_200206_061410_KEOX_{k}n_C0.nc" for k in range(count)]
    paths[0].parent.mkdir()
    for k, path in enumerate(paths):
        shutil.copyfile(samples[k % len(samples)], path)
        with h5py.File(path, "r+") as file:
            file.attrs["event_id"] = np.bytes_(str(k))
    return paths


def _scans(path: Path) -> xr.Dataset:
    with xr.open_dataset(path) as file:
        scans = file[[*FIELDS.values(), "frame_labels"]].load()
    for axis in ("azimuth", "range"):
        scans[f"centre_{axis}"] = "time", np.full(scans.sizes["time"], scans[axis].mean())
    scans["ef_number"] = "time", np.full(scans.sizes["time"], scans.attrs["ef_number"])
    return scans.drop_vars(["azimuth", "range"]).transpose("time", "sweep", ...).drop_encoding()


def with_xarray(paths: list[Path], out: Path, batch: int = 1) -> None:
    for start in range(0, len(paths), batch):
        scans = xr.concat(map(_scans, paths[start : start + batch]), "time")
        if start:
            scans.to_zarr(out, append_dim="time", consolidated=False)
        else:
            encoding = {name: {"chunks": (4, 2, 120, 240)} for name in FIELDS.values()}
            encoding["time"] = {"units": "seconds since 1970-01-01"}
            scans.to_zarr(out, mode="w", encoding=encoding, consolidated=False)


def _against_xarray(count: int, workers: int | None, batch: int) -> Result:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = copies(folder, count)
        out = folder / "ours.zarr"
        ours = partial(data.import_to_store, paths, out, overwrite=True, workers=workers)
        times = race(ours, partial(with_xarray, paths, folder / "theirs.zarr", batch), 1)
    where = "in one process" if workers == 1 else "with the default workers"
    note = "against a loop over single files" if batch == 1 else f"against {batch} files at a time"
    return Result(f"Import {count:,} TorNet files, {where}", *times, 2, note)


def _peak(count: int) -> Result:
    """Run in a process of its own."""
    with tempfile.TemporaryDirectory() as name:
        paths = copies(Path(name), count)
        start = time.perf_counter()
        data.import_to_store(paths, Path(name, "ours.zarr"), workers=1)
        seconds = time.perf_counter() - start
    unit = 1e6 if sys.platform == "darwin" else 1e3
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit
    return Result(f"Import {count:,} TorNet files", seconds, note=f"peak memory {peak:.0f} MB")


def run() -> Iterator[Result]:
    # A child's peak starts from its parent's, so these go first.
    for count in (100, 1000):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            yield process.submit(_peak, count).result()
    yield _against_xarray(200, 1, 1)
    yield _against_xarray(1000, None, 1)
    yield _against_xarray(1000, None, 16)
