"""The Skill page."""

from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import numpy as np
import param
import xarray as xr

from hookecho import core
from hookecho.core.verify.permutation import usual_scans
from hookecho.dashboard.layout import controls, grids
from hookecho.dashboard.layout.live import Live, render
from hookecho.dashboard.pages.page import Page, Shown
from hookecho.dashboard.plots.charts import ChartView, charts_painter
from hookecho.dashboard.runtime.scheduler import Job
from hookecho.dashboard.runtime.tab import Paint, in_turn
from hookecho.dashboard.scenes import scales
from hookecho.dashboard.scenes.permutation import permutation_scene
from hookecho.dashboard.scenes.scene import Axis, Chart, Scene, Series
from hookecho.dashboard.scenes.skill import skill_scene
from hookecho.dashboard.scenes.words import event_noun
from hookecho.dashboard.state.view import Choices, State
from hookecho.dashboard.state.workspace import Environment

# Each cell of the contingency table has an outcome, and says whether the event was forecast.
_CELLS = {
    "hits": (1, True),
    "false_alarms": (0, True),
    "misses": (1, False),
    "correct_nulls": (0, False),
}
_BY_THRESHOLD = {"pod": scales.BLUE, "far": scales.RED, "csi": scales.GREEN}
_UNSHUFFLED = "none"
_SHUFFLED_SCANS = 400


def _views(state: State) -> dict[str, str]:
    views = {"Verification": _UNSHUFFLED, "Importance of each field": "field"}
    vertical = state.workspace.model.spec.radar.vertical
    return views | ({f"Importance of each {vertical}": "height"} if vertical else {})


class Request(NamedTuple):
    """While the store is being scored, its skill is measured again at each tenth."""

    tenths_scored: int
    shuffle: Annotated[Any, Choices(lambda state: list(_views(state).values()))]
    """What permutation importance is by, or "none" for the verification diagrams."""


class Look(NamedTuple):
    """The threshold, and whether other pages have another sounding."""

    cutoff: Annotated[float, param.Number(default=0.2, bounds=(0, 1))]
    environment: Environment | None


def _threshold_chart(scores: xr.Dataset, cutoff: float) -> Chart:
    thresholds = scores["threshold"].values
    series = [Series(np.full(2, cutoff), np.array([0.0, 1.0]), kind="guide", colour=scales.ORANGE)]
    for name, colour in _BY_THRESHOLD.items():
        series.append(Series(thresholds, scores[name].values, name.upper(), colour=colour))
    return Chart("By threshold", Axis("Threshold", (0, 1)), Axis("", (0, 1)), tuple(series), True)


class SkillPage(Page):
    """Verification diagrams, a contingency table and the model's card."""

    key = "skill"
    title = "Skill"
    summary = "Whether the model is good enough to be worth explaining."
    working = "Resampling"
    request_type = Request
    look_type = Look

    def __init__(self, state: State) -> None:
        super().__init__(state)
        model = self.workspace.model
        self._noun = event_noun(model.spec.output.event)
        self._charts = [ChartView() for _ in range(4)]
        self.table = Live(self.list_cell)
        self.about = Live()
        cutoff = controls.slider(state.param.cutoff, f"Forecast {self._noun} at or above", 0.01)
        self._cutoff = grids.row(cutoff)
        side = grids.stack(
            controls.select(state.param.shuffle, "Show", _views(state)),
            self._cutoff,
            self.table,
            self.about,
            Live(html=render("card", spec=model.spec, hash=model.hash)),
        )
        views = [chart.view for chart in self._charts]
        self._grid = grids.grid(*views, columns="1fr 1fr", rows="1fr 1fr", gap=14)
        self.view = grids.columns(side, self._grid, None, self.cover)

    def arrange(self) -> None:
        """Offer the threshold only with the diagrams that have one."""
        grids.show(self._cutoff, self.state.shuffle == _UNSHUFFLED)
        if self.shown and self.shown.request.shuffle != self.state.shuffle:
            self.table.html = ""
            self.about.html = ""

    def narrowed(self, request: Request) -> Request:
        """Importance makes its own forecasts, so it doesn't wait for the store to be scored."""
        return request if request.shuffle == _UNSHUFFLED else request._replace(tenths_scored=10)

    def step(self, by: int) -> None:
        """Move the threshold by a hundredth."""
        self.state.cutoff = float(np.clip(round(self.state.cutoff + by / 100, 2), 0, 1))

    def compute(self, request: Request, job: Job) -> xr.Dataset:
        """Score the forecasts so far, or shuffle a sample's predictors."""
        workspace = self.workspace
        if request.shuffle != _UNSHUFFLED:
            scans = min(_SHUFFLED_SCANS, usual_scans(workspace.model))
            return core.permutation_importance(
                workspace.model, workspace.storms, request.shuffle, scans=scans, progress=job
            )
        scores = core.evaluate(workspace.probability.copy(), workspace.storms, progress=job)
        seen = int(workspace.model.has_seen(workspace.storms).sum())
        provenance = workspace.model.provenance(workspace.storms, "evaluate")
        return scores.assign_attrs(provenance, trained_on=seen)

    def scene(self, result: xr.Dataset, look: Look) -> Scene:
        """Mark the threshold on the diagrams."""
        if "importance" in result:
            return permutation_scene(result)
        scene = skill_scene(result, look.cutoff)
        return replace(scene, charts=[*scene.charts, _threshold_chart(result, look.cutoff)])

    def dataset(self, shown: Shown) -> xr.Dataset:
        """Return the scores at every threshold, or each predictor's importance."""
        return shown.result

    def _words(self, shown: Shown) -> tuple[str, str]:
        """Return the contingency table, and the text under it."""
        scores: xr.Dataset = shown.result
        if "importance" in scores:
            return "", render("permutation", notes=shown.scene.notes, caveat=scores.caveat)
        at = scores.sel(threshold=shown.look.cutoff, method="nearest")
        values = {name: value.item() for name, value in at.items() if not value.ndim}
        table = render("contingency", at=values, noun=self._noun)
        about = render(
            "skill",
            at=values,
            scores=scores.attrs,
            event=self.workspace.model.spec.output.event,
            scoring=shown.request.tenths_scored < 10,
            elsewhere=shown.look.environment,
        )
        return table, about

    def painter(self, shown: Shown) -> Paint:
        """Paint the charts and the words."""
        table, about = self._words(shown)
        charts = shown.scene.charts
        rows = "minmax(0,1fr) " * (len(charts) // 2)

        def paint() -> None:
            self.table.html = table
            self.about.html = about
            grids.restyle(self._grid, {"grid-template-rows": rows})
            for place, view in enumerate(self._charts):
                view.view.visible = place < len(charts)

        return in_turn(paint, charts_painter(self._charts, charts))

    def list_cell(self, cell: str) -> None:
        """Go to the Storms page, on the storms in one cell of the contingency table."""
        label, was_forecast = _CELLS[cell]
        cutoff = round(100 * self.state.cutoff)
        self.state.list_outcome(label, (cutoff, 100) if was_forecast else (0, cutoff))
