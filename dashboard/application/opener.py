"""Choosing storms and models, downloading a sample, and dropping a file."""

import os
import re
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import panel_material_ui as mui
import xarray as xr

from hookecho import core, data
from hookecho.core.support.errors import naming
from hookecho.dashboard.application import theme
from hookecho.dashboard.layout import controls
from hookecho.dashboard.layout.live import Live, render
from hookecho.dashboard.runtime.scheduler import Job, Urgency
from hookecho.dashboard.runtime.tab import Slot
from hookecho.dashboard.state.navigator import Navigator
from hookecho.dashboard.state.stores import SAMPLES, Store
from hookecho.dashboard.state.workspace import Environment
from hookecho.data.store.attachments import IN_MEMORY, attachments_of

LARGEST_UPLOAD = 50_000_000
LARGEST_UNPACKED = 200_000_000
_TOO_LARGE = "{name}: {what} over {megabytes:g} MB; open it from the command line"


class Dropped(NamedTuple):
    """What some dropped files held."""

    store: Store | None
    environment: Environment | None
    notes: str = ""


def _read_files(paths: list[Path], motion: str, profile: xr.Dataset | None, job: Job) -> Dropped:
    """Read each file as storms, as a radar volume or as a sounding, whichever it is."""
    from hookecho.data.radar.formats import holds_radar, holds_storms

    stores = [path for path in paths if holds_storms(path)]
    volumes: list[Path] = []
    soundings: list[Path] = []
    for path in paths:
        if path not in stores:
            with naming(path):
                (volumes if holds_radar(path) else soundings).append(path)
    if len(soundings) > 1:
        raise core.HookechoError(f"{soundings[1].name}: is a second sounding; drop one at a time")
    environment = Environment(data.read_sounding(soundings[0])) if soundings else None
    if not stores and not volumes:
        return Dropped(None, environment)

    if len(stores) == 1 and not volumes:
        storms = data.open_storms(stores[0])
    else:
        profile = environment.profile if environment else profile
        options: dict[str, Any] = {"motion": motion or None, "sounding": profile} if volumes else {}
        storms = data.import_radar([*stores, *volumes], progress=job, **options)
    name = [*stores, *volumes][0].name
    if storms.nbytes > LARGEST_UNPACKED:
        limit = {"what": "unpacks to", "megabytes": LARGEST_UNPACKED / 1e6}
        raise core.HookechoError(_TOO_LARGE.format(name=name, **limit))
    if not storms.sizes["storm"]:
        raise core.HookechoError(f"{name}: was read, and has no storm in it")
    # The file is about to be deleted, so its radar pictures and reports are read now.
    storms.encoding[IN_MEMORY] = {key: read() for key, read in attachments_of(storms).items()}
    store = Store(storms.load(), environment.profile if environment and not volumes else None)
    return Dropped(store, None, storms.attrs.get("notes", "") if volumes else "")


def _read_dropped(files: dict[str, bytes], *options: Any) -> Dropped:
    if sum(map(len, files.values())) > LARGEST_UPLOAD:
        limit = {"what": "is", "megabytes": LARGEST_UPLOAD / 1e6}
        raise core.HookechoError(_TOO_LARGE.format(name=", ".join(files), **limit))
    with tempfile.TemporaryDirectory() as folder:

        def for_browser(message: str) -> str:
            """The browser isn't told the server's folders, or options that it can't give."""
            message = message.replace(f"{folder}{os.sep}", "")
            return message.replace("--motion", "a motion, under Open")

        paths = [Path(folder, name) for name in files]
        for path in paths:
            path.write_bytes(files[path.name])
        try:
            found = _read_files(paths, *options)
        except core.HookechoError as error:
            raise core.HookechoError(for_browser(str(error))) from error
        return found._replace(notes=for_browser(found.notes))


def _safe_name(filename: str) -> str:
    return re.sub(r"[^\w.-]", "_", filename)[-100:].lstrip(".") or "dropped"


class Opener:
    """The Open dialog, and the zone that takes any dropped file."""

    def __init__(self, navigator: Navigator, close_dialog: Callable[[], Any]) -> None:
        self._navigator = navigator
        self._close_dialog = close_dialog
        self._reading = Slot(navigator.tab, Urgency.HEAVY)
        self.motion = ""
        self.drop_zone = mui.FileInput(
            label="Drop any file",
            variant="outlined",
            size="small",
            multiple=True,
            max_total_file_size=LARGEST_UPLOAD,
            margin=(7, 6),
            sx=theme.DROP_ZONE,
        )
        self.drop_zone.param.watch(self._dropped, "value", onlychanged=False)

    def controls(self) -> list[Any]:
        """Return the contents of the dialog."""
        navigator = self._navigator
        library = navigator.library
        store = controls.menu("Storms", [*library.stores, *navigator.files], value=navigator.store)
        model = controls.menu("Model", list(library.models), value=navigator.model)

        def switch(event: Any) -> None:
            self._close_dialog()
            navigator.switch(store.value, model.value)

        store.param.watch(switch, "value")
        model.param.watch(switch, "value")
        state = navigator.state
        rivals = {name or "none": name for name in state.param.rival.objects}
        rival = controls.menu("Compare with", rivals, value=state.rival, visible=len(rivals) > 1)
        rival.param.watch(lambda event: state.param.update(rival=event.new), "value")
        about = render("samples", names=SAMPLES, limit=LARGEST_UPLOAD // 10**6)
        samples = Live(lambda place: self.open_sample(list(SAMPLES)[int(place)]), html=about)
        motion = controls.text_input("Storm motion, such as 240/25", 20)
        motion.value = self.motion
        motion.param.watch(lambda event: setattr(self, "motion", event.new.strip()), "value_input")
        return [store, model, rival, samples, motion]

    def open_sample(self, name: str) -> None:
        """Fetch one of `SAMPLES`, for every tab, and go to it."""
        self._close_dialog()
        self._navigator.switch(name, self._navigator.model)

    def _dropped(self, event: Any) -> None:
        if event.new:
            self.drop(dict(zip(self.drop_zone.filename, event.new, strict=True)))

    def drop(self, files: dict[str, bytes]) -> None:
        """Read files for this tab alone. Volumes get a sounding from among them, or the one on show."""
        navigator = self._navigator
        state = navigator.state
        files = {_safe_name(name): content for name, content in files.items()}
        name = next(iter(files))
        profile = state.environment.profile if state.environment else state.workspace.profile

        def arrived(found: Dropped) -> None:
            if found.environment:
                navigator.use_sounding(found.environment)
            if found.store:
                navigator.add_file(f"{name} (yours)", found.store)
            navigator.tab.complain(found.notes)

        read = partial(_read_dropped, files, self.motion, profile)
        self._reading.run(read, arrived, title=f"Reading {name}")
