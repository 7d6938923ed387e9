"""Controls that several pages share, each tied to the same part of the state."""

from collections.abc import Sequence
from typing import Any

from hookecho import core
from hookecho.dashboard.plots.scales import field_scale
from hookecho.dashboard.state import State
from hookecho.dashboard.widgets import layout
from hookecho.dashboard.widgets.live import Live, render


def method(state: State) -> list[Any]:
    """The method of attribution and, for those that have one, its baseline."""
    titles = {about.title: name for name, about in core.METHODS.items()}
    names = {"Clear sky": "no-echo", "Mean": "mean", "Mean by height": "climatology"}
    baseline = layout.row(layout.select(state.param.baseline, "Baseline", names))

    def show(*events: Any) -> None:
        layout.show(baseline, core.METHODS[state.method].uses_baseline)

    show()
    state.param.watch(show, "method")
    return [layout.select(state.param.method, "Method", titles), baseline]


def height(state: State) -> Any:
    heights = {f"{km:g} km": k for k, km in enumerate(state.workspace.heights / 1000)}
    return layout.select(state.param.height, "Height", heights)


def field(state: State) -> Any:
    fields = {field_scale(name).title: k for k, name in enumerate(state.workspace.fields)}
    return layout.select(state.param.field, "Field", fields)


class MaskToggles:
    """A toggle for each type of variant."""

    def __init__(self, state: State, kinds: Sequence[str] = ()) -> None:
        self._state, self.view = state, Live(lambda k: state.toggle_mask(self._kinds[int(k)]))
        state.param.watch(lambda _: self.offer(self._kinds), "masks")
        self.offer(kinds)

    def offer(self, kinds: Sequence[str]) -> None:
        self._kinds = kinds
        self.view.html = render("masks", kinds=kinds, on=self._state.masks)
