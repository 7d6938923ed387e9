"""Serving the app to this computer alone."""

import asyncio
import gc
import os
import socket
import threading
import webbrowser
from typing import Any

import panel as pn
import torch
from tornado.websocket import WebSocketClosedError

from hookecho.core.errors import HookechoError
from hookecho.dashboard.plots.skewt import guide_lines
from hookecho.dashboard.shell import build
from hookecho.dashboard.workspace import Workspace

LOOPBACK = "127.0.0.1"
USUAL_PORT = 5006


def free_port(wanted: int | None) -> int:
    try:
        with socket.create_server((LOOPBACK, USUAL_PORT if wanted is None else wanted)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        if wanted is None:
            return free_port(0)
        raise HookechoError(f"can't listen on port {wanted}; choose another with --port") from error


def _warm_up(workspace: Workspace) -> None:
    """Load MetPy and the compiled loops while the browser is starting."""
    guide_lines()
    workspace.case(0, None, "logit")
    gc.freeze()  # or each full collection would walk every module, and stall a step for 250 ms


def _ignore_closed_tabs(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    if not isinstance(context.get("exception"), WebSocketClosedError):
        loop.default_exception_handler(context)


def listen(workspace: Workspace, port: int, **options: Any) -> Any:
    """A Bokeh server that is ready for its loop to start."""
    server = pn.serve(
        {"/": lambda: build(workspace)},
        address=LOOPBACK,
        port=port,
        websocket_origin=[f"{host}:{port}" for host in ("localhost", LOOPBACK)],
        title="hookecho",
        show=False,
        start=False,
        verbose=False,
        **options,
    )
    # A step is many small messages, which Nagle's algorithm would hold back for 40 ms.
    for listener in server._http._sockets.values():
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server.io_loop.asyncio_loop.set_exception_handler(_ignore_closed_tabs)
    server.start()
    return server


def run(workspace: Workspace, port: int | None = None, browser: bool = True) -> None:
    """Serve until interrupted."""
    # Half the cores stay free for the event loop and the browser.
    torch.set_num_threads(max(1, (os.cpu_count() or 2) // 2))
    threading.Thread(target=_warm_up, args=(workspace,), daemon=True).start()
    port = free_port(port)
    server = listen(workspace, port)
    address = f"http://localhost:{port}/"
    print(f"hookecho is at {address} (Ctrl+C stops it)", flush=True)
    if browser:
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    server.io_loop.start()
