"""The Composites page: sets side by side, a set optimised, and the sanity checks."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import xarray as xr

from hookecho import core
from hookecho.dashboard.indices import sounding_indices
from hookecho.dashboard.pages.page import SheetPage, ready
from hookecho.dashboard.plots import skewt
from hookecho.dashboard.plots.deletion import DeletionPlot
from hookecho.dashboard.plots.pictures import Pictures
from hookecho.dashboard.plots.radar import RadarGrid
from hookecho.dashboard.sheets import Sheet, optimised_sheets, sanity_sheets, set_sheet
from hookecho.dashboard.state import LISTED, State
from hookecho.dashboard.tasks import Paint
from hookecho.dashboard.widgets import controls, layout
from hookecho.dashboard.widgets.environment import SaliencySkewT, saliency_cells
from hookecho.dashboard.widgets.live import Live, render
from hookecho.dashboard.work_queue import Work
from hookecho.dashboard.workspace import Case, Workspace

MOST_STORMS = 100
_GLIMPSE, _DELETED = 12, 8  # storms in a first picture, and in the deletion curves
_SETS = {kind.title: name for name, kind in core.CASE_SETS.items()} | {"The current list": LISTED}
_TITLES = {name: title for title, name in _SETS.items()}
_CHECKS = {"Edge detector": "edge", "Random weights": "parameters", "Shuffled labels": "data"}
Sets = tuple[tuple[str, tuple[int, ...]], ...]
Shown = tuple[list[Sheet], str]
"""The sheets, and a sentence about them."""


def _storms(workspace: Workspace, rows: tuple[int, ...]) -> xr.Dataset:
    return workspace.storms.isel(storm=list(rows))


def _sets(workspace: Workspace, view: SimpleNamespace, sets: Sets, work: Work) -> Shown:
    def sheets(most: int) -> list[Sheet]:
        model = workspace.aimed(view.aim)
        return [
            set_sheet(name, model, _storms(workspace, rows[:most]), view.explainer, work)
            for name, rows in sets
        ]

    work(value=(sheets(_GLIMPSE), ""))
    return sheets(MOST_STORMS), ""


def _optimised(workspace: Workspace, view: SimpleNamespace, sets: Sets, work: Work) -> Shown:
    model, storms = workspace.aimed(view.aim), _storms(workspace, sets[0][1])
    about = f"Toward {view.optimiser.target:.0%}, with the Optimise page's settings."
    for sheets in optimised_sheets(model, storms, view.optimiser, work):
        work(value=(sheets, about))
    return sheets, about


def _sanity(workspace: Workspace, view: SimpleNamespace, sets: Sets, work: Work) -> Shown:
    model, storms = workspace.model, _storms(workspace, sets[0][1])
    options: dict[str, Any] = {"layer": view.kernel, "cascade": view.cascade, "progress": work}
    if view.check == "data":
        options["shuffled"] = workspace.shuffled(work)
    check = partial(core.sanity_check, model, check=view.check, method=view.explainer, **options)
    glimpse = sanity_sheets(check(storms=storms.isel(storm=slice(_GLIMPSE)), iterations=1))
    work(
        value=([sheet._replace(marked=None) for sheet in glimpse], "Testing, with 10,000 shuffles…")
    )
    result = check(storms=storms, preset="as-published" if view.published else "default")
    return sanity_sheets(result), result.attrs["verdict"]


class _Column:
    """One sheet: its title, its panels and its skew-T."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._title = workspace, Live()
        self._radar, self._skewt = RadarGrid(workspace.x, workspace.y), SaliencySkewT()
        self.top = layout.grid(self._title, self._radar.view, rows="auto 1fr", gap=2)
        self.bottom = layout.grid(
            self._skewt.view, columns="minmax(0,52vh)", justify_content="center"
        )

    def prepare(self, view: SimpleNamespace, sheet: Sheet) -> Paint:
        workspace = self._workspace
        radar = workspace.on_grid(sheet.storm)
        maps = (
            np.full(radar.shape, np.nan)
            if sheet.attribution is None
            else workspace.on_grid(sheet.attribution)
        )
        dots = np.zeros(radar.shape, bool)
        if sheet.marked is not None:
            dots = workspace.on_grid(sheet.marked.to_dataset("field").expand_dims("storm")) == 1
        pictures = Pictures(workspace, view, Case(sheet.storm, radar, maps))
        frame = self._radar.frame(pictures.grid(lambda f, h: {"dotted": dots[f, h]}))
        first = f"contours from {pictures.levels[0]:g}" if pictures.levels else ""
        title = render("note", title=sheet.title, text=first)
        profile = core.storm_profile(sheet.storm)
        indices = profile and sounding_indices(profile)
        trace, cells = skewt.trace(profile), saliency_cells(profile, sheet.attribution)

        def paint() -> None:
            self._title.html, self._skewt.cells.data = title, cells
            self._radar.show(frame)
            self._skewt.side.visible = sheet.attribution is not None
            self._skewt.show(trace, indices)

        return paint


