"""The Optimise page."""

from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np
import param
import xarray as xr

from hookecho import core
from hookecho.core.explain.optimize.run import Optimisation, drawn_from
from hookecho.core.explain.optimize.settings import PLAIN_ONLY, Settings, checked_settings
from hookecho.core.support.threads import use_cores
from hookecho.dashboard.layout import controls, grids
from hookecho.dashboard.layout.live import Live, note, render
from hookecho.dashboard.pages.page import Page, Shown
from hookecho.dashboard.plots.charts import ChartView, charts_painter
from hookecho.dashboard.plots.radar import RadarGrid
from hookecho.dashboard.plots.soundings import ChangedSkewT
from hookecho.dashboard.runtime.scheduler import Job
from hookecho.dashboard.runtime.tab import Paint, in_turn
from hookecho.dashboard.scenes.change import change_terms
from hookecho.dashboard.scenes.grid import Display
from hookecho.dashboard.scenes.optimisation import RUN_NAMES, Run, nearest_storm, optimisation_scene
from hookecho.dashboard.scenes.scene import Scene
from hookecho.dashboard.scenes.sheets import prefixed
from hookecho.dashboard.scenes.sounding import source
from hookecho.dashboard.state.likeness import PLAIN, sample_of, sources
from hookecho.dashboard.state.view import UNLINKED, Choices, State
from hookecho.dashboard.state.workspace import Aim, Environment
from hookecho.dashboard.widgets import choosers
from hookecho.dashboard.widgets.downloads import Downloads
from hookecho.dashboard.widgets.headline import headline
from hookecho.dashboard.widgets.lambdas import HoldToggles, LambdaControls

# Each row of the realism table has a key, a title, a format, and a value above which it is flagged.
_REALISM = [
    ("probability", "Probability", "{:.1%}", np.inf),
    ("radar_change", "Radar change, RMS σ", "{:.3f}", np.inf),
    ("violations", "Values out of bounds", "{:,.0f}", 0),
]
_SOUNDING_REALISM = [
    ("sounding_change", "Sounding change, RMS σ", "{:.3f}", np.inf),
    ("superadiabatic_layers", "Superadiabatic layers", "{:.0f}", np.inf),
    ("new_superadiabatic_layers", "…of which new", "{:.0f}", 0),
    ("humidity_mismatch", "Humidities disagree by", "{:.0%}", 0.02),
]


class Request(NamedTuple):
    """The storm, and the settings of its optimisation."""

    storm: int
    environment: Environment | None
    aim: Aim | None
    optimiser: Settings
    like: Annotated[str, Choices(lambda state: [*sources(state), PLAIN])]


class Look(NamedTuple):
    """The panels on show, how much of the change they have, and the run that is kept for comparison."""

    fields: tuple[str, ...]
    height: float
    palette: str
    share: Annotated[float, param.Number(default=1.0, bounds=(0, 1))]
    pinned: Annotated[Run | None, param.Parameter(precedence=UNLINKED)]


def _likeness(run: Run) -> str:
    """Write where a storm-like change came from, how large it is, and which storm is the nearest."""
    if run.nearest is None:
        return ""
    size = run.result["change_size"].item()
    return f"The change is {size:.1f} σ among similar {drawn_from(run.result)}. {run.likeness()}"


