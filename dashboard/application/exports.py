"""Saving the page on show: its result as NetCDF, or its scene as a figure."""

from collections.abc import Callable
from functools import partial
from typing import Any

from hookecho.dashboard.layout import controls, grids
from hookecho.dashboard.layout.live import Live, note
from hookecho.dashboard.pages.page import Page, Shown
from hookecho.dashboard.runtime.scheduler import Job
from hookecho.dashboard.runtime.tab import Tab
from hookecho.dashboard.widgets.downloads import Downloads

_KINDS = {"NetCDF": "nc", "PNG": "png", "PDF": "pdf"}
_ABOUT = (
    "The data behind this page, with the model's hash and every setting, or a figure for print."
)


def _figure(kind: str, shown: Shown, job: Job) -> bytes:
    from hookecho.dashboard import figures

    return figures.figure_bytes(figures.scene_figure(shown.scene), kind)


class Exports:
    """`page` gives the page on show."""

    def __init__(self, tab: Tab, page: Callable[[], Page]) -> None:
        self._page = page
        self._downloads = Downloads(tab)

    def controls(self) -> list[Any]:
        """Return the contents of the dialog."""
        kinds = _KINDS | {label: kind for kind, (label, _) in self._page().other_exports().items()}
        buttons = [controls.button(label, partial(self.save, k)) for label, k in kinds.items()]
        return [Live(html=note(_ABOUT)), grids.row(*buttons)]

    def save(self, kind: str) -> None:
        """Hand the browser a file that ends in "nc", "png", "pdf", or as the page offers."""
        page = self._page()
        name = f"{page.key}.{kind}"
        if kind == "nc":
            self._downloads.netcdf(name, page.exportable, page.dataset)
        elif other := page.other_exports().get(kind):
            self._downloads.offer(
                name, page.exportable, other[1], f"Drawing the {other[0].lower()}"
            )
        else:
            self._downloads.offer(
                name, page.exportable, partial(_figure, kind), "Drawing the figure"
            )
