"""Pages that are laid out by themselves.

Whenever a plot is added or changes size, Bokeh lays out all that shares its root, even what is
hidden. Panel makes a custom component inside another one a root of its own.
"""

from panel.custom import Child, JSComponent

from hookecho.dashboard.widgets import layout


class Holder(JSComponent):
    child = Child()
    _esm = 'export function render({model}) { return model.get_child("child") }'
    _stylesheets = [":host > div { height: 100%; min-height: 0; }"]  # noqa: RUF012


class Island:
    """Holds a page. Islands in a grid of one cell lie on top of each other."""

    def __init__(self) -> None:
        self.contents = layout.grid()
        self.view = Holder(child=Holder(child=self.contents, **layout.FILL), **layout.FILL)
        self.show(False)

    def show(self, shown: bool) -> None:
        """Hidden, it keeps its size, so that coming back needs no layout at all."""
        self.view.styles = {
            "grid-area": "1 / 1",
            "min-height": "0",
            "visibility": "visible" if shown else "hidden",
        }
