"""The dashboard inside a notebook."""

import asyncio
import threading
from concurrent.futures import Future
from typing import Any

import panel as pn
import xarray as xr

from hookecho import core
from hookecho.dashboard.application.server import free_port, listen
from hookecho.dashboard.state.library import Library
from hookecho.dashboard.state.stores import SIMULATED, Store, simulated
from hookecho.data.bundled import teaching_model


class App(pn.viewable.Viewer):
    """A server on this computer, in a thread of its own, shown in a frame."""

    def __init__(self, library: Library, height: int) -> None:
        super().__init__()
        port = free_port(0)
        started = Future[Any]()
        self._library = library

        def serve() -> None:
            asyncio.set_event_loop(asyncio.new_event_loop())
            try:
                started.set_result(listen(library, port))
            except Exception as error:
                started.set_exception(error)
            started.result().io_loop.start()

        threading.Thread(target=serve, daemon=True).start()
        self._server = started.result()
        self.url = f"http://localhost:{port}/"
        self._frame = (
            f'<iframe src="{self.url}" style="width: 100%; height: {height}px; border: 0"></iframe>'
        )

    def __panel__(self) -> Any:
        return pn.pane.HTML(self._frame, sizing_mode="stretch_width")

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        return {"text/html": self._frame, "text/plain": f"hookecho at {self.url}"}

    def stop(self) -> None:
        """Stop the server, and its work."""
        self._library.scheduler.stop()
        self._server.io_loop.add_callback(self._server.stop, False)
        self._server.io_loop.add_callback(self._server.io_loop.stop)


def app(
    storms: xr.Dataset | None = None, model: core.Model | None = None, height: int = 760
) -> App:
    """Show the dashboard inside a notebook that runs on this computer.

    Parameters
    ----------
    storms
        A storm dataset. The default is the simulated archive.
    model
        The default is the teaching model.
    height
        That of the frame, in pixels.

    Returns
    -------
    App
        It shows itself as a cell's output. It has a `url`, and `stop()` ends it.
    """
    model = model or teaching_model()
    store = simulated() if storms is None else Store(storms)
    return App(
        Library({SIMULATED if storms is None else "storms": store}, {model.spec.name: model}),
        height,
    )
