"""The paper's 158,781 storms against a tenth of them. It needs 55 GB under .cache/scale, and keeps 24.

`python -m benchmarks.scale` runs only the row on long chunks, which needs 3 GB.
"""

import tempfile
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
import xarray as xr

from benchmarks import pages, plain
from benchmarks.timing import Result, cache_in, command, report
from hookecho import data
from tests.browser import choose, chromium, serving

FOLDER = Path(".cache/scale")
SIZES = (15_878, 158_781)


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


def _page_times(store: Path) -> dict[str, float]:
    """With every storm listed. No order or filter is asked for twice."""
    with chromium() as browser, serving(store) as server:
        page, _ = pages.open_page(browser, f"{server.url}?cases=all")

        def each(label: str, *options: str) -> float:
            return pages.to_paint(page, [partial(choose, page, label, one) for one in options])[0]

        times = {"Step": pages.key_to_paint(page, ["ArrowRight"] * 9)[0]}
        times["Sort"] = each("Order", "time", "highest", "id", "rank", "lowest")
        times["Filter"] = each("Outcome", "tornado", "no tornado", "tornado", "any")
        words = [partial(page.get_by_label("Search").fill, word) for word in ("77", "88", "99")]
        return times | {"Search": pages.to_paint(page, words)[0]}


def _commands(stores: list[Path], folder: Path) -> Iterator[Result]:
    jobs = {
        "predict": ("--out", folder / "p.csv", "--overwrite"),
        "evaluate": (),
        "explain": ("--out", folder / "maps.nc"),
        "train": ("--out", folder / "model", "--epochs", 1, "--overwrite"),
        "neurons": (),
    }
    for name, options in jobs.items():
        found = []
        for store in stores:
            found.append(command(name, store, *options))
            (folder / "maps.nc").unlink(missing_ok=True)
        (small, _), (large, peak) = found
        note = (
            f"{large / small:.1f}x the time for a tenth (limit 11x); peak {peak:.1f} GB (limit 3)"
        )
        baseline = _data_loader(stores[1]) * SIZES[1] if name == "predict" else None
        note += "; baseline scaled from 1,024" * bool(baseline)
        yield Result(f"`hookecho {name}`, 158,781 storms", large, baseline, 3, note)


def long_chunks(count: int = 10_000) -> Result:
    """Scoring a store that plain `to_zarr` wrote in chunks of 2,500 storms, against our layout."""
    ours = _store(count)
    theirs = FOLDER / f"{count}-long-chunks.zarr"
    if not theirs.exists():
        storms = data.open_storms(ours).drop_encoding().chunk(storm=2500)
        storms.to_zarr(theirs, consolidated=False, compute=False).compute(scheduler="synchronous")
    with tempfile.TemporaryDirectory() as folder, cache_in(folder):
        options = ("--out", Path(folder, "p.csv"), "--overwrite")
        usual, _ = command("predict", ours, *options)
        seconds, peak = command("predict", theirs, *options)
    note = f"against our layout; peak {peak:.1f} GB (limit 3)"
    job = f"`hookecho predict`, {count:,} storms in chunks of 2,500"
    return Result(job, seconds, usual, 1 / 1.5, note)


def run() -> Iterator[Result]:
    yield long_chunks()
    stores = [_store(size) for size in SIZES]
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder, cache_in(f"{folder}/unfinished"):
        with chromium() as browser, serving(stores[1]) as server:
            page, _ = pages.open_page(browser, server.url)
            step = pages.key_to_paint(page, ["ArrowRight"] * 10)[0]
        yield Result("Step while 158,781 storms are being scored", step)
        with cache_in(f"{folder}/cache"):
            yield from _commands(stores, Path(folder))
            small, large = map(_page_times, stores)
    for name, seconds in large.items():
        note = f"{seconds / small[name]:.2f}x the time for a tenth (limit 1.5x)"
        yield Result(f"{name}, with 158,781 storms listed", seconds, note=note)


if __name__ == "__main__":
    report([long_chunks()])
