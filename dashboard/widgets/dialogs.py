"""The dialog over the pages, and its simpler contents."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import panel_material_ui as mui

from hookecho.dashboard.pages.page import Page
from hookecho.dashboard.tasks import Heavy, Session
from hookecho.dashboard.widgets import layout
from hookecho.dashboard.widgets.download import Download, netcdf_download, written
from hookecho.dashboard.widgets.live import Live, render
from hookecho.dashboard.work_queue import MATPLOTLIB


class Dialog:
    def __init__(self) -> None:
        self.view = mui.Dialog(close_on_click=True, show_close_button=True, full_screen=False)

    def open(self, title: str, items: list[Any]) -> None:
        content = layout.stack(*items, gap=12)
        content.param.update(sizing_mode="fixed", width=440, height=None)
        self.view.param.update(title=title, objects=[content], open=True)

    def close(self) -> None:
        self.view.open = False


class Exports:
    """The buttons that save whichever page the dialog was last opened on."""

    _page: Page

    def __init__(self, session: Session) -> None:
        self._session = session
        self._buttons = {
            "nc": netcdf_download(session, "page.nc", lambda: self._page.dataset(), "NetCDF"),
            **{kind: self._figure_button(kind) for kind in ("png", "pdf")},
        }

    def _figure_button(self, kind: str) -> Any:
        def draw(page: Page, path: Path) -> None:
            from hookecho.dashboard.figures import save_figure

            with MATPLOTLIB:
                save_figure(page.figure(), path)

        def begin() -> None:
            write = partial(draw, self._page)
            slot.start(None, "Drawing the figure", lambda _: written(f"page.{kind}", write))

        button = Download(f"page.{kind}", kind.upper(), begin)
        slot = Heavy(self._session, button.offer)
        return button.view

    def view(self, page: Page) -> list[Any]:
        self._page = page
        for kind, button in self._buttons.items():
            button.param.update(filename=f"{page.key}.{kind}", data=None)
        about = "The data behind this page, with the model's hash and every setting, or a figure for print."
        return [Live(html=render("note", text=about)), layout.row(*self._buttons.values())]


def keys(act: Callable[[str], Any]) -> list[Any]:
    return [Live(act, html=render("keys"))]
