"""A stand-in for a browser, light enough for a class of them to share a machine with the server."""

import asyncio
import json
import random
import re
from typing import Any

from tornado.httpclient import AsyncHTTPClient
from tornado.websocket import websocket_connect


class Client:
    """One tab, which speaks Bokeh's protocol and draws nothing."""

    async def open(self, url: str, query: str = "") -> "Client":
        page = (
            await AsyncHTTPClient(max_clients=100).fetch(url + query, request_timeout=120)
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
        self.is_released = '"projector"' not in self._document
        if not self.is_released:  # The first release's tabs had no names.
            await self.press(f"screen {random.random()}")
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
