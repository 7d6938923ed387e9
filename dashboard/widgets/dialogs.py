"""The dialog over the pages, and its simpler contents."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import panel_material_ui as mui

from hookecho.dashboard.pages.page import Page
from hookecho.dashboard.tasks import Session
from hookecho.dashboard.widgets import layout
from hookecho.dashboard.widgets.download import download, netcdf_download
from hookecho.dashboard.widgets.live import Live, render


class Dialog:
    def __init__(self) -> None:
        self.view = mui.Dialog(close_on_click=True, show_close_button=True, full_screen=False)

    def open(self, title: str, items: list[Any]) -> None:
        content = layout.stack(*items, gap=12)
        content.param.update(sizing_mode="fixed", width=440, height=None)
        self.view.param.update(title=title, objects=[content], open=True)

    def close(self) -> None:
        self.view.open = False


def exports(session: Session, page: Page) -> list[Any]:
    def draw(path: Path) -> None:
        from hookecho.dashboard.figures import save_figure

        save_figure(page.figure(), path)

    figures = [
        download(session, f"{page.key}.{kind}", draw, kind.upper()) for kind in ("png", "pdf")
    ]
    about = (
        "The data behind this page, with the model's hash and every setting, or a figure for print."
    )
    data = netcdf_download(session, f"{page.key}.nc", page.dataset, "NetCDF")
    return [Live(html=render("note", text=about)), layout.row(data, *figures)]


def keys(act: Callable[[str], Any]) -> list[Any]:
    return [Live(act, html=render("keys"))]
