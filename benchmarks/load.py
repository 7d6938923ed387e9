"""A class of 30 on loopback, and 200 tabs opened and closed. It stops by itself, in about 4 minutes.

The clients speak Bokeh's protocol and draw nothing, so a step here is from key to the panels' data.
"""

import asyncio
import json
import random
import re
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import psutil
from tornado.httpclient import AsyncHTTPClient
from tornado.websocket import websocket_connect

from benchmarks.timing import Result
from hookecho import core, data
from hookecho.data.bundled import archive_forecasts
from tests.browser import serving

CLIENTS, OPTIMISERS, STEPS, TABS = 30, 5, 15, 200


class Client:
    """One tab."""

    async def open(self, url: str, query: str = "") -> "Client":
        page = (await AsyncHTTPClient().fetch(url + query, request_timeout=120)).body.decode()
        token = re.search(r'"token":\s*"([^"]+)"', page)[1]
        self.socket = await websocket_connect(
            f"ws{url[4:]}ws", subprotocols=["bokeh", token], max_message_size=10**8
        )
        await self.until("ACK")
        await self._send("PULL-DOC-REQ", {})
        document = await self.until('"roots"')
        self.keys = re.findall(
            r'"name":\s*"[\w.]*ReactiveESM",\s*"id":\s*"([^"]+)"',
            document[: document.index('"ArrowRight"')],
        )[-1]
        await self._event("document_ready", [])
        return self

    async def _send(self, kind: str, content: Any) -> None:
        for part in ({"msgid": str(random.random()), "msgtype": kind}, {}, content):
            await self.socket.write_message(json.dumps(part))

    async def _event(self, name: str, entries: list[Any]) -> None:
        event = {"type": "event", "name": name, "values": {"type": "map", "entries": entries}}
        await self._send(
            "PATCH-DOC",
            {"events": [{"kind": "MessageSent", "msg_type": "bokeh_event", "msg_data": event}]},
        )

    async def until(self, text: str) -> str:
        async with asyncio.timeout(30):
            while True:
                if (message := await self.socket.read_message()) is None:
                    raise ConnectionError("the server hung up")
                if (
                    isinstance(message, str)
                    and 'role=\\"alert\\"' in message
                    and '"roots"' not in message
                ):
                    raise RuntimeError(message)
                if isinstance(message, str) and text in message:
                    return message

    async def press(self, key: str) -> None:
        await self._event("data_event", [["model", {"id": self.keys}], ["data", key]])


async def _step(client: Client, ids: list[str]) -> list[float]:
    """A storm that isn't the next in this client's own list never arrives, and times out."""
    times = []
    await asyncio.sleep(2 * random.random())
    for name in ids:
        start = time.perf_counter()
        await client.press("ArrowRight")
        await client.until(f">{name}</b>")
        times.append(time.perf_counter() - start)
        await asyncio.sleep(max(0.0, 2 - times[-1]))
    return times


async def _optimise(client: Client, stop: asyncio.Event) -> None:
    while not stop.is_set():
        await client.until("done</p>")
        await client.press("ArrowRight")


async def _class(url: str, server: psutil.Process) -> list[Result]:
    archive, forecasts = data.default_archive(), archive_forecasts()
    lists = {
        name: archive["storm"].values[core.case_set(archive, forecasts, name)].tolist()
        for name in core.CASE_SETS
    }

    async def stepper(k: int) -> tuple[Client, list[str]]:
        name, first = list(lists)[k % 4], k // 4 * 10
        return await Client().open(url, f"?cases={name}&storm={lists[name][first]}"), lists[name][
            first + 1 :
        ][:STEPS]

    lone = await stepper(33)
    alone = np.percentile(await _step(*lone), 95)
    lone[0].socket.close()
    steppers = [await stepper(k) for k in range(CLIENTS)]
    queries = (f"?page=optimise&storm={lists['best-hits'][15 * k]}" for k in range(OPTIMISERS))
    optimisers, stop = [await Client().open(url, query) for query in queries], asyncio.Event()
    running = [asyncio.create_task(_optimise(client, stop)) for client in optimisers]
    times = np.concatenate(await asyncio.gather(*(_step(*each) for each in steppers)))
    memory = server.memory_info().rss
    stop.set()
    await asyncio.gather(*running)
    for client in [*optimisers, *(client for client, _ in steppers)]:
        client.socket.close()
    busy = float(np.percentile(times, 95))
    note = f"{busy / alone:.1f}x a lone user's (limit 3x); median {1000 * np.median(times):.0f} ms; {memory / 1e9:.2f} GB (limit 2)"
    return [Result("Step's 95th percentile, 30 stepping and 5 optimising", busy, note=note)]


async def _churn(url: str, server: psutil.Process) -> Result:
    async def visit(count: int) -> int:
        for _ in range(count):
            client = await Client().open(url)
            await client.until("MLCAPE")
            client.socket.close()
        await asyncio.sleep(12)  # until the server has let them go
        return int(server.memory_info().rss)

    before, start = await visit(5), time.perf_counter()
    after = await visit(TABS)
    note = f"memory {before / 1e6:.0f} MB before and {after / 1e6:.0f} MB after 200: {after / before - 1:+.0%} (limit 10%)"
    return Result("Open and close a tab", (time.perf_counter() - start - 12) / TABS, note=note)


def run() -> Iterator[Result]:
    with serving() as server:
        yield from asyncio.run(_class(server.url, psutil.Process(server.pid)))
    with serving() as server:
        yield asyncio.run(_churn(server.url, psutil.Process(server.pid)))
