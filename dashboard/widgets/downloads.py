"""Writing a file off the event loop, and handing it to the browser."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

from hookecho import core
from hookecho.dashboard.runtime.scheduler import Job, Urgency
from hookecho.dashboard.runtime.tab import Slot, Tab


class Downloads:
    """Each method takes the file's name, and `source`, which gives what the file is made from.

    `source` is called at once, so the file is of the view at the moment of the click. It raises
    `HookechoError` if there is nothing to save.
    """

    def __init__(self, tab: Tab) -> None:
        self._tab = tab
        self._slots: dict[str, Slot] = {}

    def offer(
        self,
        name: str,
        source: Callable[[], Any],
        make: Callable[[Any, Job], bytes],
        title: str = "",
    ) -> None:
        """Save the bytes that `make` gives. With a title, it is heavy work."""
        try:
            made_from = source()
        except core.HookechoError as error:
            self._tab.complain(str(error))
            return
        if name not in self._slots:
            self._slots[name] = Slot(self._tab, Urgency.HEAVY if title else Urgency.STEP)
        self._slots[name].run(partial(make, made_from), partial(self._tab.offer, name), title=title)

    def file(self, name: str, source: Callable[[], Any], write: Callable[[Any, Path], Any]) -> None:
        """Save what `write` puts in a file."""

        def make(made_from: Any, job: Job) -> bytes:
            with tempfile.TemporaryDirectory() as folder, job.scheduler.writing:
                path = Path(folder, name)
                write(made_from, path)
                return path.read_bytes()

        self.offer(name, source, make)

    def netcdf(
        self, name: str, source: Callable[[], Any], dataset: Callable[[Any], xr.Dataset]
    ) -> None:
        """Save a dataset."""
        self.file(name, source, lambda made_from, path: core.save_result(dataset(made_from), path))
