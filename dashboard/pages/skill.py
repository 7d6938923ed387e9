"""The Skill page."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from bokeh import models

from hookecho import core
from hookecho.dashboard.pages.page import Page, ready
from hookecho.dashboard.plots import score_lines
from hookecho.dashboard.plots.base import BLUE, NEUTRAL, ORANGE, chart, empty
from hookecho.dashboard.state import State
from hookecho.dashboard.tasks import Paint
from hookecho.dashboard.widgets import layout
from hookecho.dashboard.widgets.live import Live, render, sentence
from hookecho.dashboard.work_queue import Work
from hookecho.dashboard.workspace import Workspace

# Each cell of the contingency table, as (the outcome, whether it was forecast).
_CELLS = {
    "hits": (1, True),
    "false_alarms": (0, True),
    "misses": (1, False),
    "correct_nulls": (0, False),
}


def _evaluate(workspace: Workspace, work: Work) -> xr.Dataset:
    scores = core.evaluate(workspace.probability.copy(), workspace.storms, progress=work)
    seen = int(workspace.model.has_seen(workspace.storms).sum())
    return scores.assign_attrs(
        workspace.model.provenance(workspace.storms, "evaluate"), trained_on=seen
    )


class _Diagram:
    def __init__(self, diagram: score_lines.Diagram) -> None:
        self._diagram, self._title = diagram, Live()
        figure = chart(
            x_range=(0, 1),
            y_range=(0, 1),
            x_axis_label=diagram.x_label,
            y_axis_label=diagram.y_label,
        )
        figure.grid.visible, figure.min_border_right = False, 10
        for (x, y), label, dashed in score_lines.guides(diagram):
            figure.line(x, y, color=NEUTRAL, alpha=0.5, line_dash=[4, 4] if dashed else [])
            figure.text(
                x[-1], y[-1], [label], anchor="top_right", text_font_size="9px", text_color=NEUTRAL
            )
        self._band, self._line, self._mark = empty("x", "y"), empty("x", "y", "at"), empty("x", "y")
        figure.patch("x", "y", source=self._band, color=BLUE, alpha=0.25, line_width=0)
        line = figure.line("x", "y", source=self._line, color=BLUE, width=2)
        figure.scatter("x", "y", source=self._mark, color=ORANGE, size=9)
        figure.add_tools(models.HoverTool(renderers=[line], tooltips="@x{0.000}, @y{0.000} (@at)"))
        self.view = layout.grid(self._title, layout.plot(figure), rows="auto 1fr", gap=2)

    def show(self, scores: xr.Dataset, at: xr.Dataset) -> None:
        diagram, binned = self._diagram, self._diagram is score_lines.RELIABILITY
        self._title.html = render("note", title=score_lines.heading(diagram, scores), text="")
        self._band.data = dict(zip("xy", score_lines.band(diagram, scores), strict=True))
        about = (
            [f"{n:,.0f} scans" for n in scores["count"].values]
            if binned
            else [f"threshold {t:.3g}" for t in scores["threshold"].values]
        )
        self._line.data = {
            "x": scores[diagram.x].values,
            "y": scores[diagram.y].values,
            "at": about,
        }
        self._mark.data = {"x": np.ravel(at[diagram.x]), "y": np.ravel(at[diagram.y])}


class SkillPage(Page):
    key = "skill"
    title = "Skill"
    summary = "Whether the model is good enough to be worth explaining."
    follows = ("cutoff", "listed")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._scoring = self.heavy(self._prepare, self._explain_why)
        self._diagrams = [_Diagram(diagram) for diagram in score_lines.DIAGRAMS]
        self._table, self._about = Live(self._list), Live(**layout.FILL)

    def __panel__(self) -> Any:
        model = self.workspace.model
        card = Live(html=render("card", spec=model.spec, hash=model.hash), **layout.FILL)
        table = layout.stack(
            layout.slider(self.state.param.cutoff, "Forecast a tornado at or above", 0.01),
            self._table,
        )
        diagrams = layout.grid(
            *(each.view for each in self._diagrams), columns="1fr 1fr 1fr", gap=16
        )
        return layout.grid(
            diagrams,
            layout.grid(table, self._about, card, columns="1fr 1fr 1fr", gap=24),
            rows="1fr max(26%,275px)",
        )

    def step(self, by: int) -> None:
        self.state.cutoff = float(np.clip(round(self.state.cutoff + by / 100, 2), 0, 1))

    def refresh(self) -> None:
        workspace = self.workspace
        stage = workspace.scored * 10 // workspace.size  # while scoring goes on, at each tenth
        self._scoring.start(
            (workspace.key, "skill", stage), "Resampling", partial(_evaluate, workspace)
        )

    def _explain_why(self, reason: str) -> None:
        self._about.html = render("note", text=sentence(reason), style="warn prose")

    def _prepare(self, scores: xr.Dataset) -> Paint:
        at = scores.sel(threshold=self.state.cutoff, method="nearest")
        values = {name: value.item() for name, value in at.items() if not value.ndim}
        table = render("contingency", at=values)
        about = render("skill", at=values, scores=scores.attrs, scoring=self.workspace.scoring)

        def paint() -> None:
            for diagram in self._diagrams:
                diagram.show(scores, at)
            self._table.html, self._about.html = table, about

        return paint

    def _list(self, cell: str) -> None:
        workspace, (label, forecast) = self.workspace, _CELLS[cell]
        cutoff = (
            self._scoring.value["threshold"]
            .sel(threshold=self.state.cutoff, method="nearest")
            .item()
        )
        rows = workspace.order("highest")
        probability = workspace.probability[rows].astype(float)
        side = probability >= cutoff if forecast else probability < cutoff
        if len(rows := rows[side & (workspace.table["label"].to_numpy()[rows] == label)]):
            self.state.pick(f"{cell.replace('_', ' ').capitalize()} at {cutoff:.0%}", rows)

    def dataset(self) -> xr.Dataset:
        return ready(self._scoring.value)

    def figure(self) -> Any:
        from hookecho.dashboard.figures import skill_figure

        return skill_figure(self.dataset())