class CompositesPage(SheetPage):
    key = "composites"
    title = "Composites"
    summary = "What a set of storms has in common, and whether its map survives the sanity checks."
    follows = (
        *("compare", "first", "second", "check", "kernel", "cascade", "published", "optimiser"),
        *("method", "baseline", "aim", "fields", "heights", "smoothing", "contours", "palette"),
    )

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._composing = self.heavy(self._prepare, self._say)
        self._columns = [_Column(self.workspace) for _ in range(3)]
        self._deletion = DeletionPlot()
        self._deleting = self.heavy(self._deletion.prepare, lambda _: None)
        self._sentence, self._caveat = Live(), Live()
        self._top = layout.grid(*(column.top for column in self._columns), gap=14)
        self._bottom = layout.grid(*(column.bottom for column in self._columns), gap=14)
        parameters = state.param
        self._method = layout.stack(*controls.method(state))
        self._layer = layout.stack(
            layout.select(parameters.kernel, "Layer to randomise"),
            layout.switch(parameters.cascade, "…and all after it"),
        )
        self._options = {
            "sets": layout.row(layout.select(parameters.second, "Beside", _SETS)),
            "sanity": layout.stack(
                layout.select(parameters.check, "Check", _CHECKS),
                self._layer,
                layout.switch(parameters.published, "Test as published"),
            ),
        }

    def __panel__(self) -> Any:
        views = {"Two sets": "sets", "A set, optimised": "optimised", "Sanity checks": "sanity"}
        side = layout.stack(
            layout.select(self.state.param.compare, "Show", views),
            layout.select(self.state.param.first, "Storms", _SETS),
            *self._options.values(),
            self._method,
            self._sentence,
            self._caveat,
        )
        main = layout.grid(
            self._top,
            layout.grid(self._bottom, self._deletion.view, columns="1fr"),
            rows="3fr 2fr",
        )
        return layout.grid(side, main, columns=f"{layout.SIDE} 1fr", gap=12)

    def _say(self, sentence: str) -> None:
        self._sentence.html = render("note", title=sentence, text="")

    def _members(self, name: str) -> tuple[str, tuple[int, ...]]:
        rows = self.state.listed if name == LISTED else self.workspace.case_set(name)
        return _TITLES[name], tuple(rows[:MOST_STORMS].tolist())

    def refresh(self) -> None:
        view, workspace = self.state.snapshot(), self.workspace
        for name, options in self._options.items():
            layout.show(options, name == view.compare)
        layout.show(self._method, view.compare != "optimised")
        layout.show(self._layer, view.check == "parameters")
        layout.show(self._bottom, view.compare != "sanity")
        layout.show(self._deletion.view, view.compare == "sanity")
        names = (view.first, view.second) if view.compare == "sets" else (view.first,)
        sets = tuple(found for found in map(self._members, dict.fromkeys(names)) if found[1])
        self._caveat.html = render(
            "note", text=workspace.model.caveat(workspace.storms), style="warn"
        )
        if not sets:
            self._composing.cancel()
            self._show_columns(0)
            self._say("No storm is in this set. Choose the current list, or a store with outcomes.")
            return
        function, title, settings = {
            "sets": (_sets, "Compositing", (view.explainer, view.aim)),
            "optimised": (_optimised, "Optimising the set", (view.optimiser, view.aim)),
            "sanity": (
                _sanity,
                "Checking",
                (view.explainer, view.check, view.kernel, view.cascade, view.published),
            ),
        }[view.compare]
        self._composing.start(
            (workspace.key, view.compare, sets, settings),
            title,
            partial(function, workspace, view, sets),
        )
        if view.compare == "sanity":
            rows = sets[0][1][:_DELETED]
            curves = partial(
                core.deletion_curves,
                workspace.model,
                _storms(workspace, rows),
                baseline=view.baseline,
            )
            self._deleting.start(
                (workspace.key, "deletion", rows, view.baseline),
                "Deleting",
                lambda work: curves(progress=work),
            )
        else:
            self._deleting.cancel()

    def _show_columns(self, count: int) -> None:
        tracks = {"grid-template-columns": f"repeat({max(count, 2)}, minmax(0, 1fr))"}
        self._top.styles, self._bottom.styles = (
            self._top.styles | tracks,
            self._bottom.styles | tracks,
        )
        for k, column in enumerate(self._columns):
            layout.show(column.top, k < count)
            layout.show(column.bottom, k < count)

    def _prepare(self, shown: Shown) -> Paint:
        view, (sheets, sentence) = self.state.snapshot(), shown
        paints = [
            column.prepare(view, sheet)
            for column, sheet in zip(self._columns, sheets, strict=False)
        ]

        def paint() -> None:
            self._show_columns(len(sheets))
            self._say(sentence)
            for each in paints:
                each()

        return paint

    def sheets(self) -> list[Sheet]:
        return ready(self._composing.value if self._composing.finished else None)[0]
