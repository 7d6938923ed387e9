"""The paper's 158,781 storms against a tenth of them. The stores take 20 GB under .cache/scale."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import xarray as xr

from benchmarks import pages, plain
from benchmarks.timing import Result
from hookecho import data
from tests.browser import chromium, serving

FOLDER = Path(".cache/scale")
SIZES = (15_878, 158_781)


def command(*arguments: object) -> tuple[float, float]:
    """The seconds that a command takes, and its peak memory in GB."""
    start = time.perf_counter()
    words = [sys.executable, "-m", "hookecho.cli", *map(str, arguments)]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{words} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def _store(size: int) -> Path:
    FOLDER.mkdir(parents=True, exist_ok=True)
    if not (path := FOLDER / f"{size}.zarr").exists():
        command("simulate", "--out", path, "--count", size, "--seed", 11)
    return path


class _Scans(torch.utils.data.Dataset):
    def __init__(self, storms: xr.Dataset) -> None:
        self.storms, self.model = storms, data.teaching_model()

    def __len__(self) -> int:
        return self.storms.sizes["storm"]

    def __getitem__(self, row: int) -> Any:
        return [x[0] for x in plain.z_scores(self.model, self.storms.isel(storm=[row]))]


def _data_loader(path: Path, count: int = 1024) -> float:
    """Seconds a storm."""
    storms = xr.open_zarr(path, chunks=None, consolidated=False).isel(storm=slice(count))
    network, loader = (
        plain.Calibrated(data.teaching_model()),
        torch.utils.data.DataLoader(_Scans(storms), 64, num_workers=2),
    )
    with torch.no_grad():
        return timeit.timeit(lambda: [network(*batch) for batch in loader], number=1) / count


def run() -> Iterator[Result]:
    stores = [_store(size) for size in SIZES]
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        os.environ["HOOKECHO_CACHE_DIR"] = f"{folder}/cache"
        with chromium() as browser:
            with serving(stores[1]) as server:
                page, _ = pages.open_page(browser, server.url)
                step = pages.key_to_paint(page, ["ArrowRight"] * 10)[0]
                page.close()
            yield Result("Step while 158,781 storms are being scored", step)
        shutil.rmtree(f"{folder}/cache")
        jobs = {
            "predict": ("--out", f"{folder}/p.csv", "--overwrite"),
            "evaluate": (),
            "explain": ("--cases", "best-hits", "--out", f"{folder}/s.nc", "--overwrite"),
            "train": ("--out", f"{folder}/model", "--epochs", 1, "--overwrite"),
            "neurons": (),
        }
        for name, options in jobs.items():
            (small, _), (large, peak) = (command(name, store, *options) for store in stores)
            note = f"{large / small:.1f}x the time for a tenth (limit 11x); peak {peak:.1f} GB (limit 3)"
            baseline = _data_loader(stores[1]) * SIZES[1] if name == "predict" else None
            note += "; baseline scaled from 1,024" * bool(baseline)
            yield Result(f"`hookecho {name}`, 158,781 storms", large, baseline, 3, note)
