"""The Storms page."""

import threading
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from hookecho import core
from hookecho.core.dataset.schema import is_simulated
from hookecho.dashboard.library import MASKS
from hookecho.dashboard.pages.page import SheetPage
from hookecho.dashboard.plots.pictures import Pictures
from hookecho.dashboard.plots.radar import Picture, RadarGrid, edges
from hookecho.dashboard.plots.scales import field_scale, largest, round_up
from hookecho.dashboard.plots.section import Section
from hookecho.dashboard.plots.storm_map import StormMap
from hookecho.dashboard.sheets import Sheet
from hookecho.dashboard.state import State
from hookecho.dashboard.tasks import Paint, Task
from hookecho.dashboard.widgets import controls, layout
from hookecho.dashboard.widgets.case_list import CaseList
from hookecho.dashboard.widgets.environment import EnvironmentColumn
from hookecho.dashboard.widgets.headline import headline
from hookecho.dashboard.widgets.live import Live, percent, render
from hookecho.dashboard.workspace import Aim, Case, Environment

_SETTLE = 0.1
"""Seconds after the radar that the slower parts follow, so that they never hold up the next key."""


class _Scan(NamedTuple):
    """A point of the trend along a track."""

    row: int
    label: int
    probability: float
    along: float
    when: str


class StormsPage(SheetPage):
    key = "storms"
    title = "Storms"
    summary = "What the network sees in this storm, and what would move its forecast."
    follows = (
        *("storm", "environment", "aim", "rival", "method", "baseline", "fields", "heights"),
        *("field", "height", "point", "section", "smoothing", "contours", "palette"),
        *("masks", "threshold", "eps", "tolerance"),
    )

    def __init__(self, state: State) -> None:
        super().__init__(state)
        workspace = self.workspace
        self._task, self._later = Task(self.session), Task(self.session)
        self._cases = lru_cache(2)(self._explain)
        self._radar = RadarGrid(workspace.x, workspace.y, self._clicked)
        self._section = Section(workspace.x, workspace.heights)
        self._environment, self._map = EnvironmentColumn(state), StormMap(state)
        self._headline = Live(lambda _: state.param.update(aim=None), **layout.FILL)
        self._caption, self._cut = Live(), Live(styles=layout.DENSE)
        self._matrix = Live(self._picked, **layout.FILL)
        self._trend = Live(
            lambda row: state.param.update(storm=int(row)), styles=layout.DENSE, **layout.FILL
        )
        self._list = CaseList(state)
        self._settled: object = None
        # The page opens with a picture, from the quickest method.
        first = state.snapshot()
        first.explainer, first.method, first.masks, first.rival = core.Method(), "saliency", [], ""
        self._radar_paint(first, *self._cases(*self._subject(first)))[0]()

    def __panel__(self) -> Any:
        state, parameters = self.state, self.state.param
        settings = layout.stack(
            *controls.method(state),
            layout.row(
                layout.select(parameters.section, "Section"),
                layout.select(parameters.palette, "Colours"),
            ),
            layout.slider(parameters.smoothing, "Smoothing, cells", 0.25),
            gap=7,
        )
        radar = layout.grid(self._radar.view, self._caption, rows="1fr auto", gap=0)
        section = layout.grid(self._cut, layout.plot(self._section.figure), rows="auto 1fr", gap=0)
        beside = layout.grid(
            self._matrix, controls.MaskToggles(state, MASKS).view, rows="1fr auto", gap=4
        )
        centre = layout.grid(
            self._headline,
            layout.grid(radar, beside, columns="1fr clamp(130px,9vw,170px)"),
            layout.grid(section, self._trend, settings, columns="3fr 2fr 210px"),
            rows="auto 1fr clamp(142px,19vh,230px)",
            gap=4,
        )
        cases = self._list
        side = layout.grid(cases, self._map.view, rows="1fr 230px") if self._map.located else cases
        return layout.grid(
            side, centre, self._environment, columns=f"{layout.SIDE} 1fr {layout.SOUNDING}", gap=12
        )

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

    @staticmethod
    def _subject(view: SimpleNamespace) -> tuple[Any, ...]:
        return view.storm, view.environment, view.explainer, view.aim, view.rival

    def _explain(
        self,
        row: int,
        environment: Environment | None,
        method: core.Method,
        aim: Aim | None,
        rival: str,
    ) -> tuple[Case, Case | None]:
        case, other = self.workspace.case, self.state.library.models.get(rival)
        own = case(row, environment, method, aim)
        return own, case(row, environment, method, rival=other) if other else None

    def sheets(self) -> list[Sheet]:
        view = self.state.snapshot()
        case, rival = self._cases(*self._subject(view))
        names = (self.workspace.model.spec.name, view.rival)
        return [
            Sheet(
                f"{case.storm['storm'].item()}, {name}: {percent(each.probability)}",
                each.storm,
                each.explanation,
            )
            for name, each in zip(names, (case, rival), strict=True)
            if each
        ]

    def _draw(self, view: SimpleNamespace, cancelled: threading.Event) -> Iterator[Paint]:
        self._later.cancel()
        case, rival = self._cases(*self._subject(view))
        paint, section = self._radar_paint(view, case, rival)
        yield paint
        self._later.follow(lambda _: [self._rest(view, case, *section)], _SETTLE)

    def _radar_paint(
        self, view: SimpleNamespace, case: Case, rival: Case | None
    ) -> tuple[Paint, tuple[Picture, np.ndarray, str]]:
        """Paints the panels and the headline. Also gives the section, its distances and its place."""
        workspace = self.workspace
        picture, other = Pictures(workspace, view, case), rival and Pictures(workspace, view, rival)
        # Until a point is clicked, the section goes through the storm's strongest saliency.
        strength = np.nan_to_num(np.abs(picture.smooth)).sum(axis=(0, 1))
        row, column = view.point or np.unravel_index(strength.argmax(), strength.shape)
        x, y = workspace.x / 1000, workspace.y / 1000
        if view.section == "along":
            section = (
                picture(view.field, slice(None), row),
                workspace.x,
                f"along the motion, y = {y[row]:.1f} km",
            )
            cut = (list(edges(x)), [y[row]] * 2)
        else:
            section = (
                picture(view.field, ..., column),
                workspace.y,
                f"across the motion, x = {x[column]:.1f} km",
            )
            cut = ([x[column]] * 2, list(edges(y)))

        hatch, remark = self._masks(view)
        rows = picture.grid(lambda f, h: {"hatched": hatch(f, h), "rival": other and other(f, h)})
        focus = (view.heights[::-1].index(view.height), view.fields.index(view.field))
        frame = self._radar.frame(rows, cut, focus)
        top = self._top(view, case, rival)
        caption = render(
            "note", text=remark or picture.legend(), style="warn" if remark else "muted"
        )

        def paint() -> None:
            self._radar.show(frame)
            self._headline.html, self._caption.html = top, caption
            self._list.follow()

        return paint, section

    def _masks(self, view: SimpleNamespace) -> tuple[Callable[[int, int], np.ndarray | None], str]:
        """The flagged cells of each panel; or none, and how to make a mask for this model."""
        workspace, library = self.workspace, self.state.library
        if not view.masks:
            return lambda field, height: None, ""
        if view.aim or (name := library.study_of(workspace.model)) is None:
            advice = "hookecho variants tornado --storms TRAINING_STORE --model MODEL --out STUDY"
            remark = (
                f"This model has no masks. Make them with: {advice}, then open with --study STUDY."
            )
            return (
                lambda field, height: None,
                "Masks are of the forecast, not of a neuron." if view.aim else remark,
            )
        comparison = library.comparison(name, view.method)
        fields, heights = (comparison.original[dim].values.tolist() for dim in ("field", "height"))

        def hatch(field: int, height: int) -> np.ndarray | None:
            if workspace.fields[field] not in fields or workspace.heights[height] not in heights:
                return None
            at = (fields.index(workspace.fields[field]), heights.index(workspace.heights[height]))
            return (
                comparison.verdict(view.masks, view.eps, view.tolerance, at).distance
                > view.threshold
            )

        return hatch, ""

    def _rest(
        self, view: SimpleNamespace, case: Case, sliced: Picture, along: np.ndarray, where: str
    ) -> Paint:
        section, matrix = self._section.prepare(sliced, along), self._sums(view, case)
        subject = self._subject(view)
        fresh = subject != self._settled
        trend = self._track(view) if fresh else self._trend.html
        others = (
            [self._environment.prepare(case, view.environment), self._map.prepare(view.storm)]
            if fresh
            else []
        )

        def paint() -> None:
            self._cut.html = render("note", title=sliced.scale.title, text=where)
            self._matrix.html, self._trend.html, self._settled = matrix, trend, subject
            for each in (section, *others):
                each()

        return paint

    def _top(self, view: SimpleNamespace, case: Case, rival: Case | None) -> str:
        notes = [case.remark] if case.remark else []
        if case.explanation is not None and self.workspace.model.spec.sounding:
            used = case.explanation.variables["sounding_used"].values[0]
            notes += (
                ["in another environment"] * bool(view.environment)
                if used
                else ["radar-only forecast"]
            )
        others: dict[str, Any] = {"rival": (view.rival, rival.probability)} if rival else {}
        notes += [f"{view.rival}: {rival.remark}"] if rival and rival.remark else []
        if rival and (caveat := self.state.library.models[view.rival].caveat(case.storm)):
            notes.append(f"{view.rival}: {caveat}")
        return headline(
            self.workspace, view.storm, case.storm, case.probability, notes, view.aim, **others
        )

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
        times = workspace.columns["time"][rows]
        minutes = (times - times[0]) / np.timedelta64(1, "m")
        if np.isnan(minutes).any():
            minutes = np.arange(len(rows))
            when = [f"scan {scan + 1}" for scan in minutes]
        elif is_simulated(workspace.storms):
            when = [f"{each:.0f} min" for each in minutes]
        else:
            when = [f"{time[11:]}Z" for time in np.datetime_as_string(times, "m")]
        along = minutes / minutes.max() if minutes.max() else minutes + 0.5
        columns = zip(rows, workspace.columns["label"][rows], probability, along, when, strict=True)
        scans = [_Scan(*each) for each in columns if np.isfinite(each[2])]
        top = round_up(max(largest(probability), 0.01))
        return render("trend", scans=scans, current=view.storm, top=top)
