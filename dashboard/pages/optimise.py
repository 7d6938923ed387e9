"""The Optimise page."""

import time
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from hookecho import core
from hookecho.core.explain.optimize.run import Optimisation
from hookecho.core.explain.optimize.settings import Settings
from hookecho.core.support.threads import use_cores
from hookecho.dashboard import tabs
from hookecho.dashboard.pages.page import SheetPage, ready
from hookecho.dashboard.plots.changes import ChangedSkewT, Curves
from hookecho.dashboard.plots.radar import Picture, RadarGrid
from hookecho.dashboard.plots.scales import field_scale, largest, round_up, signed_scale
from hookecho.dashboard.sheets import Sheet
from hookecho.dashboard.state import State
from hookecho.dashboard.tasks import Paint
from hookecho.dashboard.widgets import controls, layout
from hookecho.dashboard.widgets.download import netcdf_download
from hookecho.dashboard.widgets.environment import sounding_source
from hookecho.dashboard.widgets.headline import headline
from hookecho.dashboard.widgets.lambdas import lambda_controls
from hookecho.dashboard.widgets.live import Live, render
from hookecho.dashboard.work_queue import Work
from hookecho.dashboard.workspace import Aim, Workspace

# Each row of the realism table: its key, title and format, and the value above which it is flagged.
_REALISM = [
    ("probability", "Probability", "{:.1%}", np.inf),
    ("radar_change", "Radar change, RMS σ", "{:.3f}", np.inf),
    ("sounding_change", "Sounding change, RMS σ", "{:.3f}", np.inf),
    ("violations", "Values out of bounds", "{:,}", 0),
    ("superadiabatic_layers", "Superadiabatic layers", "{}", np.inf),
    ("new_superadiabatic_layers", "…of which new", "{}", 0),
    ("humidity_mismatch", "Humidities disagree by", "{:.0%}", 0.02),
]


class Run(NamedTuple):
    """An optimisation as far as it has got."""

    row: int
    aim: Aim | None
    settings: Settings
    start: xr.Dataset
    result: xr.Dataset

    @property
    def finished(self) -> bool:
        return self.result.sizes["step"] > self.settings.steps

    def describe(self) -> str:
        s = self.settings
        return (
            f"{self.start['storm'].item()}, seed {s.seed}, target {s.target:.0%}, λ {s.l2:g} / "
            f"{s.minmax:g} / {s.roughness:g}, {s.steps} steps of {s.rate:g}"
            f"{', physical' if s.physical else ''}"
        )


def _optimise(workspace: Workspace, view: SimpleNamespace, work: Work) -> Run:
    use_cores(1)  # one storm gains little from more, and the browser has frames to draw
    storm, _ = workspace.scan(view.storm, view.environment)
    optimisation = Optimisation(workspace.aimed(view.aim), storm, view.optimiser)
    so_far = partial(Run, view.storm, view.aim, view.optimiser, optimisation.start)
    due = 0.0
    for step in optimisation:
        is_due = time.monotonic() >= due
        work(step.number, view.optimiser.steps, so_far(optimisation.result()) if is_due else None)
        due = time.monotonic() + tabs.news_interval() if is_due else due
    return so_far(optimisation.result())


