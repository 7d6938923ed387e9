"""The Composites page: sets side by side, a set optimised, and the sanity checks."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any, NamedTuple

import param
import xarray as xr

from hookecho import core
from hookecho.core.explain.optimize.settings import Settings
from hookecho.dashboard.layout import controls, grids
from hookecho.dashboard.layout.live import Live, note, render
from hookecho.dashboard.pages.page import Page, Shown
from hookecho.dashboard.plots.charts import ChartView, charts_painter
from hookecho.dashboard.plots.radar import RadarGrid
from hookecho.dashboard.plots.soundings import AttributedSkewT
from hookecho.dashboard.runtime.scheduler import Job
from hookecho.dashboard.runtime.tab import Paint, in_turn
from hookecho.dashboard.scenes.deletion import deletion_chart
from hookecho.dashboard.scenes.grid import Display
from hookecho.dashboard.scenes.scene import Block, Scene
from hookecho.dashboard.scenes.sheets import as_dataset, distance_chart, sanity_sheets, set_sheet
from hookecho.dashboard.scenes.sounding import index_rows
from hookecho.dashboard.scenes.storms import Sheet, sheets_scene
from hookecho.dashboard.state.view import LISTED, Choices, Explainer, State
from hookecho.dashboard.state.workspace import RADAR_ONLY, Environment
from hookecho.dashboard.widgets import choosers
from hookecho.data.bundled import shuffled_twin

_GLIMPSED_STORMS = 12
_DELETED_STORMS = 8
_VIEWS = {"Two sets": "sets", "A set, optimised": "optimised", "Sanity checks": "sanity"}
_SETS = choosers.SET_NAMES | {"The current list": LISTED}
_TITLES = {name: title for title, name in _SETS.items()}


def _first_set(state: State) -> str:
    return LISTED if state.cases == "all" else "best-hits"


def _default_kernel(state: State) -> str:
    model = state.workspace.model
    return model.default_kernel if model.kernels else ""


class Request(NamedTuple):
    """The sets, and what is done with them."""

    compare: Annotated[str, param.Selector(objects=list(_VIEWS.values()))]
    first: Annotated[str, Choices(lambda state: list(_TITLES), _first_set)]
    second: Annotated[str, param.Selector(objects=list(_TITLES), default="worst-misses")]
    check: Annotated[Any, param.Selector(objects=list(core.CHECKS), default="edge")]
    kernel: Annotated[
        str, Choices(lambda state: list(state.workspace.model.kernels), _default_kernel)
    ]
    cascade: Annotated[bool, param.Boolean()]
    published: Annotated[bool, param.Boolean()]
    sets: tuple[tuple[str, tuple[int, ...]], ...]
    environment: Environment | None
    explainer: Explainer
    optimiser: Settings


class Look(NamedTuple):
    """The panels on show."""

    display: Display


class Result(NamedTuple):
    """The composites and a few words on them. A sanity check also has its own result."""

    sheets: list[Sheet]
    words: str = ""
    check: xr.Dataset | None = None
    deletion: xr.Dataset | None = None


class _Column:
    """One block: its title, its panels and its skew-T."""

    def __init__(self) -> None:
        self.title = Live()
        self.radar = RadarGrid()
        self._caption = Live()
        self._skewt: AttributedSkewT | None = None
        self.top = grids.grid(
            self.title, self.radar.view, self._caption, rows="auto 1fr auto", gap=2
        )
        self.bottom = grids.grid()

    def painter(self, block: Block) -> Paint:
        def paint() -> None:
            self.title.html = note("", block.title)
            self._caption.html = note(block.panels.caption)

        return in_turn(self.radar.painter(block.panels), paint)

    def sounding_painter(self, block: Block) -> Paint:
        skewt = self._skewt or AttributedSkewT()

        def mount() -> None:
            if self._skewt is not skewt:
                self._skewt = skewt
                self.bottom.objects = [skewt.view]

        return in_turn(skewt.painter(block.sounding), mount)


class CompositesPage(Page):
    """Composites of case sets, which are always of the forecast and never of a neuron."""

    key = "composites"
    title = "Composites"
    summary = "What a set of storms has in common, and whether its map survives the sanity checks."
    working = "Compositing"
    request_type = Request
    look_type = Look

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.columns = [_Column() for _ in range(3)]
        self.words = Live()
        self.indices = Live()
        self._charts = [ChartView(), ChartView()]
        self._top = grids.grid(
            *(column.top for column in self.columns), gap=14, grid_auto_rows="minmax(0,1fr)"
        )
        self._soundings = grids.grid(*(column.bottom for column in self.columns), gap=14)
        self._chart_cells = [grids.grid(chart.view) for chart in self._charts]
        self._chart_row = grids.grid(*self._chart_cells, gap=14)
        self._main = grids.grid(self._top, self._soundings, self._chart_row)

        parameters = state.param
        checks = {kind.title: name for name, kind in core.CHECKS.items()}
        self._second = grids.row(controls.select(parameters.second, "Beside", _SETS))
        self._check = grids.row(controls.select(parameters.check, "Check", checks))
        self._layer = grids.stack(
            controls.select(parameters.kernel, "Layer to randomise"),
            controls.switch(parameters.cascade, "…and all after it"),
        )
        self._published = grids.row(controls.switch(parameters.published, "As published"))
        self._method = grids.stack(*choosers.method(state))
        side = grids.stack(
            controls.select(parameters.compare, "Show", _VIEWS),
            controls.select(parameters.first, "Storms", _SETS),
            *(self._second, self._check, self._layer, self._method, self._published, self.words),
            self.indices,
        )
        self.view = grids.columns(side, self._main, None, self.cover)

    def arrange(self) -> None:
        """Show the controls of the chosen view and check."""
        state = self.state
        is_check = state.compare == "sanity"
        settings = core.CHECKS[state.check].settings if is_check else ("preset",)
        grids.show(self._second, state.compare == "sets")
        grids.show(self._check, is_check)
        grids.show(self._layer, "layer" in settings)
        grids.show(self._published, "preset" in settings)
        grids.show(self._method, state.compare != "optimised")
        if not self.shown:
            self.words.html = ""
            self.indices.html = ""

    def narrowed(self, request: Request) -> Request:
        """Keep only the sets and the settings that the chosen view uses."""
        names = [request.first, request.second] if request.compare == "sets" else [request.first]
        rows = dict(request.sets)
        unused: dict[str, Any] = {"sets": tuple((k, rows[k]) for k in dict.fromkeys(names))}
        unused["explainer" if request.compare == "optimised" else "optimiser"] = None
        if request.compare != "sanity":
            unused["check"] = None
        if request.compare != "sanity" or request.check != "parameters":
            unused |= {"kernel": "", "cascade": False}
        return request._replace(first="", second="", **unused)

    def compute(self, request: Request, job: Job) -> Result:
        """Work out a first picture from a few storms, and then the whole."""
        sets = {}
        for name, rows in request.sets:
            if not rows:
                raise core.HookechoError(
                    f"{_TITLES[name]} has no storm in it. Choose another set, or loosen the filters"
                )
            sets[_TITLES[name]], remark = self.workspace.placed(list(rows), request.environment)
            if remark:
                raise core.HookechoError(remark)
        view = self._optimised if request.compare == "optimised" else self._sets
        glimpse = {
            name: storms.isel(storm=slice(_GLIMPSED_STORMS)) for name, storms in sets.items()
        }
        job(value=view(request, glimpse, job)._replace(words="A first look. The rest follows…"))
        return (self._sanity if request.compare == "sanity" else view)(request, sets, job)

    def _sets(self, request: Request, sets: dict[str, xr.Dataset], job: Job) -> Result:
        settings: Any = request.explainer.settings, _preset(request), job
        pairs = [
            core.composite_set(self.workspace.model, each, *settings) for each in sets.values()
        ]
        return Result([set_sheet(name, *pair) for name, pair in zip(sets, pairs, strict=True)])

    def _optimised(self, request: Request, sets: dict[str, xr.Dataset], job: Job) -> Result:
        (storms,) = sets.values()
        settings = dict(request.optimiser)
        columns = core.composite_optimised(
            self.workspace.model, storms, _preset(request), job, **settings
        )
        used = columns["Constrained"].attrs
        words = (
            f"Toward {used['target']:.0%}, in {used['steps']} steps. The constraints are λ size "
            f"{used['l2']:g}, bounds {used['minmax']:g} and roughness {used['roughness']:g}. "
            "Change these on the Optimise page."
        )
        return Result([set_sheet(*column) for column in columns.items()], words)

    def _sanity(self, request: Request, sets: dict[str, xr.Dataset], job: Job) -> Result:
        workspace = self.workspace
        model = workspace.model
        (storms,) = sets.values()
        offered = {"layer": request.kernel, "cascade": request.cascade, "preset": _preset(request)}
        taken = core.CHECKS[request.check].settings
        settings: dict[str, Any] = {name: offered[name] for name in offered if name in taken}
        if "shuffled" in taken:
            fit = partial(shuffled_twin, model, workspace.storms, job)
            settings["shuffled"] = workspace.once("shuffled", fit)
        method = request.explainer.settings
        check = core.sanity_check(model, storms, request.check, method, progress=job, **settings)
        result = Result(sanity_sheets(check), check.attrs["verdict"], check)
        job(value=result)
        few = storms.isel(storm=slice(_DELETED_STORMS))
        baseline: Any = request.explainer.baseline
        curves = partial(core.deletion_curves, model, few, baseline=baseline, progress=job)
        key = ("deletion", request.sets, request.environment, baseline)
        return result._replace(deletion=workspace.once(key, curves))

    def scene(self, result: Result, look: Look) -> Scene:
        """Put the composites side by side. A dummy's map has its own contour levels."""
        workspace = self.workspace
        levels: Any = "shared" if result.check is None else "own"
        scene = sheets_scene(
            result.sheets, workspace.grid, look.display, levels, workspace.find_indices
        )
        charts = []
        if result.check is not None and "distance" in result.check:
            charts.append(distance_chart(result.check))
        if result.deletion is not None:
            charts.append(deletion_chart(result.deletion))
        return replace(scene, charts=charts, notes=[*filter(None, [result.words]), *scene.notes])

    def dataset(self, shown: Shown) -> xr.Dataset:
        """Return the composites, with all that a check found."""
        result: Result = shown.result
        exported = as_dataset(result.sheets)
        if result.check is None or result.deletion is None:
            return exported
        found = result.check.drop_vars(["radar", "actual", "dummy"])
        curves = result.deletion.rename({name: f"deletion_{name}" for name in result.deletion})
        return exported.assign(found).assign(curves)

    def painter(self, shown: Shown) -> Paint:
        """Paint each block in a column, over either its sounding or the charts."""
        scene: Scene = shown.scene
        count = len(scene.blocks)
        columns = list(zip(self.columns, scene.blocks, strict=False))
        has_soundings = any(block.sounding and block.sounding.profile for block in scene.blocks)
        has_soundings = has_soundings and shown.request.compare != "sanity"
        # Blocks of one row of panels are larger one above another.
        is_stacked = len(scene.blocks[0].panels.rows) == 1 and not (has_soundings or scene.charts)
        paints = [column.painter(block) for column, block in columns]
        if has_soundings:
            paints += [column.sounding_painter(block) for column, block in columns]
        others = [each for each in scene.notes if each != shown.result.words]
        if environment := shown.request.environment:
            others.append(
                "From radar alone." if environment is RADAR_ONLY else "In the dropped sounding."
            )
        words = note("", shown.result.words) + note(" ".join(others), style="warn")
        soundings = [block.sounding for block in scene.blocks if block.sounding and has_soundings]
        names = [block.title.partition(":")[0] for block in scene.blocks]
        indices = render("set_indices", names=names, columns=list(map(index_rows, soundings)))

        def paint() -> None:
            self.words.html = words
            self.indices.html = indices
            for k, column in enumerate(self.columns):
                grids.show(column.top, k < count)
                grids.show(column.bottom, k < count)
            for k, cell in enumerate(self._chart_cells):
                grids.show(cell, k < len(scene.charts))
            _spread(self._top, 1 if is_stacked else count)
            _spread(self._soundings, count if has_soundings else 0)
            _spread(self._chart_row, len(scene.charts))
            rows = (
                "minmax(0,3fr) minmax(0,2fr)" if has_soundings or scene.charts else "minmax(0,1fr)"
            )
            grids.restyle(self._main, {"grid-template-rows": rows})

        return in_turn(paint, *paints, charts_painter(self._charts, scene.charts))


def _preset(request: Request) -> Any:
    return "as-published" if request.published else "default"


def _spread(row: Any, count: int) -> None:
    """Give a row equal columns, or hide it if it has none."""
    grids.restyle(row, {"grid-template-columns": f"repeat({max(count, 1)}, minmax(0,1fr))"})
    grids.show(row, bool(count))
