"""The Optimise page."""

from typing import Annotated, NamedTuple

import numpy as np
import param
import xarray as xr

from hookecho import core
from hookecho.core.explain.optimize.run import Optimisation
from hookecho.core.explain.optimize.settings import Settings
from hookecho.core.support.threads import use_cores
from hookecho.dashboard.layout import controls, grids
from hookecho.dashboard.layout.live import Live, render
from hookecho.dashboard.pages.page import Page, Shown
from hookecho.dashboard.plots.charts import ChartView
from hookecho.dashboard.plots.radar import RadarGrid
from hookecho.dashboard.plots.soundings import ChangedSkewT
from hookecho.dashboard.runtime.scheduler import Job
from hookecho.dashboard.runtime.tab import Paint, in_turn
from hookecho.dashboard.scenes.grid import Display
from hookecho.dashboard.scenes.optimisation import RUN_NAMES, Run, optimisation_scene
from hookecho.dashboard.scenes.scene import Scene
from hookecho.dashboard.scenes.sheets import prefixed
from hookecho.dashboard.scenes.sounding import source
from hookecho.dashboard.state.view import UNLINKED, State
from hookecho.dashboard.state.workspace import Aim, Environment
from hookecho.dashboard.widgets import choosers
from hookecho.dashboard.widgets.downloads import Downloads
from hookecho.dashboard.widgets.headline import headline
from hookecho.dashboard.widgets.lambdas import lambda_controls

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


class Look(NamedTuple):
    """The panels on show, and the run that is kept for comparison."""

    fields: tuple[str, ...]
    height: float
    palette: str
    pinned: Annotated[Run | None, param.Parameter(precedence=UNLINKED)]


def _runs(run: Run, look: Look) -> list[Run]:
    return [run, look.pinned] if look.pinned else [run]


class OptimisePage(Page):
    """Backward optimisation of one storm, shown as it goes."""

    key = "optimise"
    title = "Optimise"
    summary = "The least change to this storm that would bring its forecast to the target."
    working = "Optimising"
    request_type = Request
    look_type = Look

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.radar = RadarGrid()
        self.headline = Live(lambda _: state.stop_aiming(), **grids.FILL)
        self.realism = Live()
        self._source = Live()
        self._curves = [ChartView(), ChartView()]
        self._skewt = ChangedSkewT() if self.workspace.model.spec.sounding else None
        self._pin = controls.button("Pin", self.toggle_pin)
        self._downloads = Downloads(state.tab)
        buttons = grids.row(self._pin, controls.button("Download", self._download))
        side = grids.stack(*lambda_controls(state), *choosers.height(state), buttons)
        curves = [chart.view for chart in self._curves]
        right = None
        if self._skewt:
            self.right_column = "Sounding"
            right = grids.grid(self._source, self._skewt.view, self.realism, rows="auto 1fr auto")
        else:
            curves.append(self.realism)
        below = grids.grid(*curves, columns="1fr " * len(curves))
        rows = "auto 1fr clamp(140px,21vh,250px)"
        centre = grids.grid(self.headline, self.radar.view, below, rows=rows, gap=4)
        self.view = grids.columns(side, centre, right, self.cover)

    def toggle_pin(self) -> None:
        """Keep the finished run for comparison, or let go of the one that is kept."""
        if self.state.pinned:
            self.state.pinned = None
        elif self.shown and self.shown.is_final:
            self.state.pinned = self.shown.result

    def _download(self) -> None:
        self._downloads.netcdf("optimised.nc", self.exportable, lambda shown: shown.result.result)

    def arrange(self) -> None:
        """Name the pin's button after what it would do."""
        self._pin.label = "Unpin" if self.state.pinned else "Pin"

    def compute(self, request: Request, job: Job) -> Run:
        """Optimise the storm, reporting it as it stands now and then."""
        use_cores(1)  # One storm gains little from more, and the browser has frames to draw.
        storm = self.workspace.scan(request.storm, request.environment).storm
        optimisation = Optimisation(self.workspace.aimed(request.aim), storm, request.optimiser)
        for step in optimisation:
            is_due = job.report_is_due or not step.number
            so_far = Run(optimisation.start, optimisation.result()) if is_due else None
            job(step.number, request.optimiser.steps, so_far)
        return Run(optimisation.start, optimisation.result())

    def scene(self, result: Run, look: Look) -> Scene:
        """Set the storm beside its original, and beside any pinned run."""
        display = Display(look.fields, (look.height,), palette=look.palette)
        workspace = self.workspace
        return optimisation_scene(
            _runs(result, look), workspace.grid, display, workspace.find_indices
        )

    def dataset(self, shown: Shown) -> xr.Dataset:
        """Return the run with `original_` and `difference_` variables, and a `pinned_` one likewise."""
        fields = [name for each in self.workspace.model.spec.inputs for name in each.names]

        def whole(run: Run) -> xr.Dataset:
            before = run.start[[name for name in fields if name in run.start]]
            change = run.result[list(before)].reset_coords(drop=True) - before
            parts = prefixed(before, "original").merge(prefixed(change, "difference"))
            return run.result.assign(parts)

        exported = whole(shown.result)
        if shown.look.pinned:
            pinned = prefixed(whole(shown.look.pinned), "pinned")
            name = shown.look.pinned.start["storm"].item()
            exported = exported.assign(pinned).assign_attrs(pinned.attrs, pinned_storm=name)
        return exported

    def _headline(self, shown: Shown) -> str:
        request: Request = shown.request
        result = shown.result.result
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
        for name, run in zip(RUN_NAMES, _runs(shown.result, shown.look), strict=False):
            found = core.realism(self.workspace.model, run.start, run.result)
            checks[name] = {key: value.item() for key, value in found.items()}
            checks[name]["probability"] = run.result["probability"].item()
        rows = _REALISM + _SOUNDING_REALISM if self._skewt else _REALISM
        pinned = shown.look.pinned
        return render("realism", rows=rows, runs=checks, pinned=pinned and pinned.settings())

    def painter(self, shown: Shown) -> Paint:
        """Paint the whole page."""
        block = shown.scene.blocks[0]
        top = self._headline(shown)
        realism = self._realism(shown)
        origin = "none"
        if block.sounding:
            origin = (
                source(block.sounding) if shown.request.optimiser.seed == "storm" else "synthetic"
            )
            origin += ". Thin: original. Thick: optimised. Right: the change."

        def paint() -> None:
            self.headline.html = top
            self.realism.html = realism
            self._source.html = render("source", source=origin, action="", remark="")
            for view, chart in zip(self._curves, shown.scene.charts, strict=True):
                view.show(chart)

        skewt = [self._skewt.painter(block.sounding)] if self._skewt else []
        return in_turn(self.radar.painter(block.panels), paint, *skewt)
