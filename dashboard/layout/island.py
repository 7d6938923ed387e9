"""Pages that are laid out by themselves.

Whenever a plot is added or changes size, Bokeh lays out all that shares its root, even what is
hidden. Panel makes a custom component inside another one a root of its own.
"""

from collections.abc import Iterable
from typing import Any

from panel.custom import Child, JSComponent

from hookecho.dashboard.layout import grids

_SHOWN = {"display": "grid", "visibility": "inherit", "content-visibility": "visible"}
_HIDDEN = {"visibility": "hidden", "content-visibility": "hidden"}


class Holder(JSComponent):
    """A custom component that only holds another view."""

    child = Child()
    _esm = 'export function render({model}) { return model.get_child("child") }'
    _stylesheets = [":host > div { height: 100%; min-height: 0; }"]  # noqa: RUF012


class Pile:
    """Pages that lie on top of each other, of which one shows.

    Each has its cell from the start, since adding a cell would draw all the others again.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._cells = {name: grids.grid(grid_area="1 / 1", display="none") for name in names}
        self.view = grids.grid(*self._cells.values())

    def put(self, name: str, page: Any) -> None:
        """Fill a cell, and show it."""
        self._cells[name].objects = [Holder(child=Holder(child=page, **grids.FILL), **grids.FILL)]
        self.show(name)

    def clear(self) -> None:
        """Empty every cell."""
        for cell in self._cells.values():
            cell.clear()

    def show(self, name: str) -> None:
        """Show one page. A hidden one keeps its size, so that coming back needs no layout."""
        for each, cell in self._cells.items():
            grids.restyle(cell, _SHOWN if each == name else _HIDDEN)
