"""The Neurons page."""

import threading
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from hookecho import core
from hookecho.core.explain.neurons import Activations
from hookecho.dashboard.pages.page import Page, ready
from hookecho.dashboard.plots.radar import Picture, RadarGrid
from hookecho.dashboard.plots.scales import field_scale, signed_scale
from hookecho.dashboard.state import State
from hookecho.dashboard.tasks import Paint, Task
from hookecho.dashboard.widgets import controls, layout
from hookecho.dashboard.widgets.live import Live, render, sentence
from hookecho.dashboard.work_queue import Work
from hookecho.dashboard.workspace import Aim, Workspace

_EACH = 5
_SAMPLES = (200, 2000)  # scans in the first picture, and in the ranking unless all are asked for


def _sample(workspace: Workspace, size: int) -> np.ndarray:
    """Up to a fifth tornadic, since those are rare, and evenly spread through the store."""
    if size >= workspace.size:
        return np.arange(workspace.size)
    tornadic = workspace.table["label"].to_numpy() == 1
    kinds = ((np.flatnonzero(tornadic), size // 5), (np.flatnonzero(~tornadic), size - size // 5))
    return np.sort(np.concatenate([rows[:: -(-len(rows) // most) or 1] for rows, most in kinds]))


def _activations(workspace: Workspace, layer: str, everything: bool, work: Work) -> Activations:
    sizes = sorted(
        {min(size, workspace.size) for size in (*_SAMPLES, workspace.size if everything else 0)}
        - {0}
    )
    for size in sizes:
        found = core.activations(
            workspace.model, workspace.storms.isel(storm=_sample(workspace, size)), layer, work
        )
        if (workspace.table["label"] == 1).any() and (workspace.table["label"] == 0).any():
            found.auc  # noqa: B018 (worked out here, in the queue)
        work(value=found)
    return found


class NeuronsPage(Page):
    key = "neurons"
    title = "Neurons"
    summary = (
        "The storm modes that it has learned: telling neurons, and the storms that excite them."
    )
    follows = ("layer", "correlation", "everything", "field", "height", "palette", "storm")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._reading, self._finding = (
            self.heavy(self._prepare, self._explain_why),
            Task(self.session),
        )
        self._radar = RadarGrid(
            self.workspace.x, self.workspace.y, self._clicked, all_labelled=True
        )
        self._note, self._matrix = Live(), Live(self._choose, **layout.FILL)
        self._actions = Live(self._act, **layout.FILL)
        self._ranked: tuple[Activations, float, xr.Dataset] | None = None
        self._chosen = 0

    def __panel__(self) -> Any:
        state = self.state
        side = layout.stack(
            layout.select(state.param.layer, "Layer"),
            layout.slider(state.param.correlation, "Most correlation", 0.05),
            layout.row(controls.field(state), controls.height(state), columns="3fr 2fr"),
            layout.switch(state.param.everything, "Rank on every storm"),
            self._note,
        )
        below = layout.grid(self._matrix, self._actions, columns="1fr 1fr", gap=20)
        main = layout.grid(self._radar.view, below, rows="1fr max(34%,250px)")
        return layout.grid(side, main, columns=f"{layout.SIDE} 1fr", gap=12)

    def refresh(self) -> None:
        state, workspace = self.state, self.workspace
        work = partial(_activations, workspace, state.layer, state.everything)
        self._reading.start(
            (workspace.key, "neurons", state.layer, state.everything), "Reading neurons", work
        )

    def _explain_why(self, reason: str, actions: str = "") -> None:
        self._actions.html = actions
        self._note.html = render("note", text=sentence(reason), style="warn")

    def _places(self, ranking: xr.Dataset) -> list[np.ndarray]:
        return [np.flatnonzero(ranking["tornadic"].values == kind) for kind in (True, False)]

    def _prepare(self, found: Activations) -> Paint:
        view, workspace = self.state.snapshot(), self.workspace
        name = workspace.table["storm"].iat[view.storm]
        if not (self._ranked and self._ranked[0] is found and self._ranked[1] == view.correlation):
            try:
                self._ranked = found, view.correlation, found.ranking(_EACH, view.correlation)
            except core.HookechoError as error:
                self._ranked = None
                return partial(
                    self._explain_why, str(error), render("neuron", neuron=None, storm=name)
                )
        ranking = self._ranked[2]
        chosen = min(self._chosen, ranking.sizes["neuron"] - 1)
        scale = field_scale(workspace.fields[view.field], view.palette)
        rows, focus = [], None
        for r, places in enumerate(self._places(ranking)):
            rows.append([Picture(np.zeros((len(workspace.y), len(workspace.x))), scale)] * _EACH)
            for c, k in enumerate(places):
                values = workspace.on_grid(ranking.isel(neuron=[k]))[view.field, view.height]
                label = (
                    f"{'▲▽'[r]} {ranking['neuron'].values[k]}: AUC {ranking['auc'].values[k]:.2f}"
                )
                rows[r][c], focus = Picture(values, scale, label), (r, c) if k == chosen else focus
        frame = self._radar.frame(rows, focus=focus)
        correlation = ranking["correlation"].values
        matrix = render(
            "correlations",
            neurons=ranking["neuron"].values,
            values=correlation,
            colours=signed_scale(1.3).colour(correlation),
            chosen=chosen,
        )
        scope = (
            "every storm"
            if len(found.values) == workspace.size
            else f"a sample of {len(found.values):,} scans, rich in tornadoes"
        )
        about = (
            f"Ranked on {scope}. Each panel is the composite of a neuron's top 30 storms. "
            "The top row (▲) fires for tornadic storms, and the lower (▽) for the others."
        )
        note = render("note", text=about) + render("note", text=ranking.caveat, style="warn")
        actions = render("neuron", neuron=ranking["neuron"].values[chosen], storm=name)

        def paint() -> None:
            self._radar.show(frame)
            self._note.html, self._matrix.html, self._actions.html = note, matrix, actions

        return paint

    def _choose(self, place: str | int) -> None:
        self._chosen = int(place)
        self._reading.redraw()

    def step(self, by: int) -> None:
        if self._ranked:
            self._choose((self._chosen + by) % self._ranked[2].sizes["neuron"])

    def _clicked(self, row: int, column: int, x: float, y: float) -> None:
        if self._ranked and column < len(places := self._places(self._ranked[2])[row]):
            self._choose(places[column])

    def _rows(self, ids: np.ndarray) -> np.ndarray:
        return self.workspace.storms.indexes["storm"].get_indexer(ids)

    def _act(self, action: str) -> None:
        state = self.state
        if action == "similar":
            self._finding.start(partial(self._similar, self._reading.value, state.storm))
            return
        ranking = ready(self._ranked)[2]
        neuron = ranking.isel(neuron=min(self._chosen, ranking.sizes["neuron"] - 1))
        aim = Aim(ranking.layer, *(neuron[name].item() for name in ("neuron", "mean", "deviation")))
        if action == "optimise":
            state.param.update(
                aim=aim,
                optimiser=state.optimiser.model_copy(update={"target": 1.0}),
                page="optimise",
            )
        else:
            state.aim = aim if action == "saliency" else None
            state.pick(
                f"Top storms of neuron {aim.neuron}", self._rows(neuron["top_storms"].values)
            )

    def _similar(self, found: Activations, row: int, cancelled: threading.Event) -> Iterator[Paint]:
        storm, _ = self.workspace.scan(row, None)
        rows = self._rows(found.storms["storm"].values[found.similar(storm, 30)[0]])
        yield partial(
            self.state.pick, f"Most like {storm['storm'].item()} in {found.layer}", np.r_[row, rows]
        )

    def dataset(self) -> xr.Dataset:
        return ready(self._ranked)[2]

    def figure(self) -> Any:
        from hookecho.dashboard.figures import neurons_figure

        state, workspace = self.state, self.workspace
        return neurons_figure(
            self.dataset(),
            workspace.fields[state.field],
            workspace.heights[state.height],
            state.palette,
        )
