"""Choosing storms and models, downloading a sample, and dropping a file."""

from __future__ import annotations

import tempfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import panel_material_ui as mui

from hookecho import core, data
from hookecho.dashboard.library import Store
from hookecho.dashboard.tasks import Heavy, Paint
from hookecho.dashboard.widgets import layout
from hookecho.dashboard.widgets.live import Live, render
from hookecho.dashboard.work_queue import Work
from hookecho.dashboard.workspace import Workspace

if TYPE_CHECKING:
    from hookecho.dashboard.shell import Shell

LARGEST_UPLOAD, LARGEST_UNPACKED = 50_000_000, 200_000_000
_KEPT = 2  # dropped files that a tab holds at once


def _hook_echo(work: Work) -> Store:
    return Store(data.open_storms(data.fetch_sample("storm")).load())


def _third_of_may(work: Work) -> Store:
    volume, sounding, table = map(data.fetch_sample, ("ktlx", "okc-sounding", "spc-reports"))
    work()
    reports = data.read_reports(table)
    storms = data.import_radar(volume, sounding=sounding, reports=reports)
    return Store(storms, reports=reports[reports["start_time"].dt.year == 1999])


def _australia(work: Work) -> Store:
    return Store(
        data.import_radar([data.fetch_sample(f"australia-{k}") for k in (1, 2)], progress=work)
    )


SAMPLES = {
    "A hook echo, from GridRad": _hook_echo,
    "Oklahoma, 3 May 1999": _third_of_may,
    "South-east Australia, 20 December 2018": _australia,
}


def _read_dropped(name: str, content: bytes, options: dict[str, Any], work: Work) -> Store:
    from hookecho.data.radar.formats import holds_storms

    if len(content) > LARGEST_UPLOAD:
        raise core.HookechoError(
            f"{name}: is over {LARGEST_UPLOAD / 1e6:g} MB; open it from the command line"
        )
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(content)
        try:
            storms = (
                data.open_storms(path)
                if holds_storms(path)
                else data.import_radar(path, progress=work, **options)
            )
            if storms.nbytes > LARGEST_UNPACKED:
                raise core.HookechoError(
                    f"{name}: unpacks to over {LARGEST_UNPACKED / 1e6:g} MB; open it from the command line"
                )
            if not storms.sizes["storm"]:
                raise core.HookechoError(f"{name}: was read, and has no storm in it")
            return Store(storms.load())
        except core.HookechoError as error:  # the server's folders are no business of the browser's
            raise core.HookechoError(
                str(error).replace(f"{folder}/", "").replace("--motion", "a motion")
            ) from error


class Opener:
    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._reading = Heavy(shell.session, self._prepare)

    def view(self) -> list[Any]:
        shell, library = self._shell, self._shell.library
        store = layout.menu("Storms", [*library.stores, *shell.private], value=shell.store)
        model = layout.menu("Model", list(library.models), value=shell.model)

        def switch(event: Any) -> None:
            shell.close_dialog()
            same = {"storm": shell.link()["storm"]} if store.value == shell.store else {}
            shell.go({"store": store.value, "model": model.value, "page": shell.state.page, **same})

        store.param.watch(switch, "value")
        model.param.watch(switch, "value")
        rivals = {name or "none": name for name in shell.state.param.rival.objects}
        rival = layout.menu(
            "Compare with", rivals, value=shell.state.rival, visible=len(rivals) > 1
        )
        rival.param.watch(lambda event: shell.state.param.update(rival=event.new), "value")
        samples = Live(
            self._sample, html=render("samples", names=SAMPLES, limit=LARGEST_UPLOAD // 10**6)
        )
        motion = layout.text_input("Storm motion, such as 240/25", 20)
        upload = mui.FileInput(
            label="Drop a radar or storm file here",
            variant="outlined",
            size="small",
            max_file_size=LARGEST_UPLOAD,
            **layout.WIDE,
        )
        upload.param.watch(lambda event: self._dropped(upload, motion.value_input), "value")
        return [store, model, rival, samples, motion, upload]

    def _sample(self, number: str) -> None:
        name = list(SAMPLES)[int(number)]
        self._shell.close_dialog()
        self._reading.start(
            ("sample", name), f"Getting {name}", lambda work: (name, SAMPLES[name](work), True)
        )

    def _dropped(self, upload: Any, motion: str) -> None:
        if upload.value is None:
            return
        shell = self._shell
        name = (
            "".join(c if c.isalnum() or c in "._-" else "_" for c in upload.filename)[-100:].lstrip(
                "."
            )
            or "dropped"
        )
        profile = shell.state.environment and shell.state.environment.profile
        read = partial(
            _read_dropped,
            name,
            upload.value,
            {"motion": motion.strip() or None, "sounding": profile},
        )
        shell.close_dialog()
        self._reading.start(
            None, f"Reading {name}", lambda work: (f"{name} (yours)", read(work), False)
        )

    def _prepare(self, found: tuple[str, Store, bool]) -> Paint:
        (name, store, public), shell = found, self._shell
        model = shell.library.models[shell.model]
        private: Workspace | None = None if public else store.workspace(model)
        if public:
            shell.library.stores.setdefault(name, store)

        def paint() -> None:
            if private:
                shell.private = dict([*shell.private.items(), (name, private)][-_KEPT:])
                shell.store = ""  # so that a file dropped again under its old name is opened afresh
            shell.go({"store": name, "model": shell.model})

        return paint
