"""Buttons that hand a file to the browser."""

import asyncio
import io
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import panel_material_ui as mui

from hookecho import core
from hookecho.dashboard.widgets import layout


def download(filename: str, write: Callable[[Path], None], label: str = "Download") -> Any:
    """A button whose file `write` makes, off the event loop, when it is pressed."""

    def content() -> io.BytesIO:
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, filename))
            return io.BytesIO(path.read_bytes())

    async def callback() -> io.BytesIO:
        return await asyncio.to_thread(content)

    look = {"variant": "outlined", "size": "small", **layout.WIDE}
    return mui.FileDownload(callback=callback, filename=filename, label=label, **look)


def netcdf_download(filename: str, result: Callable[[], Any]) -> Any:
    """A button that downloads whatever `result` then returns, as NetCDF."""
    return download(filename, lambda path: core.save_result(result(), path))
