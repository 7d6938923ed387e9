"""The Neurons page."""

from functools import lru_cache, partial
from typing import Annotated, NamedTuple

import numpy as np
import param
import xarray as xr

from hookecho import core
from hookecho.core.explain.neurons import Activations
from hookecho.dashboard.layout import controls, grids
from hookecho.dashboard.layout.live import Live, note, render
from hookecho.dashboard.pages.page import Page, Shown
from hookecho.dashboard.plots.radar import RadarGrid
from hookecho.dashboard.runtime.scheduler import Job
from hookecho.dashboard.runtime.tab import Paint, in_turn
from hookecho.dashboard.scenes.grid import Display
from hookecho.dashboard.scenes.neurons import neuron_rows, neurons_scene
from hookecho.dashboard.scenes.scales import signed_scale
from hookecho.dashboard.scenes.scene import Scene
from hookecho.dashboard.state.view import PICKED, Choices, Picked, State
from hookecho.dashboard.state.workspace import Aim, Workspace
from hookecho.dashboard.widgets import choosers

_NEURONS_OF_EACH_KIND = 5
_USUAL_CORRELATION = 0.5
_SAMPLE_SIZES = (200, 2000)
"""The scans in the first picture, and in the ranking unless all are asked for."""


def _default_layer(state: State) -> str:
    model = state.workspace.model
    return model.default_layer if model.kernels else ""


class Request(NamedTuple):
    """The layer, and whether to read it for every storm or for a sample."""

    layer: Annotated[str, Choices(lambda state: list(state.workspace.model.layers), _default_layer)]
    everything: Annotated[bool, param.Boolean()]


class Look(NamedTuple):
    """How the neurons are thinned and drawn, and the place of the chosen one."""

    correlation: Annotated[float, param.Number(default=_USUAL_CORRELATION, bounds=(0.1, 1))]
    neuron: Annotated[int, param.Integer(default=0, bounds=(0, 2 * _NEURONS_OF_EACH_KIND - 1))]
    field: str
    height: float
    palette: str


class Result:
    """A layer's activations, and their ranking for the last few correlations."""

    def __init__(self, activations: Activations) -> None:
        self.activations = activations
        self.nbytes = activations.nbytes
        self.ranking = lru_cache(2)(partial(activations.ranking, _NEURONS_OF_EACH_KIND))


