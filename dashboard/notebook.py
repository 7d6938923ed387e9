"""The dashboard inside a notebook."""

import asyncio
import threading
from concurrent.futures import Future
from typing import Any

import panel as pn
import xarray as xr

from hookecho import core, data
from hookecho.core.dataset.schema import as_batch, complete
from hookecho.dashboard.library import Library, Store
from hookecho.dashboard.server import free_port, listen
from hookecho.data.bundled import archive_forecasts, teaching_model


class App(pn.viewable.Viewer):
    """A server on this computer, in a thread of its own, shown in a frame."""

    def __init__(self, library: Library, height: int) -> None:
        super().__init__()
        port, started = free_port(0), Future[Any]()

        def serve() -> None:
            asyncio.set_event_loop(asyncio.new_event_loop())
            try:
                started.set_result(listen(library, port))
            except Exception as error:
                started.set_exception(error)
            started.result().io_loop.start()

        threading.Thread(target=serve, daemon=True).start()
        self._server, self.url = started.result(), f"http://localhost:{port}/"
        self._frame = (
            f'<iframe src="{self.url}" style="width: 100%; height: {height}px; border: 0"></iframe>'
        )

    def __panel__(self) -> Any:
        return pn.pane.HTML(self._frame, sizing_mode="stretch_width")

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        return {"text/html": self._frame, "text/plain": f"hookecho at {self.url}"}

    def stop(self) -> None:
        """Stop the server."""
        self._server.io_loop.add_callback(self._server.stop, False)
        self._server.io_loop.add_callback(self._server.io_loop.stop)


def app(
    storms: xr.Dataset | None = None, model: core.Model | None = None, height: int = 760
) -> App:
    """Show the dashboard inline. The defaults are the simulated archive and the teaching model."""
    model = model or teaching_model()
    if storms is None:
        store = Store(data.default_archive(), forecasts=archive_forecasts())
    else:
        store = Store(complete(as_batch(storms)))
    return App(Library({"storms": store}, {model.spec.name: model}), height)
