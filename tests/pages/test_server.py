"""A server's life: what it frees, what it waits for, and how it stops."""

import asyncio
import gc
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Future

import pytest
import requests
from bokeh.core.has_props import HasProps
from bokeh.core.json_encoder import serialize_json
from bokeh.core.property.descriptors import PropertyDescriptor
from bokeh.document import Document
from bokeh.models import LinearAxis
from bokeh.plotting import figure
from bokeh.themes import Theme
from playwright.sync_api import expect

from hookecho import dashboard
from hookecho.dashboard.application import server
from hookecho.dashboard.runtime import internals
from hookecho.dashboard.state.library import Library
from hookecho.dashboard.state.stores import Store
from hookecho.dashboard.state.view import State
from tests.browser import serving, until


@pytest.fixture
def library(model, hits):
    """The library of a server in this process, so that its memory can be looked into."""
    library = Library({"hits": Store(hits)}, {"model": model})
    port = server.free_port(0)
    library.url = f"http://localhost:{port}/"
    started = Future()
    hasty = {
        "unused_session_lifetime_milliseconds": 1000,
        "check_unused_sessions_milliseconds": 200,
    }

    def serve():
        asyncio.set_event_loop(asyncio.new_event_loop())
        started.set_result(server.listen(library, port, **hasty))
        started.result().io_loop.start()

    threading.Thread(target=serve, daemon=True).start()
    loop = started.result(30).io_loop
    yield library
    library.scheduler.stop()
    loop.add_callback(loop.stop)


def states(library):
    gc.collect()
    found = (each for each in gc.get_objects() if issubclass(type(each), State))
    return sum(each.library is library for each in found)


def test_closed_tabs_are_freed(visit, library, caplog):
    gc.freeze()  # Counting then passes over all that earlier tests left.
    for name in ("panel", "bokeh", None):
        caplog.set_level("WARNING", name)  # Captured records would hold on to the tabs.
    tabs = [visit(library.url) for _ in range(3)]
    tabs[0].open("Optimise")
    tabs[0].sees("Realism")
    assert states(library) == 3
    for tab in tabs:
        tab.page.close()
    until(lambda: not library.scheduler.tabs)
    for _ in range(50):
        time.sleep(
            0.3
        )  # Counting holds the interpreter, which the server needs to let the tabs go.
        if not states(library):
            break
    assert not states(library)


def test_a_slow_browser_is_waited_for_but_not_for_ever(library, monkeypatch):
    monkeypatch.setattr(internals, "LOADING_PATIENCE", 4)
    assert requests.get(library.url).ok  # No websocket follows.
    time.sleep(1.5)  # A closed tab would have gone by now.
    assert library.scheduler.tabs == 1
    until(lambda: not library.scheduler.tabs)


def test_a_full_server_says_so(visit, library, monkeypatch):
    monkeypatch.setattr(server, "MOST_TABS", 0)
    visit(library.url, ready="pre").sees("hookecho is full")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_server_stops_quietly_in_the_midst_of_heavy_work(visit, stop):
    with serving(stderr=subprocess.PIPE) as process:
        tab = visit(f"{process.url}?page=composites&compare=optimised&steps=2000", ready="nav")
        tab.sees(re.compile(r"Compositing: \d"))
        tab.press("c")  # The address is about to follow.
        process.send_signal(stop)
        assert (process.wait(15), process.stderr.read()) == (0, "")


def test_remembering_bokehs_defaults_changes_no_document_and_shares_no_list(monkeypatch):
    def document():
        page = Document(theme=Theme(json={"attrs": {"Axis": {"major_tick_out": 3}}}))
        page.add_root(figure())
        page.roots[0].line([0, 1], [1, 2])
        text = serialize_json(page.to_json(deferred=False))
        return page.roots[0], re.sub(r'"id":"[\w-]+"', "", text)

    _, plain = document()
    for owner, name in (
        (HasProps, "themed_values"),
        (PropertyDescriptor, "_get_default"),
        (PropertyDescriptor, "has_unstable_default"),
    ):
        monkeypatch.setattr(owner, name, getattr(owner, name))  # This undoes the change afterwards.
    internals.remember_defaults()
    (first, _), (second, text) = document(), document()
    assert text == plain
    assert (second.xaxis.major_tick_out, LinearAxis().major_tick_out) == (3, 6)
    first.css_classes.append("mine")
    assert (first.css_classes, second.css_classes) == (["mine"], [])


def test_a_notebook_shows_the_dashboard(visit, hits):
    app = dashboard.app(hits)
    try:
        assert f'<iframe src="{app.url}"' in app._repr_mimebundle_()["text/html"]
        expect(visit(app.url)["storm"]).to_have_text(hits.storm[0].item())
    finally:
        app.stop()


def test_the_first_picture_waits_for_no_library_that_it_does_not_need():
    code = (
        "import sys; from hookecho import data; from hookecho.dashboard.application import server\n"
        "from hookecho.dashboard.state.stores import simulated\n"
        "server.Library({'storms': simulated()}, {'model': data.teaching_model()}); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "panel" in loaded
    assert not {"metpy", "zarr", "holoviews", "pyart", "captum", "sklearn"} & set(loaded)