class OptimisePage(SheetPage):
    key = "optimise"
    title = "Optimise"
    summary = "The least change to this storm that would bring its forecast to the target."
    follows = ("storm", "environment", "aim", "optimiser", "fields", "height", "palette")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._running = self.heavy(self._prepare)
        self._run: Run | None = None
        self._pinned: Run | None = None
        self._radar = RadarGrid(self.workspace.x, self.workspace.y)
        self._skewt, self._curves = ChangedSkewT(), Curves()
        self._headline, self._caption = (
            Live(lambda _: state.param.update(aim=None), **layout.FILL),
            Live(),
        )
        self._source, self._realism = Live(), Live()
        self._pin = layout.button("Pin", self._toggle_pin, disabled=True)
        self._download = netcdf_download(
            self.session, "optimised.nc", lambda: ready(self._run).result
        )
        # The storm shows at once, even if its run has to wait in the queue.
        view, (storm, _) = state.snapshot(), self.workspace.scan(state.storm, None)
        waiting = Run(view.storm, view.aim, view.optimiser, storm, storm)
        self._radar.show(self._radar.frame(self._pictures(view, [waiting])))

    def __panel__(self) -> Any:
        side = layout.stack(
            *lambda_controls(self.state),
            controls.height(self.state),
            layout.row(self._pin, self._download),
        )
        centre = layout.grid(
            self._headline,
            self._radar.view,
            self._caption,
            self._curves.view,
            rows="auto 1fr auto clamp(130px,19vh,230px)",
            gap=4,
        )
        sounding = layout.grid(self._source, self._skewt.view, self._realism, rows="auto 1fr auto")
        return layout.grid(
            side, centre, sounding, columns=f"{layout.SIDE} 1fr {layout.SOUNDING}", gap=12
        )

    def _toggle_pin(self) -> None:
        self._pinned = None if self._pinned else self._run
        self._pin.label = "Unpin" if self._pinned else "Pin"
        self.refresh()

    def refresh(self) -> None:
        view = self.state.snapshot()
        asked = (
            self.workspace.key,
            "optimise",
            view.storm,
            view.environment,
            view.aim,
            view.optimiser,
        )
        self._running.start(asked, "Optimising", partial(_optimise, self.workspace, view))

    def sheets(self) -> list[Sheet]:
        run, pinned = ready(self._run), self._pinned
        sheets = [
            Sheet("Original", run.start.assign_attrs(caveat=run.result.caveat)),
            Sheet("Optimised", run.result),
        ]
        return sheets + ([Sheet("Pinned", pinned.result)] if pinned else [])

    def _pictures(self, view: SimpleNamespace, runs: list[Run]) -> list[list[Picture]]:
        workspace, height = self.workspace, view.height
        before, after = workspace.on_grid(runs[0].start), workspace.on_grid(runs[0].result)
        changes = [workspace.on_grid(run.result) - workspace.on_grid(run.start) for run in runs]
        rows: list[list[Picture]] = [[] for _ in range(2 + len(runs))]
        for field in view.fields:
            scale = field_scale(workspace.fields[field], view.palette)
            reach = max(largest(change[field, height]) for change in changes) * scale.factor
            signed = signed_scale(round_up(max(0.7 * reach, scale.high / 100)), scale)
            label = f"Original, {workspace.heights[height] / 1000:g} km"
            rows[0].append(Picture(before[field, height], scale, label))
            rows[1].append(Picture(after[field, height], scale, "Optimised"))
            for row, change, label in zip(
                rows[2:], changes, ("Difference", "Pinned"), strict=False
            ):
                row.append(Picture(change[field, height], signed, label))
        return rows

    def _prepare(self, run: Run) -> Paint:
        view, model, pinned = self.state.snapshot(), self.workspace.model, self._pinned
        runs = [run, pinned] if pinned else [run]
        frame = self._radar.frame(self._pictures(view, runs))
        original = core.storm_profile(run.start)
        skewt = self._skewt.prepare(original, *(core.storm_profile(each.result) for each in runs))
        curves = self._curves.prepare(run.settings.steps, *(each.result for each in runs))

        history = run.result["probability_history"].values[0]
        notes = ["done" if run.finished else f"step {len(history) - 1} of {run.settings.steps}"]
        notes += (
            [] if run.settings.seed == "storm" else [f"from {run.settings.seed}, not this storm"]
        )
        notes += [] if run.result["sounding_used"].item() else ["radar-only forecast"]
        probability = run.result["probability"].item()
        top = headline(
            self.workspace, run.row, run.start, probability, notes, run.aim, start=history[0]
        )
        checks = {
            name: {
                key: value.item()
                for key, value in core.realism(model, each.start, each.result).items()
            }
            | {"probability": each.result["probability"].item()}
            for name, each in zip(("This run", "Pinned"), runs, strict=False)
        }
        realism = render("realism", rows=_REALISM, runs=checks, pinned=pinned and pinned.describe())
        origin = (
            sounding_source(run.start, original) if run.settings.seed == "storm" else "synthetic"
        )
        key = ". Thin: original. Thick: optimised. Right: the change." if original else ""
        source = render("source", source=origin + key, action="", remark="")

        def paint() -> None:
            self._run = run
            self._radar.show(frame)
            skewt()
            curves()
            self._headline.html, self._realism.html, self._source.html = top, realism, source
            self._caption.html = render(
                "note", text="The lower colour bars are for the difference."
            )
            self._download.disabled = not run.finished
            self._pin.disabled = not (run.finished or pinned)

        return paint
