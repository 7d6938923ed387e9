"""Serving the app: to this computer alone, or to the network behind a password."""

import asyncio
import secrets
import signal
import socket
import threading
import webbrowser
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import panel as pn
import psutil
from bokeh.models import CustomJS
from bokeh.themes import Theme

from hookecho.core.support.errors import HookechoError
from hookecho.dashboard.application import theme
from hookecho.dashboard.application.shell import Shell
from hookecho.dashboard.application.warm_up import warm_up
from hookecho.dashboard.runtime import internals
from hookecho.dashboard.runtime.connection import open_tab
from hookecho.dashboard.runtime.tab import Access
from hookecho.dashboard.state.library import Library

LOOPBACK = "127.0.0.1"
USUAL_PORT = 5006
MOST_TABS = 150
_RECONNECT = Path(__file__).with_name("reconnect.js").read_text("utf-8")


class Sharing(NamedTuple):
    """How to listen on the network: two passwords, the address, and the server's other names."""

    password: str
    leader_password: str
    host: str | None = None
    origins: Sequence[str] = ()


def free_port(wanted: int | None, host: str = LOOPBACK) -> int:
    """Return the port asked for, or by default the usual one or any that is free."""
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
    """Return what other computers may call this one."""
    cards = [address for card in psutil.net_if_addrs().values() for address in card]
    numbers = [
        a.address for a in cards if a.family == socket.AF_INET and not a.address.startswith("127.")
    ]
    return [*numbers, socket.gethostname().lower(), f"{socket.gethostname().lower()}.local"]


def _build_tab(library: Library, loop: asyncio.AbstractEventLoop, is_shared: bool) -> Any:
    if library.scheduler.tabs >= MOST_TABS:
        return pn.pane.Str(f"hookecho is full, with {MOST_TABS} tabs open. Try again in a minute.")
    document = pn.state.curdoc
    document.theme = Theme(json={"attrs": theme.PLOTS})
    document.js_on_event("connection_lost", CustomJS(code=_RECONNECT))
    link = {
        key: values[0].decode(errors="replace") for key, values in pn.state.session_args.items()
    }
    access: Access = "owner"
    if is_shared:
        access = "leader" if pn.state.user == "leader" else "guest"
    return Shell(library, open_tab(library.scheduler, loop, access), link).view


def listen(library: Library, port: int, sharing: Sharing | None = None, **options: Any) -> Any:
    """Return a Bokeh server that is ready for its loop to start."""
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
            "basic_auth": {"guest": sharing.password, "leader": sharing.leader_password},
            "login_template": str(Path(__file__).parents[1] / "templates/login.html"),
            "cookie_secret": secrets.token_urlsafe(32),
            "sign_sessions": True,
            "secret_key": secrets.token_bytes(32),
        }
    server: Any = pn.serve(
        {"/": lambda: _build_tab(library, server.io_loop.asyncio_loop, bool(sharing))},
        address=(sharing.host or "0.0.0.0") if sharing else LOOPBACK,
        port=port,
        websocket_origin=origins,
        title="hookecho",
        show=False,
        start=False,
        verbose=False,
        **options,
    )
    internals.tune_server(server, library.scheduler)
    server.start()
    return server


def run(
    library: Library,
    port: int | None = None,
    browser: bool = True,
    sharing: Sharing | None = None,
    view: str = "",
    announcements: Sequence[str] = (),
) -> None:
    """Serve until interrupted. The `announcements` are printed after the address."""
    threading.Thread(target=warm_up, args=(library,), daemon=True).start()
    port = free_port(port, (sharing.host or "0.0.0.0") if sharing else LOOPBACK)
    server = listen(library, port, sharing)
    loop = server.io_loop.asyncio_loop
    internals.tune_process(loop, library.scheduler)
    for stop in (signal.SIGINT, signal.SIGTERM):  # A service manager sends the second.
        signal.signal(stop, lambda *_: loop.call_soon_threadsafe(loop.stop))
    address = f"http://localhost:{port}/{view}"
    print(f"hookecho is at {address} (Ctrl+C stops it)", flush=True)
    for line in announcements:
        print(line, flush=True)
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
        library.scheduler.stop()
