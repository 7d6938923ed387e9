"""Buttons that hand a file to the browser."""

import asyncio
import io
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import panel_material_ui as mui

from hookecho import core
from hookecho.dashboard.tasks import Session
from hookecho.dashboard.widgets import layout
from hookecho.dashboard.work_queue import explain_failure

_ONE_AT_A_TIME = threading.Lock()  # Matplotlib isn't safe in threads


def download(
    session: Session, filename: str, write: Callable[[Path], None], label: str = "Download"
) -> Any:
    """A button whose file `write` makes, off the event loop, when it is pressed."""

    def content() -> io.BytesIO:
        with _ONE_AT_A_TIME, tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, filename))
            return io.BytesIO(path.read_bytes())

    async def callback() -> io.BytesIO | None:
        try:
            return await asyncio.to_thread(content)
        except Exception as error:
            session.post(partial(session.complain, explain_failure(error)))
            return None

    look = {"variant": "outlined", "size": "small", **layout.WIDE}
    return mui.FileDownload(callback=callback, filename=filename, label=label, **look)


def netcdf_download(
    session: Session, filename: str, result: Callable[[], Any], label: str = "Download"
) -> Any:
    """A button that downloads whatever `result` then returns, as NetCDF."""
    return download(session, filename, lambda path: core.save_result(result(), path), label)
