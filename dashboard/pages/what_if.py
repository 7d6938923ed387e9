"""The What if page."""

from functools import partial
from typing import Annotated, Any, NamedTuple

import param
import xarray as xr

from hookecho import core
from hookecho.core.explain.what_if.dials import DIALS
from hookecho.core.explain.what_if.run import usable_dials
from hookecho.dashboard.layout import controls, grids
from hookecho.dashboard.layout.live import Live, note, render
from hookecho.dashboard.pages.page import Page, Shown
from hookecho.dashboard.plots.charts import ChartView, charts_painter
from hookecho.dashboard.plots.radar import RadarGrid
from hookecho.dashboard.plots.soundings import ChangedSkewT
from hookecho.dashboard.runtime.scheduler import Job
from hookecho.dashboard.runtime.tab import Paint, in_turn
from hookecho.dashboard.scenes.change import (
    ChangeScene,
    change_panels,
    change_terms,
    changed_sounding,
    in_words,
)
from hookecho.dashboard.scenes.grid import Display
from hookecho.dashboard.scenes.scene import Block, Scene
from hookecho.dashboard.scenes.sounding import source
from hookecho.dashboard.scenes.what_if import what_if_scene
from hookecho.dashboard.scenes.words import percent
from hookecho.dashboard.state.view import LISTED, State
from hookecho.dashboard.state.workspace import Environment
from hookecho.dashboard.widgets import choosers
from hookecho.dashboard.widgets.headline import headline

_NO_SET = "none"
_SETS = {"No set": _NO_SET, **choosers.SET_NAMES, "Listed storms": LISTED}
_NOTCHES = 40


def _dial(name: str) -> param.Number:
    dial = DIALS[name]
    return param.Number(default=dial.neutral, bounds=(dial.least, dial.most))


class Request(NamedTuple):
    """The storm, and the set whose curves are drawn beside its own."""

    storm: int
    environment: Environment | None
    beside: Annotated[str, param.Selector(objects=list(_SETS.values()))]
    sets: tuple[tuple[str, tuple[int, ...]], ...]


class Look(NamedTuple):
    """The dials, and the panels on show."""

    rotation: Annotated[float, _dial("rotation")]
    depth: Annotated[float, _dial("depth")]
    moisture: Annotated[float, _dial("moisture")]
    shear: Annotated[float, _dial("shear")]
    fields: tuple[str, ...]
    height: float
    palette: str


