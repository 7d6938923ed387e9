"""A class of 30 on loopback, beside the first release. It takes about five minutes.

The clients draw nothing, so a step here is from the key to the panels' data.
"""

import asyncio
import random
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import xarray as xr

from benchmarks.client import Client
from benchmarks.released import COMMIT, released, server
from benchmarks.timing import Result
from hookecho import core, data
from hookecho.data.bundled import FORECASTS_FILE

CLIENTS = 30
OPTIMISERS = 5
STEPS = 12
"""At 12 steps each, no two clients share a storm, so none gains from another's cached sounding."""
BEAT = 2.0
WAVER = 0.5
"""Seconds between a client's keys, and how late each may be. On an exact beat, the same few pairs
of clients would collide at every step, and the percentile would be theirs."""
WARM_UP = 20.0
"""The seconds for which a lecturer has the server before the class arrives."""


def _lists(forecasts_file: Path) -> dict[str, list[str]]:
    """Return the storms of each case set, which depend on a release's teaching model."""
    archive = data.default_archive()
    forecasts = xr.load_dataarray(forecasts_file).values
    rows = {name: core.case_set(archive, forecasts, name) for name in core.CASE_SETS}
    return {name: archive["storm"].values[each].tolist() for name, each in rows.items()}


async def _step(client: Client, storm: str, patience: float) -> tuple[float, float]:
    """Return the waits for the next storm's panels, and for its sounding, which may be too late."""
    start = time.perf_counter()
    await client.press("ArrowRight")
    await client.until(f">{storm}</b>", 120)
    panels = time.perf_counter() - start
    with suppress(TimeoutError):
        await client.until("Along the track", max(0.0, patience - panels))
        return panels, time.perf_counter() - start
    return panels, np.inf


async def _steps(client: Client, storms: list[str], beat: float, times: list[Any]) -> None:
    due = time.perf_counter() + beat * random.random()
    for storm in storms:
        await asyncio.sleep(max(0.0, due + WAVER * random.random() - time.perf_counter()))
        due = max(due + beat, time.perf_counter())
        times.append(await _step(client, storm, beat))


async def _optimise(client: Client, finished: list[float]) -> None:
    while True:
        await client.press("ArrowRight")
        await client.until("done</p>", 120)
        finished.append(time.perf_counter())


async def _seen(client: Client, text: str, start: float) -> float:
    await client.until(text, 120)
    return time.perf_counter() - start


async def _join(process: Any, cases: str, first: int, count: int) -> tuple[Client, list[str]]:
    """Open a tab on a list, and return it with the storms that it will step to."""
    storm, *following = process.lists[cases][first:][: count + 1]
    client = await Client().open(process.url, f"?cases={cases}&storm={storm}")
    await client.until("MLCAPE", 120)
    return client, following


def _slowest(times: list[Any]) -> float:
    return float(np.percentile([panels for panels, _ in times], 95))


async def _lecture(process: Any) -> dict[str, float]:
    """Step alone, go on stepping while a class joins, and then present to it."""
    stepper, storms = await _join(process, "best-nulls", 0, 99)
    leader, (storm,) = await _join(process, "best-hits", 0, 1)
    await asyncio.sleep(WARM_UP)
    alone: list[Any] = []
    await _steps(stepper, storms[:30], 0.5, alone)

    meanwhile: list[Any] = []
    stepping = asyncio.create_task(_steps(stepper, storms[30:], 1.0, meanwhile))
    start = time.perf_counter()
    students = await asyncio.gather(*(_join(process, "best-hits", 0, 0) for _ in range(CLIENTS)))
    found = {"join": time.perf_counter() - start, "alone": _slowest(alone)}
    found["while joining"] = _slowest(meanwhile)
    stepping.cancel()

    await leader.click("present")
    for name, key, text in (("step", "ArrowRight", f">{storm}</b>"), ("page", "]", "Optimised")):
        await asyncio.sleep(5)
        start = time.perf_counter()
        await leader.press(key)
        waits = await asyncio.gather(*(_seen(client, text, start) for client, _ in students))
        found[f"follow {name}"] = max(waits)
    return found


async def _workshop(process: Any) -> dict[str, float]:
    """Let everyone step through storms of their own, while a few optimise without a pause."""
    url = process.url
    sets = list(process.lists)
    students = [await _join(process, sets[k % 4], k // 4 * STEPS, STEPS) for k in range(CLIENTS)]
    plain = "" if students[0][0].is_released else "&like=none"
    storms = process.lists["best-hits"][::15][:OPTIMISERS]
    optimisers = [await Client().open(url, f"?page=optimise&storm={k}{plain}") for k in storms]
    for client in optimisers:
        await client.until("done</p>", 120)
    finished: list[float] = []
    start = time.perf_counter()
    running = [asyncio.create_task(_optimise(client, finished)) for client in optimisers]
    times: list[Any] = []
    await asyncio.gather(*(_steps(*student, BEAT, times) for student in students))
    tree = psutil.Process(process.pid)
    memory = sum(each.memory_info().rss for each in (tree, *tree.children())) / 1e9
    for task in running:
        task.result() if task.done() else task.cancel()
    sounding = float(np.median([rest for _, rest in times]))
    pace = (time.perf_counter() - start) / max(len(finished), 1)
    return {"busy": _slowest(times), "sounding": sounding, "pace": pace, "memory": memory}


def measure(forecasts_file: Path = FORECASTS_FILE, **options: Any) -> dict[str, float]:
    """Return the seconds and gigabytes of a lecture and of a workshop, each on a fresh server."""
    found = {}
    for part in (_lecture, _workshop):
        with server(**options) as process:
            process.lists = _lists(forecasts_file)
            found |= asyncio.run(part(process))
    return found


def run() -> Iterator[Result]:
    """Yield each figure beside the first release's."""
    with released() as options:
        before = measure(options["cwd"] / "hookecho/data/bundled" / FORECASTS_FILE.name, **options)
    now = measure()
    for job, key, target in (
        ("A lone user's step, 95th percentile", "alone", None),
        ("30 join at once, to the last", "join", 3),
        ("A step while they join, 95th percentile", "while joining", None),
        ("A step with 30 stepping and 5 optimising, 95th percentile", "busy", None),
        ("The sounding after such a step, median", "sounding", None),
        ("Between one finished optimisation and the next, meanwhile", "pace", None),
        ("A presenter steps, to the last follower", "follow step", None),
        ("A presenter first opens Optimise, to the last follower", "follow page", 4),
    ):
        note = f"baseline: {COMMIT}"
        if key in ("while joining", "busy"):
            ratios = [each[key] / each["alone"] for each in (now, before)]
            note += f"; {ratios[0]:.1f}x a lone user's, and {ratios[1]:.1f}x there"
        if key == "busy":
            note += f"; {now['memory']:.2f} GB, and {before['memory']:.2f} there"
        yield Result(job, now[key], before[key], target, note)