def _sample(workspace: Workspace, size: int) -> np.ndarray:
    """Return rows from all through the store. Up to a fifth had the event, since it is rare."""
    if size >= workspace.size:
        return np.arange(workspace.size)
    had_event = workspace.columns["label"] == 1
    parts = []
    for rows, most in ((had_event, size // 5), (~had_event, size - size // 5)):
        stride = max(1, int(np.ceil(rows.sum() / most)))
        parts.append(np.flatnonzero(rows)[::stride])
    return np.sort(np.concatenate(parts))


def _ranking(shown: Shown) -> xr.Dataset:
    return shown.result.ranking(shown.look.correlation)


def _chosen(shown: Shown) -> int:
    return min(shown.look.neuron, _ranking(shown).sizes["neuron"] - 1)


class NeuronsPage(Page):
    """The neurons that best tell the outcomes apart."""

    key = "neurons"
    title = "Neurons"
    summary = (
        "The storm modes that it has learned: telling neurons, and the storms that excite them."
    )
    working = "Reading neurons"
    request_type = Request
    look_type = Look

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._finding = state.slot()
        self.radar = RadarGrid(self._clicked)
        self.actions = Live(self.act)
        self._about = Live()
        self._matrix = Live(self._choose, **grids.FILL)
        side = grids.stack(
            controls.select(state.param.layer, "Layer"),
            controls.slider(state.param.correlation, "Most correlation", 0.05),
            choosers.panel(state),
            controls.switch(state.param.everything, "Rank on every storm"),
            self.actions,
            self._about,
        )
        main = grids.grid(self.radar.view, self._matrix, rows="2fr 1fr")
        self.view = grids.columns(side, main, None, self.cover)
        state.param.watch(lambda event: self.arrange(), "storm")

    def arrange(self) -> None:
        """Offer the actions for the current storm, and for the chosen neuron if there is one."""
        shown = self.shown
        neuron = _ranking(shown)["neuron"].values[_chosen(shown)] if shown else None
        storm = self.workspace.columns["storm"][self.state.storm]
        self.actions.html = render("neuron", neuron=neuron, storm=storm)

    def compute(self, request: Request, job: Job) -> Result:
        """Read the layer for larger and larger samples of the store."""
        workspace = self.workspace
        sizes = [*_SAMPLE_SIZES, workspace.size] if request.everything else _SAMPLE_SIZES
        result = None
        for size in sorted({min(each, workspace.size) for each in sizes}):
            job(value=result)
            storms = workspace.storms.isel(storm=_sample(workspace, size))
            result = Result(core.activations(workspace.model, storms, request.layer, job))
            if {0, 1} <= set(storms["label"].values):
                result.ranking(_USUAL_CORRELATION)  # The slow part of any ranking is then done.
        assert result is not None
        return result

    def scene(self, result: Result, look: Look) -> Scene:
        """Composite each neuron's top storms."""
        display = Display((look.field,), (look.height,), palette=look.palette)
        event = self.workspace.model.spec.output.event
        return neurons_scene(result.ranking(look.correlation), self.workspace.grid, display, event)

    def dataset(self, shown: Shown) -> xr.Dataset:
        """Return the ranking."""
        return _ranking(shown)

    def painter(self, shown: Shown) -> Paint:
        """Paint the composites and the neurons' correlations."""
        ranking = _ranking(shown)
        chosen = _chosen(shown)
        panels = shown.scene.blocks[0].panels
        rows = enumerate(neuron_rows(ranking))
        focus = next((r, places.tolist().index(chosen)) for r, places in rows if chosen in places)
        correlation = ranking["correlation"].values
        matrix = render(
            "correlations",
            neurons=ranking["neuron"].values,
            values=correlation,
            colours=signed_scale(1.3).colour(correlation),
            chosen=chosen,
        )
        count = len(shown.result.activations.values)
        scope = "every storm" if count == self.workspace.size else f"a sample of {count:,} scans"
        about = note(f"Ranked on {scope}. {panels.caption}") + note(ranking.caveat, style="warn")

        def paint() -> None:
            self._about.html = about
            self._matrix.html = matrix

        return in_turn(self.radar.painter(panels, focus), paint, self.arrange)

    def _choose(self, place: str | int) -> None:
        self.state.neuron = int(place)

    def step(self, by: int) -> None:
        """Choose the next neuron, or the one before."""
        if self.shown:
            self._choose((self.state.neuron + by) % _ranking(self.shown).sizes["neuron"])

    def _clicked(self, row: int, column: int, x: float, y: float) -> None:
        if self.shown:
            places = neuron_rows(_ranking(self.shown))[row]
            if column < len(places):
                self._choose(places[column])

    def _list(self, title: str, rows: np.ndarray, aim: Aim | None = None) -> None:
        self.state.open_list(cases=PICKED, picked=Picked(title, tuple(rows.tolist())), aim=aim)

    def act(self, action: str) -> None:
        """Go to the "similar" storms, or to the chosen neuron's "storms", "saliency" or "optimise"."""
        if action == "similar" and self.result:
            self._finding.run(partial(self._similar, self.result.activations, self.state.storm))
        elif self.shown:
            ranking = _ranking(self.shown)
            neuron = ranking.isel(neuron=_chosen(self.shown))
            aim = Aim(ranking.layer, *(neuron[k].item() for k in ("neuron", "mean", "deviation")))
            if action == "optimise":
                self._finding.run(partial(self._optimise, self.shown.result, aim, self.state.storm))
            else:
                rows = self.workspace.rows_of(neuron["top_storms"].values)
                title = f"Top storms of neuron {aim.neuron}"
                self._list(title, rows, aim if action == "saliency" else None)

    def _optimise(self, result: Result, aim: Aim, row: int, job: Job) -> Paint:
        """A storm that excites the neuron already has nowhere to go, so a typical one stands in."""
        workspace = self.workspace
        storm = workspace.scan(row, None).storm
        if core.predict(workspace.aimed(aim), storm).item() > 0.1:
            found = result.activations
            typical = np.nanargmin(np.abs(found.values[:, aim.neuron] - aim.mean))
            row = int(workspace.rows_of(found.storms["storm"].values[[typical]])[0])
        optimiser = self.state.optimiser.model_copy(update={"target": 1.0})
        view = {"storm": row, "aim": aim, "optimiser": optimiser, "page": "optimise"}
        return partial(self.state.param.update, view)

    def _similar(self, found: Activations, row: int, job: Job) -> Paint:
        storm = self.workspace.scan(row, None).storm
        rows = self.workspace.rows_of(found.storms["storm"].values[found.similar(storm, 30)[0]])
        title = f"Most like {storm['storm'].item()} in {found.layer}"
        return partial(self._list, title, np.r_[row, rows])
