"""The command that fetches, imports and opens a real event."""

from __future__ import annotations

import threading
import time
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from hookecho import core, data
from hookecho.cli.console import progress_bar, say
from hookecho.cli.importer import summary
from hookecho.cli.options import Flag, Paths, Workers, between
from hookecho.cli.serve import Names

if TYPE_CHECKING:
    from collections.abc import Callable

    import pandas as pd

    from hookecho.dashboard.state.library import Library
    from hookecho.data.events.importer import EventImport, SoFar

_CHANGEOVER_SECONDS = 10


def _import(
    job: EventImport, workers: int | None, arrived: Callable[[SoFar], None] | None = None
) -> int:
    with progress_bar("Fetching and importing") as progress:
        outcome = job.run(arrived, workers, progress)
    for failure in outcome.failures:
        say(f"hookecho: {failure}")
    say("\n".join([summary(outcome, job.out), *outcome.notes]))
    return 1 if outcome.failures else 0


def _growing_library(
    job: EventImport,
    workers: int | None,
    models: dict[str, core.Model],
    reports: pd.DataFrame | None,
) -> Library:
    """Start the import in a thread. Return, once there is a storm, a library that it adds to."""
    from hookecho.dashboard.state.library import Library
    from hookecho.dashboard.state.stores import Store

    first: Future[Library] = Future()
    name = job.out.name

    def arrived(so_far: SoFar) -> None:
        remark = f"Volumes still to come: {so_far.to_come:,}" if so_far.to_come else ""
        store = Store(so_far.storms, reports=reports, kept=so_far.kept, remark=remark)
        if first.done():
            first.result().replace_store(name, store)
            # Tabs read the folder of work, which is about to go, until they have changed over.
            time.sleep(0 if so_far.to_come else _CHANGEOVER_SECONDS)
        else:
            first.set_result(Library({name: store}, models))

    def work() -> None:
        try:
            _import(job, workers, arrived)
        except Exception as error:
            if not first.done():
                first.set_exception(error)
                return
            library = first.result()
            remark = "The import stopped; the terminal says why"
            library.replace_store(name, library.stores[name]._replace(remark=remark))
            if not isinstance(error, core.HookechoError | OSError):
                raise
            say(f"hookecho: {error}")

    threading.Thread(target=work, name="hookecho-event", daemon=True).start()
    return first.result()


def event(
    site: str,
    start: str,
    end: str,
    /,
    *,
    model: Names = ("teaching",),
    sounding: Paths = (),
    sounding_time: str | None = None,
    reports: Paths = (),
    motion: str | None = None,
    folder: Path | None = None,
    url: str | None = None,
    out: Path | None = None,
    overwrite: Flag = False,
    workers: Workers | None = None,
    serve: bool = True,
    port: Annotated[int | None, between(0, 65535)] = None,
    browser: bool = True,
) -> int:
    """Fetch a radar's volumes and the tornado reports, import them, and replay the event.

    The page opens on the first storms, and fills in as volumes arrive. If it is interrupted, repeat
    the command to resume.

    Parameters
    ----------
    site
        The radar, such as KTLX.
    start
        The earliest volume, such as 1999-05-03T22:00 (UTC).
    end
        The latest volume.
    model
        A model's folder or .toml spec, or ai2es. Repeat the option to compare models.
    sounding
        A sounding file, or pressure-level model output in NetCDF or GRIB (a folder, or repeated).
    sounding_time
        Which sounding of a file that has several, such as 2018-12-19T06:00 (UTC).
    reports
        An SPC or Storm Events table of tornadoes. The default is SPC's, for 1950 to 2022.
    motion
        DEG/KNOTS, such as 240/25 for storms from the west-south-west, for those seen only once.
    folder
        Take the volumes from this folder, in any radar format, and download nothing.
    url
        A mirror of the Level II archive.
    out
        The store to write: NAME.zarr or NAME.nc. The default is under the samples folder.
    overwrite
        Replace that store, if it holds anything but this event.
    workers
        Processes that read the volumes.
    serve
        Open the dashboard. Without it, the store is written and its path is printed.
    port
        The default is 5006, or any free port if that is taken.
    browser
        Open a browser tab.
    """
    from hookecho.core.dataset.polar import is_polar
    from hookecho.dashboard.state.library import named
    from hookecho.data.download.archives import LEVEL2_URL
    from hookecho.data.events.importer import EventImport
    from hookecho.data.events.tornadoes import event_reports
    from hookecho.data.events.volumes import Period, in_archive, in_folder
    from hookecho.data.radar.listing import listed
    from hookecho.data.radar.polar import DUAL_POL_SOURCES

    if folder and url:
        raise core.HookechoError("--folder and --url are two sources of volumes; give one")
    period = Period.typed(site, start, end)
    models = named((opened.spec.name, opened) for opened in map(data.open_model, model))
    grids = {"polar" if is_polar(each.spec.radar.axes) else "storm" for each in models.values()}
    if len(grids) > 1:
        raise core.HookechoError("these models read different grids; replay the event with each")
    volumes = in_folder(period, folder) if folder else in_archive(period, url or LEVEL2_URL)
    table, lack = event_reports(period, listed(reports), may_download=folder is None)
    for note in filter(None, (volumes.note, lack)):
        say(note)
    options: dict[str, Any] = {
        "sounding": sounding or None,
        "sounding_time": sounding_time,
        "motion": motion,
    }
    fields = {field.name for each in models.values() for field in each.spec.radar.fields}
    options |= {"grid": grids.pop(), "dual_pol": not fields.isdisjoint(DUAL_POL_SOURCES)}
    job = EventImport(volumes, out, overwrite, reports=table, **options)
    if not serve:
        status = _import(job, workers)
        print(job.out)
        return status

    from hookecho.dashboard.application.server import free_port, run

    port = free_port(port)
    run(_growing_library(job, workers, models, table), port, browser, view="?page=event")
    return 0
