"""The list of cases, with its sets, filters and search."""

import threading
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import panel as pn

from hookecho import core
from hookecho.dashboard.state import EVERY_STORM, SORTS, State
from hookecho.dashboard.tasks import Paint, Task
from hookecho.dashboard.widgets import layout
from hookecho.dashboard.widgets.live import Live, render

_PAGE = 100
_FILTERS = ["cases", "sort", "outcome", "mode", "percent", "search"]


class CaseList(pn.viewable.Viewer):
    """The browser gets one page of the list at a time."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state, self._task = state, Task(state.complain)
        self._list = Live(self._picked, **layout.FILL)
        self._first = 0
        state.param.watch(lambda *_: self._task.start(partial(self._filter, True)), _FILTERS)
        state.param.watch(lambda *_: self._follow(), "storm")
        self._draw()
        if state.workspace.scoring:
            self._poll = pn.state.add_periodic_callback(self._catch_up, 1000)

    def __panel__(self) -> Any:
        parameters, table = self._state.param, self._state.workspace.table
        sets = {kind.title: name for name, kind in core.CASE_SETS.items()} | {
            "All storms": EVERY_STORM
        }
        filters = [layout.select(parameters.outcome, "Outcome")]
        if "mode" in table:
            modes = ["any", *sorted(table["mode"].dropna().unique())]
            filters.append(layout.select(parameters.mode, "Mode", modes))
        return layout.grid(
            layout.select(parameters.cases, "Cases", sets),
            layout.row(
                layout.search_box(parameters.search, "Search"),
                layout.select(parameters.sort, "Order", {text: key for key, text in SORTS.items()}),
            ),
            layout.row(*filters),
            layout.slider(parameters.percent, "Probability, %", 1),
            self._list,
            rows="auto auto auto auto 1fr",
            gap=9,
            padding_top="6px",
        )

    def _catch_up(self) -> None:
        """While the store is being scored, the sets keep changing."""
        if not self._state.workspace.scoring:
            self._poll.stop()
        self._task.start(partial(self._filter, False))

    def _filter(self, asked: bool, cancelled: threading.Event) -> Iterator[Paint]:
        yield partial(self._relist, self._state.matching(), asked)

    def _relist(self, rows: np.ndarray, asked: bool) -> None:
        state = self._state
        state.listed = rows
        if asked:
            self._first = 0
            state.storm = int(rows[0]) if len(rows) else state.storm
        self._draw()

    def _follow(self) -> None:
        first = self._state.place() // _PAGE * _PAGE
        self._list.selected = f"storm {self._state.storm}"
        if first != self._first:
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
        )
        self._list.param.update(html=html, selected=f"storm {state.storm}")

    def _picked(self, kind: str, number: str) -> None:
        if kind == "storm":
            self._state.storm = int(number)
        elif 0 <= (first := self._first + _PAGE * int(number)) < len(self._state.listed):
            self._first = first
            self._draw()
