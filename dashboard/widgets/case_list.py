"""The list of cases, with its sets, filters and search."""

import threading
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import panel as pn

from hookecho import core
from hookecho.dashboard.state import EVERY_STORM, PICKED, State
from hookecho.dashboard.tasks import Paint, Task
from hookecho.dashboard.widgets import layout
from hookecho.dashboard.widgets.live import Live, render

_PAGE = 100
_FILTERS = ["cases", "picked", "sort", "outcome", "mode", "percent", "search"]


class Lister:
    """Keeps `state.listed` true to the filters, whichever page is open."""

    def __init__(self, state: State) -> None:
        self._state, self._task = state, Task(state.session)
        state.param.watch(self._changed, [*_FILTERS, "storm"])
        self._task.start(partial(self._filter, False))

    def _changed(self, *events: Any) -> None:
        names = {event.name for event in events}
        if names != {"storm"}:  # a link, or another page, brings its own storm with its filters
            self._task.start(
                partial(self._filter, "storm" not in names and not self._state.restoring)
            )

    def _filter(self, to_first: bool, cancelled: threading.Event) -> Iterator[Paint]:
        scoring = self._state.workspace.scoring
        yield partial(self._relist, self._state.matching(), to_first, scoring)

    def _relist(self, rows: np.ndarray, to_first: bool, scoring: bool) -> None:
        first = {"storm": int(rows[0])} if to_first and len(rows) else {}
        self._state.param.update(listed=rows, **first)
        if scoring:  # the sets keep changing until every storm has its forecast
            self._task.follow(partial(self._filter, False), delay=1.0)


class CaseList(pn.viewable.Viewer):
    """The browser gets one page of the list at a time."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state, self._first = state, 0
        self._list = Live(self._picked, **layout.FILL)
        state.param.watch(lambda *_: self.follow(relisted=True), "listed")
        self.follow(relisted=True)

    def __panel__(self) -> Any:
        parameters, table = self._state.param, self._state.workspace.table
        sets = {kind.title: name for name, kind in core.CASE_SETS.items()} | {
            "All storms": EVERY_STORM,
            "From another page": PICKED,
        }
        filters = [layout.select(parameters.outcome, "Outcome")]
        if "mode" in table:
            filters.append(layout.select(parameters.mode, "Mode"))
        return layout.grid(
            layout.select(parameters.cases, "Cases", sets),
            layout.row(
                layout.search_box(parameters.search, "Search"),
                layout.select(parameters.sort, "Order"),
            ),
            layout.row(*filters),
            layout.slider(parameters.percent, "Probability, %", 1),
            self._list,
            rows="auto auto auto auto 1fr",
            gap=9,
            padding_top="6px",
        )

    def follow(self, relisted: bool = False) -> None:
        """Highlight the storm, and turn to its page of the list."""
        first = self._state.place() // _PAGE * _PAGE
        self._list.selected = f"storm {self._state.storm}"
        if relisted or first != self._first:
            self._first = first
            self._draw()

    def _draw(self) -> None:
        state, workspace = self._state, self._state.workspace
        rows = state.listed[self._first : self._first + _PAGE]
        page = workspace.table.iloc[rows].assign(probability=workspace.probability[rows])
        status = f"Scoring: {workspace.scored:,} of {workspace.size:,}" if workspace.scoring else ""
        html = render(
            "cases",
            cases=list(page.itertuples()),
            first=self._first,
            total=len(state.listed),
            status=workspace.failure or status,
            title=state.picked.title if state.cases == PICKED and state.picked else "",
        )
        self._list.param.update(html=html, selected=f"storm {state.storm}")

    def _picked(self, kind: str, number: str) -> None:
        if kind == "storm":
            self._state.storm = int(number)
        elif 0 <= (first := self._first + _PAGE * int(number)) < len(self._state.listed):
            self._first = first
            self._draw()
