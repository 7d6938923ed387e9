"""Timing two ways of doing one job, and printing the comparison."""

import os
import statistics
import subprocess
import sys
import threading
import time
import timeit
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from typing import NamedTuple
from unittest import mock

import psutil

HEADING = "| Job | hookecho | Baseline | Ratio | Target | Peak | Note |\n" + "|---" * 7 + "|"


class Result(NamedTuple):
    """Times are in seconds. A result without a baseline is only reported."""

    job: str
    ours: float
    baseline: float | None = None
    target: float | None = None
    note: str = ""


def race(
    ours: Callable[[], object], baseline: Callable[[], object], rounds: int, turn: int = 1
) -> list[float]:
    """The median time of each, taking turns of `turn` calls so that both meet the same machine."""
    times: list[list[float]] = [[], []]
    for _ in range(rounds):
        for record, job in zip(times, (ours, baseline), strict=True):
            record += timeit.repeat(job, repeat=turn, number=1)
    return [statistics.median(record) for record in times]


def command(*arguments: object) -> tuple[float, float]:
    """The seconds that a command takes, and its peak memory in GB."""
    words = [sys.executable, "-m", "hookecho.cli", *map(str, arguments)]
    start, peak = time.perf_counter(), 0
    with psutil.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        while process.poll() is None:
            with suppress(
                psutil.Error
            ):  # a child's own record of its peak starts from its parent's
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        if process.returncode:
            raise RuntimeError(f"{words} failed: {process.stderr.read()[-500:]}")
    return time.perf_counter() - start, peak / 1e9


def cache_in(folder: str) -> AbstractContextManager[object]:
    """Keep forecasts there, so that those of an earlier run aren't found."""
    return mock.patch.dict(os.environ, HOOKECHO_CACHE_DIR=folder)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def _watch(sizes: list[int]) -> None:
    """Note the size of the largest process of this run, twice a second."""
    me = psutil.Process()
    while True:
        with suppress(psutil.Error):
            sizes.append(max(each.memory_info().rss for each in (me, *me.children(recursive=True))))
        time.sleep(0.5)


def report(results: Iterable[Result]) -> None:
    """Print the rows of a Markdown table, as they come."""
    sizes = [0]
    threading.Thread(target=_watch, args=(sizes,), daemon=True).start()
    for job, ours, baseline, target, note in results:
        peak = f"{max(sizes) / 1e9:.1f} GB"
        del sizes[:-1]
        ratio = f"{baseline / ours:.1f}x" if baseline else ""
        verdict = "" if not (target and baseline) else f"{target:g}x"
        verdict += " **missed**" if target and baseline and baseline / ours < target else ""
        cells = (job, duration(ours), duration(baseline), ratio, verdict, peak, note)
        print(f"| {' | '.join(cells)} |", flush=True)