class Result(NamedTuple):
    """The storm as it is, and results of `core.what_if`, the storm's own first."""

    storm: xr.Dataset
    curves: dict[str, xr.Dataset]

    @property
    def own(self) -> xr.Dataset:
        """The storm's own curves."""
        return next(iter(self.curves.values()))

    @property
    def probability(self) -> float:
        """Its forecast, which is where every curve has its neutral setting."""
        middle = self.own["probability"].isel(notch=self.own.sizes["notch"] // 2)
        return float(middle.max())

    def settings(self, look: Look) -> dict[str, float]:
        """Return the settings of the dials that apply to it."""
        return {name: getattr(look, name) for name in self.own["dial"].values.tolist()}


class WhatIfPage(Page):
    """Dials that change one storm, with its forecast live."""

    key = "what-if"
    title = "What if"
    summary = "How the forecast would change with more rotation, depth, moisture or shear."
    working = "Turning the dials"
    request_type = Request
    look_type = Look

    def __init__(self, state: State) -> None:
        super().__init__(state)
        workspace = self.workspace
        names, _ = usable_dials(workspace.model, workspace.storms)
        if workspace.model.spec.sounding:  # A sounding may yet be dropped on storms that have none.
            names = [name for name, dial in DIALS.items() if name in names or not dial.heights]
        self.radar = RadarGrid()
        self.headline = Live(**grids.FILL)
        self.terms = Live()
        self.reading = Live()
        self._source = Live()
        self._charts = {name: ChartView() for name in DIALS}
        self._skewt = ChangedSkewT() if workspace.model.spec.sounding else None
        side = [
            *map(self._slider, names),
            controls.button("Reset the dials", self.reset),
            *choosers.height(state),
            controls.select(state.param.beside, "Curves for a set too", _SETS),
            self.reading,
        ]
        right = None
        if self._skewt:
            self.right_column = "Sounding"
            right = grids.grid(self._source, self._skewt.view, self.terms, rows="auto 1fr auto")
        else:
            side.append(self.terms)
        below = grids.grid(*(each.view for each in self._charts.values()), columns="1fr " * 4)
        rows = "auto 1fr clamp(150px,23vh,270px)"
        centre = grids.grid(self.headline, self.radar.view, below, rows=rows, gap=4)
        self.view = grids.columns(grids.stack(*side), centre, right, self.cover)

    def _slider(self, name: str) -> Any:
        dial = DIALS[name]
        step = round((dial.most - dial.least) / _NOTCHES, 6)
        return controls.slider(self.state.param[name], f"{dial.title} ({dial.units})", step)

    def reset(self) -> None:
        """Put every dial back where it changes nothing."""
        self.state.param.update({name: dial.neutral for name, dial in DIALS.items()})

    def narrowed(self, request: Request) -> Request:
        """Keep only the set that is asked for."""
        return request._replace(sets=tuple(x for x in request.sets if x[0] == request.beside))

    def compute(self, request: Request, job: Job) -> Result:
        """Work out the storm's curves, and then any set's, which all of its storms can share."""
        workspace = self.workspace
        storm = workspace.scan(request.storm, request.environment).storm
        result = Result(storm, {"storm": core.what_if(workspace.model, storm)})
        for name, rows in request.sets:
            if len(rows) > 1:
                job(0, len(rows), result)
                storms, _ = workspace.placed(list(rows), request.environment)
                sweep = partial(core.what_if, workspace.model, storms, progress=job)
                title = next(words for words, each in _SETS.items() if each == name).lower()
                curves = workspace.once((self.key, rows, request.environment), sweep)
                result = Result(storm, result.curves | {title: curves})
        return result

    def _turned(self, result: Result, look: Look) -> xr.Dataset:
        """Return the storm with the dials turned, and its `probability`."""
        storm = core.turn_dials(result.storm, **result.settings(look))
        return storm.assign(probability=("storm", core.predict(self.workspace.model, storm).values))

    def scene(self, result: Result, look: Look) -> Scene:
        """Set the changed storm beside its original, over the curves."""
        workspace = self.workspace
        turned = self._turned(result, look)
        pair = result.storm, turned
        display = Display(look.fields, (look.height,), palette=look.palette)
        storms = {"Original": result.storm, "What if": turned}
        settings = result.settings(look)
        is_neutral = all(at == DIALS[name].neutral for name, at in settings.items())
        difference = "No difference until a dial is turned" if is_neutral else "Difference"
        panels = change_panels(workspace.grid, display, storms, {difference: pair})
        forecasts = f"{percent(result.probability)} to {percent(turned['probability'].item())}"
        title = f"{result.storm['storm'].item()}: {forecasts}"
        block = Block(title, panels, changed_sounding(pair, workspace.find_indices))
        curves = what_if_scene(result.curves, settings)
        dials = ", ".join(f"{name} {at:g} {DIALS[name].units}" for name, at in settings.items())
        terms = change_terms(pair, workspace.find_indices)
        notes = [*curves.notes, f"Orange: the dials, at {dials}.", in_words(terms)]
        return ChangeScene([block], curves.charts, notes, turned, terms)

    def dataset(self, shown: Shown) -> xr.Dataset:
        """Return the changed storm, with its curves as `curve_` variables and a set's as `set_`."""
        own, *others = shown.result.curves.values()
        exported = shown.scene.changed.assign(curve_probability=own["probability"])
        for curves in others:
            exported["set_probability"] = curves["probability"].rename(storm="member")
        caveat = f"{own.caveat} Changed by the dials, not observed.".strip()
        return exported.assign_attrs(own.attrs, caveat=caveat)

    def painter(self, shown: Shown) -> Paint:
        """Paint the whole page."""
        scene: ChangeScene = shown.scene
        result: Result = shown.result
        block = scene.blocks[0]
        about = scene.changed["probability"].item(), block.panels.compass
        notes = ["radar-only forecast"] if result.own.attrs["radar_alone"] else []
        top = headline(self.workspace, shown.request.storm, *about, notes, start=result.probability)
        terms = render("terms", terms=scene.terms)
        reading = note(f"{scene.notes[0]} {result.own.attrs['left_out']}")
        origin = "none"
        if block.sounding:
            origin = f"{source(block.sounding)}. Thin: original. Thick: what if. Right: the change."
        dials = result.settings(shown.look)
        curves = charts_painter([self._charts[name] for name in dials], scene.charts)

        def paint() -> None:
            self.headline.html = top
            self.terms.html = terms
            self.reading.html = reading
            self._source.html = render("source", source=origin, action="", remark="")
            for name, view in self._charts.items():
                view.view.visible = name in dials

        skewt = [self._skewt.painter(block.sounding)] if self._skewt else []
        return in_turn(self.radar.painter(block.panels), paint, curves, *skewt)
