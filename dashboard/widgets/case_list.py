"""The list of cases, with its sets, filters and search."""

from typing import Any

import numpy as np

from hookecho.dashboard.layout import controls, grids
from hookecho.dashboard.layout.live import Live, render
from hookecho.dashboard.runtime.scheduler import Urgency
from hookecho.dashboard.scenes.words import outcomes
from hookecho.dashboard.state.view import EVERY_STORM, PICKED, State
from hookecho.dashboard.state.workspace import RADAR_ONLY
from hookecho.dashboard.widgets.choosers import SET_NAMES

_PAGE = 100


class CaseList:
    """The browser gets one page of the list at a time."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._first = 0
        self._forecasting = state.slot(Urgency.HEAVY)
        self.list = Live(self._picked, **grids.FILL)
        state.param.watch(lambda *events: self.follow(redraw=True), ["listed", "environment"])
        self.follow(redraw=True)

        parameters = state.param
        sets = SET_NAMES | {"All storms": EVERY_STORM, "From another page": PICKED}
        search = controls.search_box(parameters.search, "Search")
        filters = [controls.select(parameters.outcome, "Outcome")]
        if "mode" in state.workspace.table:
            filters.append(controls.select(parameters.mode, "Mode"))
        self.view = grids.grid(
            controls.select(parameters.cases, "Cases", sets),
            grids.row(search, controls.select(parameters.sort, "Order")),
            grids.row(*filters),
            controls.slider(parameters.percent, "Probability, %", 1),
            self.list,
            rows="auto auto auto auto 1fr",
            gap=9,
            padding_top="6px",
        )

    def follow(self, redraw: bool = False) -> None:
        """Highlight the storm, and turn to its page of the list."""
        first = self._state.place() // _PAGE * _PAGE
        self.list.selected = f"storm {self._state.storm}"
        if redraw or first != self._first:
            self._turn_to(first)

    def _turn_to(self, first: int) -> None:
        self._first = first
        workspace = self._state.workspace
        environment = self._state.environment
        rows = self._state.listed[first : first + _PAGE]
        self._forecasting.cancel()
        if environment is None or not len(rows):
            self._draw(rows, workspace.probability[rows])
            return
        # A storm has one forecast on the page, so these are made in the headline's environment.
        self._draw(rows, np.full(len(rows), np.nan))
        self._forecasting.run(
            lambda job: workspace.forecast(rows, environment),
            lambda probability: self._draw(rows, probability),
            key=(workspace.key, "list", environment, rows.tobytes()),
        )

    def _draw(self, rows: np.ndarray, probability: np.ndarray) -> None:
        state = self._state
        workspace = state.workspace
        progress = (
            f"Scoring: {workspace.scored:,} of {workspace.size:,}. " if workspace.scoring else ""
        )
        elsewhere: dict[Any, str] = {None: "", RADAR_ONLY: "from radar alone"}
        self.list.html = render(
            "cases",
            cases=list(workspace.table.iloc[rows].assign(probability=probability).itertuples()),
            first=self._first,
            total=len(state.listed),
            status=progress + workspace.failure,
            title=state.picked.title if state.cases == PICKED and state.picked else "",
            outcomes=outcomes(workspace.model.spec.output.event),
            elsewhere=elsewhere.get(state.environment, "in the dropped sounding"),
            vertical=workspace.grid.vertical,
        )

    def _picked(self, kind: str, number: str) -> None:
        if kind == "storm":
            self._state.storm = int(number)
            return
        first = self._first + _PAGE * int(number)
        if 0 <= first < len(self._state.listed):
            self._turn_to(first)
