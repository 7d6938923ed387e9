"""Tabs without a browser or threads. Their jobs run here, in order, when the test says so.

tab = open_tab(library, page="skill", cutoff="0.5")
tab.press("ArrowRight")                  # Every action waits for the page to settle.
assert "misses" in text(tab.page.table)  # `tab.page.shown` has the result and the scene.
"""

import html
import io
import re
from collections import deque
from urllib.parse import parse_qsl

import torch
import xarray as xr

from hookecho.core import HookechoError
from hookecho.core.support.threads import use_cores
from hookecho.dashboard.application.shell import Shell
from hookecho.dashboard.runtime.scheduler import Scheduler, Update
from hookecho.dashboard.runtime.tab import Tab
from hookecho.dashboard.state.library import Library
from hookecho.dashboard.state.stores import Store


class InlineScheduler(Scheduler):
    """Keeps jobs and paints until `settle`. Time passes only when a test says so."""

    def __init__(self):
        super().__init__()
        self.paints = deque()
        self.now = 0.0
        self.jobs = []
        self.after_each_paint = lambda: None

    def submit(self, job, listener, owner):
        if job.key in self._results:
            listener(Update(value=self._results[job.key]))
            return lambda: None
        job.scheduler = self
        job.due = self.now + job.delay
        job.listeners[listener] = owner
        self.jobs.append(job)
        return job.listeners.clear

    def give_way(self, urgency):
        """A heavy job's results so far are drawn while it runs, as they are on a server."""
        self.settle(below=urgency)

    def settle(self, seconds=0.0, below=3):
        """Run all that is due within `seconds`, of urgencies under `below`."""
        end = self.now + seconds
        while True:
            while self.paints:
                self.paints.popleft()()
                self.after_each_paint()
            self.jobs = [job for job in self.jobs if job.listeners]
            due = [job for job in self.jobs if job.due <= end and job.urgency < below]
            if not due:
                self.now = max(end, self.now)
                return
            job = min(due, key=lambda job: (max(job.due, self.now), job.urgency))
            self.now = max(self.now, job.due)
            self.jobs.remove(job)
            self._running.append(job)
            # A job may limit its thread's cores, and here that thread also runs every later test.
            cores = torch.get_num_threads()
            try:
                self._run(job)
            finally:
                use_cores(cores)

    def _failure(self, error):
        """A fault in a page fails the test, where a server would log it."""
        if not isinstance(error, HookechoError):
            raise error
        return str(error)


def library_of(storms, *models, **options):
    """Return a library of one store, or of a dict of them, with an inline scheduler."""
    stores = storms if isinstance(storms, dict) else {"storms": storms}
    stores = {k: v if isinstance(v, Store) else Store(v) for k, v in stores.items()}
    named = {model.spec.name: model for model in models}
    return Library(stores, named, scheduler=InlineScheduler(), **options)


def text(live):
    """Return the words that a `Live` shows."""
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", live.html)).split())


def marked(live, name):
    """Return the words of the element that has this `data-test`."""
    return html.unescape(re.search(rf'data-test="{name}"[^>]*>([^<]*)', live.html)[1]).strip()


class InlineTab(Shell):
    """The whole app in one tab, with the things that a user can do to it."""

    def __init__(self, library, link, access="owner", screen=None):
        self.scheduler = library.scheduler
        tab = Tab(self.scheduler, self.scheduler.paints.append, access)
        tab.is_loaded = True
        self.files = []
        tab.param.watch(lambda event: event.new and self.files.append(event.new), "download")
        super().__init__(library, tab, link)
        self.window._handle_msg(f"screen {screen or tab.id}")

    def settle(self, seconds=0.4):
        self.scheduler.settle(seconds)
        return self

    def set(self, **values):
        self.state.param.update(values)
        return self.settle()

    def press(self, *keys):
        for key in keys:
            self.window._handle_msg(key)
        return self.settle()

    def click(self, live, pick):
        assert f'data-pick="{pick}"' in live.html, f"the page doesn't offer {pick}"
        live._handle_msg(pick)
        return self.settle()

    def drop(self, **files):
        self.opener.drop(files)
        return self.settle()

    @property
    def link(self):
        """What the address bar holds."""
        return dict(parse_qsl(self.window.query, keep_blank_values=True))

    def download(self, action):
        """Return the bytes that an action hands to the browser, or None if it hands over none."""
        self.files.clear()
        action()
        self.settle()
        return self.files[0][1] if self.files else None

    def export(self, kind):
        return self.download(lambda: self.exports.save(kind))

    def netcdf(self):
        return xr.load_dataset(io.BytesIO(self.export("nc")), engine="h5netcdf")


def open_tab(library, access="owner", screen=None, **link):
    """Open a tab on a link, and wait for it to settle."""
    return InlineTab(library, link, access, screen).settle()
