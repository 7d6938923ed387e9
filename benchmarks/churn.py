"""The server's memory after 200 tabs have opened and closed."""

import asyncio
import time
from collections.abc import Iterator

import psutil

from benchmarks.client import Client
from benchmarks.load import WARM_UP
from benchmarks.released import server
from benchmarks.timing import Result

TABS = 200
_LET_GO = 12.0


async def _visit(url: str, count: int) -> None:
    for _ in range(count):
        client = await Client().open(url)
        await client.until("MLCAPE")
        client.socket.close()
    await asyncio.sleep(_LET_GO)


def run() -> Iterator[Result]:
    """Yield the time for a tab, with the memory before and after."""
    with server() as process:
        memory = psutil.Process(process.pid).memory_info
        asyncio.run(_visit(process.url, 5))
        time.sleep(WARM_UP - _LET_GO)
        before = memory().rss
        start = time.perf_counter()
        asyncio.run(_visit(process.url, TABS))
        each = (time.perf_counter() - start - _LET_GO) / TABS
        note = f"{before / 1e6:.0f} MB before, and {memory().rss / 1e6:.0f} after {TABS}"
        yield Result("Open and close a tab", each, note=note)
