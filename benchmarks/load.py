"""A class of 30 on loopback, and 200 tabs opened and closed. It stops by itself, in about 14 minutes.

The clients speak Bokeh's protocol and draw nothing, so a step here is from key to the panels' data.
"""

import asyncio
import json
import random
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import numpy as np
import psutil
from tornado.httpclient import AsyncHTTPClient
from tornado.websocket import websocket_connect

from benchmarks.timing import Result
from hookecho import core, data
from hookecho.data.bundled import archive_forecasts
from tests.browser import serving

CLIENTS, OPTIMISERS, ROUNDS, TABS = 30, 5, 3, 200
STEPS, LONE_STEPS = 12, 40
"""At 12 steps each, no two clients share a storm, so none gains from another's cached sounding."""
BEAT, WAVER = 2.0, 0.5
"""Seconds between a client's keys, and how late each may be. On an exact beat, the same few pairs
of clients would collide at every step, and the percentile would be theirs."""


class Client:
    """One tab."""

    async def open(self, url: str, query: str = "") -> "Client":
        page = (
            await AsyncHTTPClient(max_clients=CLIENTS).fetch(url + query, request_timeout=120)
        ).body.decode()
        token = re.search(r'"token":\s*"([^"]+)"', page)[1]
        self._inbox: asyncio.Queue[str | None] = asyncio.Queue()
        self.socket = await websocket_connect(
            f"ws{url[4:]}ws",
            subprotocols=["bokeh", token],
            max_message_size=10**8,
            connect_timeout=120,
            on_message_callback=lambda m: (
                None if isinstance(m, bytes) else self._inbox.put_nowait(m)
            ),
        )
        self.socket.protocol.set_nodelay(True)  # as a browser does; or every key waits 40 ms
        await self.until("ACK", 120)
        await self._send("PULL-DOC-REQ", {})
        self._document = await self.until('"roots"', 120)
        self._keys = self._component('"ArrowRight"')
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

    async def until(self, text: str, patience: float = 30) -> str:
        async with asyncio.timeout(patience):
            while True:
                if (message := await self._inbox.get()) is None:
                    raise ConnectionError("the server hung up")
                if 'role=\\"alert\\"' in message and '"roots"' not in message:
                    raise RuntimeError(message)
                if text in message:
                    return message

    def _component(self, marker: str) -> dict[str, str]:
        """The one that holds `marker`."""
        before = self._document[: self._document.index(marker)]
        return {"id": re.findall(r'"name":\s*"[\w.]*ReactiveESM",\s*"id":\s*"([^"]+)"', before)[-1]}

    async def press(self, key: str) -> None:
        await self._event("data_event", [["model", self._keys], ["data", key]])

    async def click(self, action: str) -> None:
        bar = self._component(f'data-pick=\\"{action}')
        await self._event("data_event", [["model", bar], ["data", action]])


async def _step(client: Client, ids: list[str]) -> list[tuple[float, float]]:
    """The wait for each storm's panels, and for its sounding column, which may miss the next key.

    A storm that isn't the next in this client's own list never arrives, and times out.
    """
    times, beat = [], time.perf_counter() + BEAT * random.random()
    for name in ids:
        await asyncio.sleep(max(0.0, beat + WAVER * random.random() - time.perf_counter()))
        start, rest, beat = time.perf_counter(), np.inf, beat + BEAT
        await client.press("ArrowRight")
        await client.until(f">{name}</b>")
        panels = time.perf_counter() - start
        with suppress(TimeoutError):
            await client.until("Along the track", max(0.0, beat - time.perf_counter()))
            rest = time.perf_counter() - start
        times.append((panels, rest))
    return times


async def _optimise(client: Client, finished: list[Client]) -> None:
    while True:
        await client.press("ArrowRight")
        await client.until("done</p>", 120)
        finished.append(client)


@cache
def _lists() -> dict[str, list[str]]:
    archive, forecasts = data.default_archive(), archive_forecasts()
    return {
        name: archive["storm"].values[core.case_set(archive, forecasts, name)].tolist()
        for name in core.CASE_SETS
    }