class OptimisePage(Page):
    """Backward optimisation of one storm, shown as it goes."""

    key = "optimise"
    title = "Optimise"
    summary = "The least change to this storm that would bring its forecast to the target."
    working = "Optimising"
    shares_scenes = True
    request_type = Request
    look_type = Look

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.radar = RadarGrid()
        self.headline = Live(lambda _: state.stop_aiming(), **grids.FILL)
        self.realism = Live()
        self.terms = Live()
        self.likeness = Live()
        self._sources = sources(state)
        self.lambdas = LambdaControls(state, self._sources)
        self.holds = HoldToggles(state)
        self._source = Live()
        self._curves = [ChartView(), ChartView()]
        self._skewt = ChangedSkewT() if self.workspace.model.spec.sounding else None
        self._pin = controls.button("Pin", self.toggle_pin)
        self._downloads = Downloads(state.tab)
        download = controls.button("Download", self._download)
        height = choosers.height(state)
        buttons = grids.row(
            *height, self._pin, download, columns="1fr " * len(height) + "auto auto"
        )
        side = grids.stack(
            *self.lambdas.views,
            self.holds.view,
            controls.slider(state.param.share, "From original to result", 0.05),
            buttons,
            self.likeness,
        )
        beside = [self.terms, *(chart.view for chart in self._curves)]
        right = None
        if self._skewt:
            self.right_column = "Sounding"
            right = grids.grid(self._source, self._skewt.view, self.realism, rows="auto 1fr auto")
        else:
            beside.insert(1, self.realism)
        column = grids.grid(*beside, rows="auto " * (len(beside) - 2) + "1fr 1fr")
        below = grids.grid(self.radar.view, column, columns="1fr clamp(250px,16vw,340px)")
        centre = grids.grid(self.headline, below, rows="auto 1fr", gap=4)
        self.view = grids.columns(side, centre, right, self.cover)

    def toggle_pin(self) -> None:
        """Keep the finished run for comparison, or let go of the one that is kept."""
        if self.state.pinned:
            self.state.pinned = None
        elif self.shown and self.shown.is_final:
            self.state.pinned = self.shown.result

    def _download(self) -> None:
        self._downloads.netcdf("optimised.nc", self.exportable, lambda shown: shown.scene.changed)

    def arrange(self) -> None:
        """Show the preset's controls, and name the pin's button after what it would do."""
        self.lambdas.arrange()
        self._pin.label = "Unpin" if self.state.pinned else "Pin"

    def narrowed(self, request: Request) -> Request:
        """Leave out of a storm-like run the settings whose controls are hidden."""
        if request.like == PLAIN:
            return request
        shown = request.optimiser.model_dump(exclude={*PLAIN_ONLY, "steps", "physical"})
        return request._replace(optimiser=checked_settings(shown, is_storm_like=True))

    def compute(self, request: Request, job: Job) -> Run:
        """Optimise the storm, reporting it as it stands now and then."""
        use_cores(1)  # One storm gains little from more, and the browser has frames to draw.
        storm = self.workspace.scan(request.storm, request.environment).storm
        model = self.workspace.aimed(request.aim)
        like = None
        if request.like != PLAIN:
            like = sample_of(self._sources[request.like], self.workspace.model, job)
        optimisation = Optimisation(model, storm, request.optimiser, like)

        def as_it_stands() -> Run:
            result = optimisation.result()
            nearest = nearest_storm(self.workspace.model, result, like.storms) if like else None
            return Run(optimisation.start, result, nearest, model)

        for step in optimisation:
            is_due = job.report_is_due or not step.number
            job(step.number, request.optimiser.steps, as_it_stands() if is_due else None)
        run = as_it_stands()
        change_terms(
            (run.start, run.result), self.workspace.find_indices
        )  # The indices are now kept.
        return run

    def scene(self, result: Run, look: Look) -> Scene:
        """Set the storm beside its original, and beside any pinned run."""
        display = Display(look.fields, (look.height,), palette=look.palette)
        if look.share < 1 and result.model:
            result = replace(
                result, result=core.partway(result.model, result.start, result.result, look.share)
            )
        runs = [result, look.pinned] if look.pinned else [result]
        return optimisation_scene(runs, self.workspace.grid, display, self.workspace.find_indices)

    def _runs(self, shown: Shown) -> list[Run]:
        """Return the run with as much of its change as is on show, and any pinned one."""
        run = replace(shown.result, result=shown.scene.changed)
        return [run, shown.look.pinned] if shown.look.pinned else [run]

    def dataset(self, shown: Shown) -> xr.Dataset:
        """Return the run with `original_` and `difference_` variables, and a `pinned_` one likewise."""
        fields = [name for each in self.workspace.model.spec.inputs for name in each.names]

        def whole(run: Run) -> xr.Dataset:
            before = run.start[[name for name in fields if name in run.start]]
            change = run.result[list(before)].reset_coords(drop=True) - before
            parts = prefixed(before, "original").merge(prefixed(change, "difference"))
            return run.result.assign(parts)

        exported = whole(self._runs(shown)[0])
        if shown.look.pinned:
            pinned = prefixed(whole(shown.look.pinned), "pinned")
            name = shown.look.pinned.start["storm"].item()
            exported = exported.assign(pinned).assign_attrs(pinned.attrs, pinned_storm=name)
        return exported

    def _headline(self, shown: Shown) -> str:
        request: Request = shown.request
        result = shown.scene.changed
        history = result["probability_history"].values[0]
        notes = [
            "done" if shown.is_final else f"step {len(history) - 1} of {request.optimiser.steps}"
        ]
        if request.optimiser.seed != "storm":
            notes.append(f"from {request.optimiser.seed}, not this storm")
        if self._skewt and not result["sounding_used"].item():
            notes.append("radar-only forecast")
        compass = shown.scene.blocks[0].panels.compass
        about = result["probability"].item(), compass, notes, request.aim
        return headline(self.workspace, request.storm, *about, start=history[0])

    def _realism(self, shown: Shown) -> str:
        checks = {}
        for name, run in zip(RUN_NAMES, self._runs(shown), strict=False):
            found = core.realism(self.workspace.model, run.start, run.result)
            checks[name] = {key: value.item() for key, value in found.items()}
            checks[name]["probability"] = run.result["probability"].item()
        rows = _REALISM + _SOUNDING_REALISM if self._skewt else _REALISM
        pinned = shown.look.pinned
        return render("realism", rows=rows, runs=checks, pinned=pinned and pinned.settings())

    def painter(self, shown: Shown) -> Paint:
        """Paint the panels, the words and the sounding."""
        block = shown.scene.blocks[0]
        top = self._headline(shown)
        terms = render("terms", terms=shown.scene.terms)
        likeness = note(_likeness(shown.result))
        origin = "none"
        if block.sounding:
            origin = (
                source(block.sounding) if shown.request.optimiser.seed == "storm" else "synthetic"
            )
            origin += ". Thin: original. Thick: optimised. Right: the change."

        def paint() -> None:
            self.headline.html = top
            self.terms.html = terms
            self.likeness.html = likeness
            self._source.html = render("source", source=origin, action="", remark="")

        skewt = [self._skewt.painter(block.sounding)] if self._skewt else []
        return in_turn(self.radar.painter(block.panels), paint, *skewt)

    def details(self, shown: Shown) -> Paint:
        """Paint the curves and the table of realism."""
        realism = self._realism(shown)
        curves = charts_painter(self._curves, shown.scene.charts)
        return in_turn(lambda: self.realism.param.update(html=realism), curves)
