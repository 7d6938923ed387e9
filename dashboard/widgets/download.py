"""Buttons that hand a file to the browser."""

import io
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import panel_material_ui as mui

from hookecho import core
from hookecho.dashboard.tasks import Paint, Session, Task
from hookecho.dashboard.widgets import layout

_NETCDF = threading.Lock()  # its library isn't safe in threads


def written(filename: str, write: Callable[[Path], None]) -> bytes:
    """What `write` puts in a file of that name."""
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, filename))
        return path.read_bytes()


class Download:
    """Pressing it calls `begin`, whose work ends by painting `offer` of the file's bytes."""

    def __init__(self, filename: str, label: str, begin: Callable[[], Any]) -> None:
        self._begin = begin
        self.view = mui.FileDownload(filename=filename, label=label, size="small", **layout.WIDE)
        self.view.variant = "outlined"
        self.view.param.watch(self._pressed, "_clicks")

    def _pressed(self, event: Any) -> None:
        self.view.data = None  # the browser saves only what differs from last time
        self._begin()

    def offer(self, content: bytes) -> Paint:
        def paint() -> None:
            with self.view.param.update(file=io.BytesIO(content)):
                self.view.transfer(download=True)

        return paint


def download(
    session: Session, filename: str, write: Callable[[Path], None], label: str = "Download"
) -> Any:
    """A button for a file that is quick to write, and so doesn't wait in the queue."""
    task = Task(session)
    begin = partial(task.start, lambda _: [button.offer(written(filename, write))])
    button: Download = Download(filename, label, begin)
    return button.view


def netcdf_download(
    session: Session, filename: str, result: Callable[[], Any], label: str = "Download"
) -> Any:
    """A button that downloads whatever `result` then returns, as NetCDF."""

    def write(path: Path) -> None:
        found = result()
        with _NETCDF:
            core.save_result(found, path)

    return download(session, filename, write, label)
