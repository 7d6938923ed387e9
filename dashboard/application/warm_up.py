"""Work that a server does before anybody asks, so that pages open at once."""

import threading
import time
from contextlib import suppress

from hookecho import core
from hookecho.dashboard.pages import PAGES, PagesState
from hookecho.dashboard.plots.charts import ChartView
from hookecho.dashboard.plots.skewt import guide_lines
from hookecho.dashboard.runtime.scheduler import Job, Scheduler, Update
from hookecho.dashboard.runtime.tab import Tab
from hookecho.dashboard.scenes.scene import Axis, Chart
from hookecho.dashboard.state.library import Library
from hookecho.dashboard.state.stores import SIMULATED, TEACHING

_FIRST_TAB_SECONDS = 1.5
"""The time that the first tab has to itself for its panels, and again for its sounding."""


def _finish(library: Library, job: Job) -> None:
    """Run a job in the background and wait for it, but give it up if a class arrives."""
    scheduler = library.scheduler
    done = threading.Event()

    def listener(update: Update) -> None:
        if not update.status:
            done.set()

    if not scheduler.is_crowded:
        withdraw = scheduler.submit(job, listener, None)
        while not (done.wait(0.05) or scheduler.is_crowded):
            pass
        withdraw()


def warm_up(library: Library) -> None:
    """Load the slower libraries and, for the bundled data, work out each page's first result."""
    while not library.scheduler.tabs:
        time.sleep(0.05)
    time.sleep(_FIRST_TAB_SECONDS)
    guide_lines()
    time.sleep(_FIRST_TAB_SECONDS)
    ChartView().painter(Chart("", Axis(), Axis(), ()))
    if library.first != (SIMULATED, TEACHING):
        return
    tab = Tab(Scheduler(), lambda paint: None)
    tab.close()
    state = PagesState(library.workspace(*library.first), library, tab)
    for page in PAGES.values():
        if page.working and not library.scheduler.stopped:
            with suppress(core.HookechoError):
                _finish(library, page(state).job())