async def _stepper(url: str, k: int, steps: int) -> tuple[Client, list[str]]:
    name = list(_lists())[k % 4]
    first, *following = _lists()[name][k // 4 * steps :][: steps + 1]
    client = await Client().open(url, f"?cases={name}&storm={first}")
    await client.until("MLCAPE")
    return client, following


async def _alone(url: str) -> list[float]:
    return [panels for panels, _ in await _step(*await _stepper(url, 0, LONE_STEPS))]


async def _class(url: str, server: psutil.Process, lone: list[float]) -> Result:
    steppers = [await _stepper(url, k, STEPS) for k in range(CLIENTS)]
    queries = (f"?page=optimise&storm={_lists()['best-hits'][15 * k]}" for k in range(OPTIMISERS))
    optimisers = [await Client().open(url, query) for query in queries]
    finished: list[Client] = []
    running = [asyncio.create_task(_optimise(client, finished)) for client in optimisers]
    panels, rest = np.concatenate(await asyncio.gather(*(_step(*each) for each in steppers))).T
    memory = sum(each.memory_info().rss for each in (server, *server.children()))
    for task in running:
        task.result() if task.done() else task.cancel()
    busy, alone = (float(np.percentile(each, 95)) for each in (panels, lone))
    note = (
        f"{busy / alone:.1f}x a lone user's {1000 * alone:.0f} ms (limit 3x); "
        f"median {1000 * np.median(panels):.0f} ms against {1000 * np.median(lone):.0f}, "
        f"with the sounding {np.median(rest):.2f} s; "
        f"{len(finished)} optimisations finished; {memory / 1e9:.2f} GB (limit 2)"
    )
    return Result("Step's 95th percentile, 30 stepping and 5 optimising", busy, note=note)


async def _lecture(url: str) -> list[Result]:
    """A class joins all at once, and follows a presenter."""

    async def seen(client: Client, text: str) -> float:
        await client.until(text, 120)
        return time.perf_counter() - start

    async def join() -> tuple[Client, float]:
        return (client := await Client().open(url)), await seen(client, "MLCAPE")

    leader, (storm,) = await _stepper(url, 0, 1)
    start = time.perf_counter()
    students, waits = zip(*await asyncio.gather(*(join() for _ in range(CLIENTS))), strict=True)
    rows = [
        Result("30 join at once, to the last", max(waits), note=f"median {np.median(waits):.1f} s")
    ]
    await leader.click("present")
    for job, key, text, then in (
        ("A presenter steps", "ArrowRight", f">{storm}</b>", "Along the track"),
        ("A presenter first opens Optimise", "]", "Optimised", "done</p>"),
    ):
        await asyncio.sleep(5)
        start = time.perf_counter()
        await leader.press(key)
        own, *waits = await asyncio.gather(seen(leader, then), *(seen(s, text) for s in students))
        note = f"median {np.median(waits):.2f} s; the presenter's own page is whole in {own:.2f} s"
        rows.append(Result(f"{job}, to the last follower", max(waits), note=note))
    return rows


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
    note = f"{before / 1e6:.0f} MB before, {after / 1e6:.0f} after 200: {after / before - 1:+.0%} (limit 10%)"
    return Result("Open and close a tab", (time.perf_counter() - start - 12) / TABS, note=note)


@contextmanager
def _server() -> Iterator[Any]:
    with serving() as server:
        yield server
        server.terminate()
        server.wait(30)  # killed, it would leave its helper behind


def run() -> Iterator[Result]:
    for _ in range(ROUNDS):
        with _server() as server:
            lone = asyncio.run(_alone(server.url))
        with _server() as server:
            yield asyncio.run(_class(server.url, psutil.Process(server.pid), lone))
    with _server() as server:
        yield from asyncio.run(_lecture(server.url))
    with _server() as server:
        yield asyncio.run(_churn(server.url, psutil.Process(server.pid)))
