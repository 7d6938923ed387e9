"""Controls that several pages share, each tied to the same part of the state."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from hookecho import core
from hookecho.dashboard.layout import controls, grids
from hookecho.dashboard.layout.live import Live, render
from hookecho.dashboard.state.view import State

_BASELINES = {"Nothing there": "no-echo", "Mean": "mean", "Mean by height": "climatology"}
SET_NAMES = {kind.title: name for name, kind in core.CASE_SETS.items()}
"""The name of each case set, by its title."""


def method(state: State) -> list[Any]:
    """Return the menu of methods of attribution, and a row for the chosen one's own setting."""
    titles = {about.title: name for name, about in core.METHODS.items()}
    row = grids.row(columns="1fr")

    @cache
    def menu(setting: str) -> Any:
        if setting == "baseline":
            return controls.select(state.param.baseline, "Baseline", _BASELINES)
        default, *others = state.workspace.grad_cam_layers or ["none"]
        layers = {default: ""} | {name: name for name in (*others, state.cam_layer) if name}
        return controls.select(state.param.cam_layer, "Layer", layers)

    def show(*events: Any) -> None:
        settings = core.METHODS[state.method].settings
        row.objects = [menu(name) for name in ("baseline", "layer") if name in settings]
        grids.show(row, bool(row.objects))

    show()
    state.param.watch(show, "method")
    return [controls.select(state.param.method, "Method", titles), row]


def height(state: State) -> list[Any]:
    """Return the menu of heights, or nothing for a store without a vertical axis."""
    grid = state.workspace.grid
    if not grid.vertical:
        return []
    heights = {grid.height_name(each): each for each in grid.heights.tolist()}
    return [controls.select(state.param.height, grid.vertical.capitalize(), heights)]


def panel(state: State) -> Any:
    """Return the menus of the field and the height in focus, side by side."""
    grid = state.workspace.grid
    fields = {grid.scale(name).title: name for name in grid.fields}
    menus = [controls.select(state.param.field, "Field", fields), *height(state)]
    return grids.row(*menus, columns="3fr 2fr" if grid.vertical else "1fr")


class MaskToggles:
    """A toggle for each type of variant."""

    def __init__(self, state: State, kinds: Sequence[str] = ()) -> None:
        self._state = state
        self.view = Live(lambda place: state.toggle_mask(self._kinds[int(place)]))
        state.param.watch(lambda event: self.offer(self._kinds), "masks")
        self.offer(kinds)

    def offer(self, kinds: Sequence[str]) -> None:
        """Change the types on offer."""
        self._kinds = kinds
        self.view.html = render("masks", kinds=kinds, on=self._state.masks)
