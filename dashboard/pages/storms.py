"""The Storms page."""

import threading
from collections.abc import Iterator
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from hookecho.core.storms import is_simulated
from hookecho.dashboard.pages.page import Page
from hookecho.dashboard.plots import contours
from hookecho.dashboard.plots.radar import Picture, RadarGrid, edges
from hookecho.dashboard.plots.scales import field_scale, largest, round_up
from hookecho.dashboard.plots.section import Section
from hookecho.dashboard.state import State
from hookecho.dashboard.tasks import Paint, Task
from hookecho.dashboard.widgets import layout
from hookecho.dashboard.widgets.case_list import CaseList
from hookecho.dashboard.widgets.environment import EnvironmentColumn
from hookecho.dashboard.widgets.headline import headline
from hookecho.dashboard.widgets.live import Live, render
from hookecho.dashboard.workspace import Case

_SETTLE = 0.08
"""Seconds after the radar that the slower parts follow, so that they never hold up the next key."""


class StormsPage(Page):
    key = "storms"
    title = "Storms"
    summary = "What the network sees in this storm, and what would move its forecast."
    follows = (
        *("storm", "environment", "fields", "heights", "field", "height", "point", "section"),
        *("smoothing", "saliency", "palette"),
    )

    def __init__(self, state: State) -> None:
        super().__init__(state)
        workspace = self.workspace
        self._task = Task(state.complain)
        self._case = lru_cache(4)(workspace.case)
        self._radar = RadarGrid(workspace.x, workspace.y, self._clicked)
        self._section, self._environment = (
            Section(workspace.x, workspace.heights),
            EnvironmentColumn(state),
        )
        self._headline, self._caption, self._cut = Live(**layout.FILL), Live(), Live()
        self._matrix = Live(self._picked, **layout.FILL)
        self._trend = Live(lambda row: state.param.update(storm=int(row)), **layout.FILL)
        self._settled: object = None
        next(self._draw(state.snapshot(), threading.Event()))()  # the page opens with a picture

    def __panel__(self) -> Any:
        parameters = self.state.param
        controls = layout.stack(
            layout.row(
                layout.select(parameters.saliency, "Saliency"),
                layout.select(parameters.section, "Section"),
            ),
            layout.select(parameters.palette, "Reflectivity colours"),
            layout.slider(parameters.smoothing, "Smoothing, cells", 0.25),
            gap=8,
        )
        radar = layout.grid(self._radar.view, self._caption, rows="1fr auto", gap=0)
        section = layout.grid(self._cut, layout.plot(self._section.figure), rows="auto 1fr", gap=0)
        centre = layout.grid(
            self._headline,
            layout.grid(radar, self._matrix, columns="1fr clamp(124px,9vw,170px)"),
            layout.grid(section, self._trend, controls, columns="3fr 2fr 200px"),
            rows="58px 1fr clamp(142px,19vh,230px)",
            gap=4,
        )
        columns = "clamp(236px,15vw,290px) 1fr clamp(340px,25vw,500px)"
        return layout.grid(CaseList(self.state), centre, self._environment, columns=columns, gap=12)

    def _clicked(self, row: int, column: int, x: float, y: float) -> None:
        state, workspace = self.state, self.workspace
        point = (int(np.abs(workspace.y - y).argmin()), int(np.abs(workspace.x - x).argmin()))
        state.param.update(field=state.fields[column], height=state.heights[::-1][row], point=point)

    def _picked(self, kind: str, *numbers: str) -> None:
        if kind == "panel":
            self.state.param.update(field=int(numbers[0]), height=int(numbers[1]))
        else:
            self.state.toggle(kind, int(numbers[0]))

    def refresh(self) -> None:
        self._task.start(partial(self._draw, self.state.snapshot()))

    def _draw(self, view: SimpleNamespace, cancelled: threading.Event) -> Iterator[Paint]:
        case = self._case(view.storm, view.environment, view.saliency)
        smooth = contours.smoothed(case.saliency, view.smoothing)
        levels = () if view.saliency == "off" else contours.contour_levels(smooth)
        scales = [field_scale(name, view.palette) for name in self.workspace.fields]

        def picture(field: int, *index: Any, label: str = "") -> Picture:
            at = (field, *index)
            return Picture(
                case.radar[at], scales[field], label, case.saliency[at], smooth[at], levels
            )

        # Until a point is clicked, the section goes through the storm's strongest saliency.
        strength = np.nan_to_num(np.abs(smooth)).sum(axis=(0, 1))
        row, column = view.point or np.unravel_index(strength.argmax(), strength.shape)
        x, y = self.workspace.x, self.workspace.y
        if view.section == "along":
            along, index, where = (
                x,
                np.s_[:, row, :],
                f"along the motion, y = {y[row] / 1000:.1f} km",
            )
            cut = (list(edges(x / 1000)), [y[row] / 1000] * 2)
        else:
            along, index, where = (
                y,
                np.s_[:, :, column],
                f"across the motion, x = {x[column] / 1000:.1f} km",
            )
            cut = ([x[column] / 1000] * 2, list(edges(y / 1000)))

        heights, km = view.heights[::-1], self.workspace.heights / 1000
        pictures = [[picture(f, h, label=f"{km[h]:g} km") for f in view.fields] for h in heights]
        focus = (heights.index(view.height), view.fields.index(view.field))
        frame = self._radar.frame(pictures, cut, focus)
        top, caption = self._top(view, case), self._legend(view, levels)

        def paint_radar() -> None:
            self._radar.show(frame)
            self._headline.html, self._caption.html = top, caption

        yield paint_radar
        if cancelled.wait(_SETTLE):
            return

        sliced = picture(view.field, *index)
        section, matrix = self._section.prepare(sliced, along), self._sums(view, case)
        subject = (view.storm, view.environment, view.saliency)
        fresh = subject != self._settled
        trend = self._track(view) if fresh else self._trend.html
        environment = self._environment.prepare(case, view.environment) if fresh else None

        def paint_rest() -> None:
            section()
            self._cut.html = render("note", title=sliced.scale.title, text=where)
            self._matrix.html, self._trend.html, self._settled = matrix, trend, subject
            if environment:
                environment()

        yield paint_rest

    def _top(self, view: SimpleNamespace, case: Case) -> str:
        if case.explanation is None:
            return headline(self.workspace, view.storm, case.storm, np.nan, ["no forecast"])
        forecast = case.explanation.variables
        notes = [] if forecast["sounding_used"].values[0] else ["radar-only forecast"]
        if view.environment and not notes:
            notes = ["in another environment"]
        probability = forecast["probability"].values[0]
        return headline(self.workspace, view.storm, case.storm, probability, notes)

    def _legend(self, view: SimpleNamespace, levels: tuple[float, ...]) -> str:
        width = np.ptp(edges(self.workspace.x)) / 1000
        what = "logit" if view.saliency == "logit" else "probability"
        text = f"{width:g} km wide. Grey: not observed."
        if levels:
            text = f"Solid raises the {what}, dashed lowers: from {levels[0]:g} per σ, doubling. {text}"
        return render("note", text=text)

    def _sums(self, view: SimpleNamespace, case: Case) -> str:
        sums = np.stack([case.saliency.clip(min=0), case.saliency.clip(max=0)], -1).sum(axis=(2, 3))
        widths = 50 * np.nan_to_num(np.abs(sums)) / (largest(sums) or 1)
        return render(
            "matrix",
            fields=[field_scale(name) for name in self.workspace.fields],
            heights=[f"{height / 1000:g}" for height in self.workspace.heights],
            sums=sums.tolist(),
            widths=widths.round().tolist(),
            shown_fields=view.fields,
            shown_heights=view.heights,
            focus=(view.field, view.height),
        )

    def _track(self, view: SimpleNamespace) -> str:
        workspace = self.workspace
        rows = workspace.track(view.storm)
        probability = workspace.probability[rows]
        if view.environment or np.isnan(probability).any():
            probability = workspace.forecast(rows, view.environment)
        scans = workspace.table.iloc[rows].assign(row=rows, probability=probability)
        minutes = (scans["time"] - scans["time"].iloc[0]) / pd.Timedelta(minutes=1)
        if minutes.isna().any():
            minutes = pd.Series(np.arange(len(rows)), scans.index)
            when = minutes.map(lambda scan: f"scan {scan + 1}")
        elif is_simulated(workspace.storms):
            when = minutes.map("{:.0f} min".format)
        else:
            when = scans["time"].dt.strftime("%H:%MZ")
        along = minutes / minutes.max() if minutes.max() else 0.5
        shown = scans.assign(along=along, when=when).dropna(subset="probability")
        top = round_up(max(largest(probability), 0.01))
        return render("trend", scans=list(shown.itertuples()), current=view.storm, top=top)
