"""The Storms page."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import param
import xarray as xr

from hookecho import core
from hookecho.dashboard.layout import controls, grids
from hookecho.dashboard.layout.live import Live, note, render
from hookecho.dashboard.pages.page import Page, Shown
from hookecho.dashboard.plots.charts import ChartView, charts_painter
from hookecho.dashboard.plots.radar import RadarGrid
from hookecho.dashboard.plots.section import SectionPlot
from hookecho.dashboard.runtime.scheduler import Job, Urgency
from hookecho.dashboard.runtime.tab import Paint, in_turn
from hookecho.dashboard.scenes import net
from hookecho.dashboard.scenes.forecast_map import place_text
from hookecho.dashboard.scenes.grid import Display
from hookecho.dashboard.scenes.lines import NO_LINE
from hookecho.dashboard.scenes.scales import largest
from hookecho.dashboard.scenes.scene import Scene, Sounding
from hookecho.dashboard.scenes.sheets import sheet_dataset
from hookecho.dashboard.scenes.storms import Sheet, Volume, is_map, sheet_notes
from hookecho.dashboard.scenes.words import percent
from hookecho.dashboard.state.studies import MASKS, Masks
from hookecho.dashboard.state.view import Explainer, State
from hookecho.dashboard.state.workspace import Aim, Case, Environment
from hookecho.dashboard.widgets import choosers
from hookecho.dashboard.widgets.case_list import CaseList
from hookecho.dashboard.widgets.environment import EnvironmentColumn, uses_soundings
from hookecho.dashboard.widgets.headline import headline
from hookecho.dashboard.widgets.storm_map import StormMap
from hookecho.dashboard.widgets.trend import trend

_AHEAD = 0.3
"""The seconds after a step at which the next storm is read."""
_NO_MASKS = (
    "This model has no masks. Make them with: hookecho variants tornado --storms TRAINING_STORE "
    "--model MODEL --out STUDY, then open with --study STUDY."
)


class Request(NamedTuple):
    """The storm, and what explains it."""

    storm: int
    environment: Environment | None
    aim: Aim | None
    at: Annotated[str, param.String()]
    """For a network that gives a map, the place on it. Empty for the whole map."""
    rival: str
    explainer: Explainer
    masking: Masks


class Look(NamedTuple):
    """The panels on show, the one in focus, and the section through it."""

    display: Display
    field: str
    height: float
    point: tuple[int, int] | None
    section: Annotated[Literal["along", "across"], param.Selector(objects=["along", "across"])]


class Result(NamedTuple):
    """The storm under the model and under its rival, with the masks or why there are none."""

    sheet: Sheet
    case: Case
    rival: Case | None
    masks: xr.Dataset | None
    remark: str


class StormsPage(Page):
    """One storm at a time, under its attribution."""

    key = "storms"
    title = "Storms"
    summary = "What the network sees in this storm, and what would move its forecast."
    shares_scenes = True
    request_type = Request
    look_type = Look

    def __init__(self, state: State) -> None:
        super().__init__(state)
        workspace = self.workspace
        self._has_section = workspace.grid.vertical == "height" and len(workspace.grid.heights) > 1
        self._gives_map = bool(workspace.model.spec.gives_map)
        self.radar = RadarGrid(self._clicked, self.aim_at if self._gives_map else None)
        self.cases = CaseList(state)
        self.headline = Live(self._stop_aiming, **grids.FILL)
        self.caption = Live()
        self.net = Live(styles={"height": "calc(33px * var(--text, 1))"})
        self.matrix = Live(self._picked, **grids.FILL)
        self._bars = ChartView()
        self._section = SectionPlot() if self._has_section else None
        self._trend = Live(self._go_to, styles=grids.DENSE, **grids.FILL)
        self.environment = EnvironmentColumn(state) if uses_soundings(workspace) else None
        self.map = StormMap(state) if workspace.table["latitude"].notna().any() else None
        self._reading_ahead = state.slot(Urgency.DETAIL)
        self._detailed: Request | None = None
        self.right_column = "Sounding" if self.environment else ""
        self.view = self._layout()
        # A model's first gradient takes a second, which is better spent while the browser loads.
        if workspace.has_explained and state.method == "saliency" and not state.masks:
            self.open_with_picture()

    def _layout(self) -> Any:
        state = self.state
        menus = [controls.select(state.param.section, "Section")] if self._section else []
        if any(self.workspace.grid.has_palettes(name) for name in self.workspace.grid.fields):
            menus.append(controls.select(state.param.palette, "Colours"))
        smoothing = controls.slider(state.param.smoothing, "Smoothing, cells", 0.25)
        settings = grids.stack(*choosers.method(state), grids.row(*menus), smoothing, gap=7)
        self._sums = grids.grid(self.matrix)
        self._bar_cell = grids.grid(self._bars.view)
        grids.show(self._bar_cell, False)
        masks = choosers.MaskToggles(state, MASKS).view
        beside = grids.grid(self._sums, self._bar_cell, masks, rows="1fr auto", gap=4)
        radar = grids.grid(self.radar.view, self.caption, self.net, rows="1fr auto auto", gap=0)
        self._middle = grids.grid(radar, beside)
        self._widen_sums(False)
        below = grids.grid(self._trend, settings, columns="1fr 210px")
        if self._section:
            below = grids.grid(self._section.view, self._trend, settings, columns="3fr 2fr 210px")
        centre = grids.over_lower_row(self.headline, self._middle, below, "clamp(142px,19vh,230px)")
        side = self.cases.view
        if self.map:
            side = grids.grid(side, self.map.view, rows="1fr auto")
        return grids.columns(side, centre, self.environment and self.environment.view, self.cover)

    def _widen_sums(self, for_bars: bool) -> None:
        is_wide = for_bars or len(self.workspace.grid.fields) > 5
        width = "clamp(190px,14vw,280px)" if is_wide else "clamp(130px,9vw,170px)"
        grids.restyle(self._middle, {"grid-template-columns": f"minmax(0,1fr) {width}"})
        grids.show(self._sums, not for_bars)
        grids.show(self._bar_cell, for_bars)

    def _clicked(self, row: int, column: int, x: float, y: float) -> None:
        if self.shown is None:
            return
        grid = self.workspace.grid
        display = self.shown.look.display
        if column == len(display.fields):
            self.aim_at(np.array([[x, y]]))
            return
        x, y = self.shown.scene.blocks[0].panels.grid.unmapped(np.array([[x, y]]))[0]
        point = int(np.abs(grid.y - y).argmin()), int(np.abs(grid.x - x).argmin())
        focus = {"field": display.fields[column], "height": display.heights[::-1][row]}
        self.state.param.update(point=point, **focus)

    def aim_at(self, corners: np.ndarray) -> None:
        """Explain the forecast for the box round some (point, xy) on the panels."""
        if self.shown:
            corners = self.shown.scene.blocks[0].panels.grid.unmapped(corners)
            self.state.param.update(at=place_text(self.workspace.grid, corners), aim=None)

    def _stop_aiming(self, action: str) -> None:
        if self.state.aim:
            self.state.stop_aiming()
        self.state.at = ""

    def _picked(self, kind: str, *places: str) -> None:
        grid = self.workspace.grid
        if kind == "panel":
            self.state.focus_on(grid.fields[int(places[0])], grid.heights[int(places[1])].item())
        else:
            self.state.toggle(kind, int(places[0]))

    def _go_to(self, row: str) -> None:
        self.state.storm = int(row)

    def _masks(self, request: Request) -> tuple[xr.Dataset | None, str]:
        """Return the masks that are switched on, or why the model has none."""
        studies = self.state.library.studies
        if not request.masking.masks:
            return None, ""
        if request.aim or request.at:
            return None, "Masks are of the whole forecast, not of a neuron or a place."
        study = studies.of_model(self.workspace.model)
        if study is None:
            return None, _NO_MASKS
        return studies.masks(study, request.explainer.method, request.masking), ""

    def compute(self, request: Request, job: Job) -> Result:
        """Explain the storm."""
        workspace = self.workspace
        subject = request.storm, request.environment
        model = workspace.aimed(request.aim, request.at)
        case = workspace.case(*subject, request.explainer.settings, model)
        rival = None
        if other := self.state.library.models.get(request.rival):
            rival = workspace.case(
                *subject, request.explainer._replace(cam_layer="").settings, other
            )
        has_map = self._gives_map and not request.aim and case.explanation is not None
        masks, remark = self._masks(request)
        name = workspace.columns["storm"][request.storm]
        sheet = Sheet(
            f"{name}: {percent(case.probability)} for {model.spec.output.event}",
            case.storm,
            case.explanation,
            flagged=None if masks is None else masks["flagged"].any("kind"),
            rival=rival.explanation if rival else None,
            profile=case.profile,
            forecast_map=core.predict_map(model, case.storm) if has_map else None,
        )
        return Result(sheet, case, rival, masks, remark)

    def scene(self, result: Result, look: Look) -> Scene:
        """Cut the storm into panels and a section."""
        sheet = result.sheet
        volume = Volume(sheet, self.workspace.grid, look.display)
        block = volume.block(self.workspace.find_indices)
        if self._has_section:
            block = block._replace(section=volume.section(*look[1:]))
        notes = sheet_notes([sheet])
        if coverage := result.case.coverage:
            notes.append(f"Not observed: {coverage.missing}. {result.case.remark}".strip())
        scene = Scene([block], notes=notes)
        if sheet.attribution is None or is_map(sheet.attribution):
            return scene
        return replace(scene, charts=[net.net_chart(sheet.attribution, self.workspace.grid)])

    def dataset(self, shown: Shown) -> xr.Dataset:
        """Return the storm with its forecast, its attribution and any masks."""
        scan = sheet_dataset(shown.result.sheet)
        if (masks := shown.result.masks) is None:
            return scan
        settings = {name: masks.attrs[name] for name in ("threshold", "eps", "tolerance")}
        return scan.assign(masks[["flagged", "distance"]]).assign_attrs(settings)

    def _headline(self, shown: Shown) -> str:
        request: Request = shown.request
        _, case, rival, *_ = shown.result
        notes = [case.remark]
        if case.explanation is not None and self.workspace.model.spec.sounding:
            if not case.explanation.variables["sounding_used"].values[0]:
                notes.append("radar-only forecast")
            elif request.environment:
                notes.append("in another environment")
        others: dict[str, Any] = {"coverage": case.coverage}
        if request.at and not request.aim:
            others["place"] = request.at
        elif self._gives_map:
            notes.append("click the map, or drag round a region, to explain that place")
        if rival:
            others["rival"] = request.rival, rival.probability
            caveat = self.state.library.models[request.rival].caveat(case.storm)
            notes += [f"{request.rival}: {words}" for words in (rival.remark, caveat) if words]
        compass = shown.scene.blocks[0].panels.compass
        about = case.probability, compass, list(filter(None, notes)), request.aim
        return headline(self.workspace, request.storm, *about, **others)

    def painter(self, shown: Shown) -> Paint:
        """Paint the panels and the headline."""
        block = shown.scene.blocks[0]
        display = shown.look.display
        row = display.heights[::-1].index(shown.look.height)
        focus = row, display.fields.index(shown.look.field)
        panels = self.radar.painter(
            block.panels, focus, block.section.cut if block.section else NO_LINE
        )
        top = self._headline(shown)
        remark = shown.result.remark
        caption = note(remark, style="warn") if remark else note(block.panels.caption)

        def paint() -> None:
            self.headline.html = top
            self.caption.html = caption
            self.cases.follow()
            self._read_ahead(shown.request)

        return in_turn(panels, paint)

    def _read_ahead(self, request: Request) -> None:
        """Once the page is whole, explain the next storm of the list, if the method is a quick one."""
        state = self.state
        if request.explainer.method != "saliency" or state.place() + 1 >= len(state.listed):
            return
        following = request._replace(storm=int(state.listed[state.place() + 1]), rival="")

        def ignore(outcome: Any) -> None:
            """The step to that storm will find its case, or meet the same error."""

        self._reading_ahead.run(partial(self.compute, following), ignore, ignore, delay=_AHEAD)

    def _matrix(self, shown: Shown) -> str:
        grid = self.workspace.grid
        look: Look = shown.look
        sums = net.signed_sums(shown.result.sheet.attribution, grid)
        both = np.stack([sums.raising, -sums.lowering], axis=-1)
        return render(
            "matrix",
            fields=[grid.scale(name) for name in grid.fields],
            heights=[grid.height_number(height) for height in grid.heights],
            units=grid.height_units,
            net=sums.net.tolist(),
            widths=np.round(50 * np.nan_to_num(both) / (largest(both) or 1)).tolist(),
            shown_fields=[name in look.display.fields for name in grid.fields],
            shown_heights=[height in look.display.heights for height in grid.heights],
            focus=(grid.fields.index(look.field), grid.height_index(look.height)),
        )

    def _storm_details(self, shown: Shown) -> Paint:
        """Return a paint of the parts that depend on the storm, and not on which panels show."""
        request: Request = shown.request
        case: Case = shown.result.case
        grid = self.workspace.grid
        remark = case.remark
        words = ""
        if case.explanation is not None:
            sentence = net.net_sentence(case.explanation, grid)
            words = note(net.strongest_sentence(case.explanation, grid), sentence)
        elif case.coverage:
            # The reason goes under the radar, where the gaps are, and not over the sounding.
            words = note(remark, style="warn")
            remark = ""
        track = trend(self.workspace, request.storm, request.environment)

        def paint() -> None:
            self._detailed = request
            self._trend.html = track
            self.net.html = words
            self._widen_sums(bool(shown.scene.charts))

        paints = [paint, charts_painter([self._bars], shown.scene.charts)]
        if self.environment:
            sounding = shown.scene.blocks[0].sounding or Sounding(case.storm)
            paints.append(self.environment.painter(sounding, remark, bool(request.environment)))
        if self.map:
            paints.append(self.map.painter(request.storm))
        return in_turn(*paints)

    def details(self, shown: Shown) -> Paint:
        """Paint the sums, the section, the trend, the sounding and the map."""
        matrix = self._matrix(shown)
        paints: list[Paint] = [lambda: self.matrix.param.update(html=matrix)]
        if self._section:
            paints.append(self._section.painter(shown.scene.blocks[0].section))
        if shown.request != self._detailed:
            paints.append(self._storm_details(shown))
        return in_turn(*paints)
