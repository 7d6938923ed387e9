"""Serving the app: to this computer alone, or to the network behind a password."""

import asyncio
import gc
import os
import secrets
import signal
import socket
import sys
import threading
import warnings
import webbrowser
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import panel as pn
import psutil
import torch
from bokeh.settings import settings as bokeh_settings
from tornado.websocket import WebSocketClosedError

from hookecho import core
from hookecho.core.support.errors import HookechoError
from hookecho.dashboard import garbage, priority, tabs
from hookecho.dashboard.door import Door
from hookecho.dashboard.library import Library
from hookecho.dashboard.plots.skewt import guide_lines
from hookecho.dashboard.shell import Shell

LOOPBACK = "127.0.0.1"
USUAL_PORT = 5006
MOST_TABS = 150


class Sharing(NamedTuple):
    password: str | None = None
    host: str | None = None
    origins: Sequence[str] = ()


def free_port(wanted: int | None, host: str = LOOPBACK) -> int:
    try:
        with socket.create_server((host, USUAL_PORT if wanted is None else wanted)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        if wanted is None:
            return free_port(0, host)
        raise HookechoError(
            f"can't listen on {host}, port {wanted} ({error.strerror}); choose another with --port"
        ) from error


def _own_names() -> list[str]:
    """What other computers may call this one."""
    cards = [address for card in psutil.net_if_addrs().values() for address in card]
    numbers = [
        a.address for a in cards if a.family == socket.AF_INET and not a.address.startswith("127.")
    ]
    return [*numbers, socket.gethostname().lower(), f"{socket.gethostname().lower()}.local"]


def _warm_up(library: Library) -> None:
    """Load MetPy and the compiled loops while the browser is starting."""
    guide_lines()
    library.workspace(*library.first).case(0, None, core.Method())
    gc.collect()


def _ignore_closed_tabs(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    if not isinstance(context.get("exception"), WebSocketClosedError):
        loop.default_exception_handler(context)


def _tab(library: Library) -> Any:
    if tabs.count() >= MOST_TABS:
        return pn.pane.Str(f"hookecho is full, with {MOST_TABS} tabs open. Try again in a minute.")
    return Shell(library).view


def listen(library: Library, port: int, sharing: Sharing | None = None, **options: Any) -> Any:
    """A Bokeh server that is ready for its loop to start."""
    origins = [f"{host}:{port}" for host in ("localhost", LOOPBACK)]
    # A closed tab is let go, and its work cancelled, within seconds.
    options = {
        "unused_session_lifetime_milliseconds": 5000,
        "check_unused_sessions_milliseconds": 2000,
    } | options
    if sharing:
        origins += [f"{host}:{port}" for host in _own_names()]
        origins += [
            name
            for given in sharing.origins
            for name in ([given] if ":" in given else [given, f"{given}:443", f"{given}:{port}"])
        ]
        options |= {
            "basic_auth": {"guest": sharing.password},
            "login_template": str(Path(__file__).parent / "templates/login.html"),
            "cookie_secret": secrets.token_urlsafe(32),
            "sign_sessions": True,
            "secret_key": secrets.token_bytes(32),
        }
    server = pn.serve(
        {"/": lambda: _tab(library)},
        address=(sharing.host or "0.0.0.0") if sharing else LOOPBACK,
        port=port,
        websocket_origin=origins,
        title="hookecho",
        show=False,
        start=False,
        verbose=False,
        **options,
    )
    server._tornado.applications["/"].application.add(Door())
    # A step is many small messages, which Nagle's algorithm would hold back for 40 ms.
    for listener in server._http._sockets.values():
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server.io_loop.asyncio_loop.set_exception_handler(_ignore_closed_tabs)
    server.start()
    return server


def run(
    library: Library,
    port: int | None = None,
    browser: bool = True,
    sharing: Sharing | None = None,
    view: str = "",
) -> None:
    """Serve until interrupted."""
    # Half the cores stay free for the event loop and the browser.
    torch.set_num_threads(max(1, (os.cpu_count() or 2) // 2))
    # A step lets go of the interpreter hundreds of times, and would wait 5 ms to get it back.
    sys.setswitchinterval(2e-4)
    warnings.filterwarnings("ignore", "reference already known")  # a dialog echoes its contents
    bokeh_settings.perform_document_validation.set_value(False)  # a tenth of a tab's opening
    threading.Thread(target=_warm_up, args=(library,), daemon=True).start()
    port = free_port(port, (sharing.host or "0.0.0.0") if sharing else LOOPBACK)
    made_up = secrets.token_urlsafe(9)
    server = listen(
        library, port, sharing and sharing._replace(password=sharing.password or made_up)
    )
    garbage.Collector(server.io_loop.asyncio_loop)
    signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGINT))  # a service manager's Ctrl+C
    address = f"http://localhost:{port}/{view}"
    print(f"hookecho is at {address} (Ctrl+C stops it)", flush=True)
    if sharing and not sharing.password:
        print(f"The password is {made_up}", flush=True)
    if sharing and not sharing.host:
        print(
            "Others can open",
            " or ".join(f"http://{name}:{port}/" for name in _own_names()[:-1]),
            flush=True,
        )
    if browser:
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    try:
        server.io_loop.start()
    finally:
        priority.stop()
