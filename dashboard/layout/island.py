"""Pages that are laid out by themselves.

Whenever a plot is added or changes size, Bokeh lays out all that shares its root, even what is
hidden. Panel makes a custom component inside another one a root of its own.
"""

from typing import Any

from panel.custom import Child, JSComponent

from hookecho.dashboard.layout import grids


class Holder(JSComponent):
    """A custom component that only holds another view."""

    child = Child()
    _esm = 'export function render({model}) { return model.get_child("child") }'
    _stylesheets = [":host > div { height: 100%; min-height: 0; }"]  # noqa: RUF012


class Island:
    """Holds a page. Islands in a grid of one cell lie on top of each other."""

    def __init__(self, page: Any) -> None:
        self.view = Holder(child=Holder(child=page, **grids.FILL), **grids.FILL)
        self.show(True)

    def show(self, shown: bool) -> None:
        """Show or hide the page. Hidden, it keeps its size, so that coming back needs no layout."""
        self.view.styles = {
            "grid-area": "1 / 1",
            "min-height": "0",
            "visibility": "inherit" if shown else "hidden",
        }
