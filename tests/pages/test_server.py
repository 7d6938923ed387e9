import asyncio
import gc
import signal
import subprocess
import threading
import time
import weakref
from unittest.mock import Mock

import psutil
import pytest
import requests
import xarray as xr

from hookecho import core
from hookecho.dashboard import door, garbage, indices, server, tabs
from hookecho.dashboard.library import Library, Store
from hookecho.dashboard.stage import Scene, Stage
from hookecho.dashboard.state import State
from tests.browser import serving, until


@pytest.fixture
def in_process(model, hits):
    """A server in this process, so that its memory can be looked into."""
    port, started = server.free_port(0), []
    hasty = {
        "unused_session_lifetime_milliseconds": 1500,
        "check_unused_sessions_milliseconds": 200,
    }

    def serve():
        asyncio.set_event_loop(asyncio.new_event_loop())
        started.append(
            server.listen(Library({"hits": Store(hits)}, {"model": model}), port, **hasty)
        )
        started[0].io_loop.start()

    threading.Thread(target=serve, daemon=True).start()
    while not started:
        time.sleep(0.05)
    yield f"http://localhost:{port}/"
    started[0].io_loop.add_callback(started[0].io_loop.stop)


def states():
    gc.collect()
    return sum(type(item) is State for item in gc.get_objects())


def test_closed_tabs_are_freed(visit, in_process, caplog):
    for name in ("panel", "bokeh"):
        caplog.set_level("WARNING", name)  # captured records would hold on to the tabs
    caplog.set_level("WARNING")
    before = states()
    tabs = [visit(in_process) for _ in range(3)]
    tabs[0].open("Optimise")
    tabs[0].sees("Realism")
    assert states() == before + 3
    for tab in tabs:
        tab.page.close()
    deadline = time.monotonic() + 15
    while states() > before and time.monotonic() < deadline:
        time.sleep(0.5)
    assert states() == before


def test_a_slow_browser_is_waited_for_but_not_for_ever(in_process, monkeypatch):
    monkeypatch.setattr(door, "_PATIENCE", 4)
    before = tabs.closed()
    assert requests.get(in_process).ok  # and no websocket follows
    time.sleep(2)  # a closed tab would have gone by now
    assert tabs.closed() == before
    until(lambda: tabs.closed() > before)


def test_a_full_server_says_so(visit, in_process, monkeypatch):
    monkeypatch.setattr(server, "MOST_TABS", 0)
    visit(in_process, ready="pre").sees("hookecho is full")


def test_followers_hear_of_the_newest_scene_once_and_the_loop_runs_between_them():
    stage, heard = Stage(), []

    async def lecture():
        for tab in "abc":
            stage.join(tab, lambda tab=tab: heard.append(tab + stage.scene.view["storm"]))
        stage.show(Scene("a", {"storm": "1"}))
        await asyncio.sleep(0)
        stage.show(Scene("a", {"storm": "2"}))
        stage.leave("c")
        await stage._telling

    in_a_thread = threading.Thread(target=asyncio.run, args=(lecture(),))  # Playwright has this one
    in_a_thread.start()
    in_a_thread.join()
    assert heard == ["a1", "b2", "a2"]


def test_a_crowds_indices_come_from_another_process_unchanged(hits, monkeypatch):
    profile = core.storm_profile(hits.isel(storm=3))
    monkeypatch.setattr(tabs, "count", lambda: 30)
    monkeypatch.setattr(indices, "_PATIENCE", 60)
    found = indices.sounding_indices.__wrapped__(profile)
    assert any("loky" in " ".join(child.cmdline()) for child in psutil.Process().children())
    xr.testing.assert_identical(found, core.sounding_indices(profile))


def test_garbage_that_was_frozen_alive_is_collected_once_its_tab_has_closed(monkeypatch):
    class Cycle:
        pass

    monkeypatch.setattr(tabs, "_opened", 1)
    monkeypatch.setattr(tabs, "_closed", 0)
    thresholds = gc.get_threshold()
    collector = garbage.Collector(loop := Mock())
    try:
        cycle = Cycle()
        cycle.itself, alive = cycle, weakref.ref(cycle)
        gc.collect()
        del cycle
        gc.collect()
        assert alive()
        tabs._leave(None)
        loop.call_later.call_args.args[1]()  # a second later
        assert not alive()
    finally:
        gc.callbacks.remove(collector._freeze_survivors)
        gc.unfreeze()
        gc.set_threshold(*thresholds)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_server_stops_quietly_in_the_midst_of_heavy_work(visit, stop):
    with serving(stderr=subprocess.PIPE) as process:
        tab = visit(f"{process.url}?page=composites&compare=optimised&steps=2000", ready="nav")
        tab.sees("Original: 100 storms")
        tab.page.keyboard.press("c")  # the address is about to follow
        process.send_signal(stop)
        assert (process.wait(15), process.stderr.read()) == (0, "")
