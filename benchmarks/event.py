"""A step on the Event page beside one on Storms, and memory, for an event of 100 volumes.

The volumes are made from simulated storms that move, with NEXRAD's finest rays and gates.
"""

import gc
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from benchmarks.timing import Result
from hookecho import data
from tests.browser import chromium, serving
from tests.pages.inline import library_of, open_tab
from tests.simulated_event import write_reports, write_volumes

VOLUMES = 100
_SPEED = 0.3  # of the storms' usual speed, so that they stay within the radar's reach
_FIRST = "KSIM_20110427T200000_2"
# Presses the right arrow, and gives the milliseconds until a named plot has next been drawn.
_STEP = """name => new Promise((done) => {
  const [plot] = Bokeh.index.query((view) => view.model.name == name)
  const start = performance.now()
  plot.canvas_view.primary.ctx.stroke = function (...given) {
    delete this.stroke
    setTimeout(() => done(performance.now() - start))
    this.stroke(...given)
  }
  document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowRight", bubbles: true}))
})"""


def _store(folder: Path) -> Path:
    volumes = write_volumes(folder / "volumes", VOLUMES, rays=720, gate=250.0, speed=_SPEED)
    reports = write_reports(folder / "reports.csv", 200, 30, _SPEED)
    data.import_to_store(volumes, folder / "event.zarr", reports=reports, workers=1)
    return folder / "event.zarr"


def _server_step(library: Any, **link: str) -> float:
    """The median seconds of processor time from a key until its picture is ready to send."""
    tab = open_tab(library, cases="all", sort="time", storm=_FIRST, **link)
    times = []
    for _ in range(VOLUMES - 1):
        start = time.process_time()
        tab.window._handle_msg("ArrowRight")
        tab.settle(0)
        times.append(time.process_time() - start)
    return statistics.median(times)


def on_the_server(store: Path) -> Iterator[Result]:
    library = library_of(data.open_storms(store), data.teaching_model())
    storms = _server_step(library, page="storms")
    note = "baseline: a step on Storms"
    yield Result("Event step, server", _server_step(library, page="event"), storms, 1, note)
    laid = _server_step(library, page="event", laid="total", extent="storm")
    yield Result("The same, following the storm with its attribution", laid, storms, note=note)
    tab = open_tab(library, page="event", storm=_FIRST)
    sizes = []
    start = time.process_time()
    for _ in range(3 * VOLUMES):
        tab.page.step(1, wraps=True)
        tab.settle()
        if tab.page.shown.result.number % 50 == 0:
            gc.collect()
            sizes.append(f"{psutil.Process().memory_info().rss / 1e6:.0f}")
    each = (time.process_time() - start) / (3 * VOLUMES)
    note = f"MB at every 50th of 300 steps: {', '.join(sizes)}"
    yield Result("Event step with the slower parts, server", each, note=note)


def in_the_browser(store: Path) -> Iterator[Result]:
    medians = {}
    with chromium() as browser, serving(store) as server:
        for name, plot in (("storms", "radar"), ("event", "event")):
            page = browser.new_page(viewport={"width": 1366, "height": 768})
            page.goto(f"{server.url}?page={name}&cases=all&sort=time&storm={_FIRST}")
            page.locator('[data-test="probability"]').wait_for(timeout=120_000)
            page.wait_for_timeout(5000)
            times = []
            for _ in range(20):
                times.append(page.evaluate(_STEP, plot) / 1000)
                page.wait_for_timeout(700)
            medians[name] = statistics.median(times)
            page.close()
    note = "baseline: a step on Storms"
    yield Result("Event step, key to paint", medians["event"], medians["storms"], 1, note)


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        store = _store(Path(folder))
        yield from on_the_server(store)
        yield from in_the_browser(store)
