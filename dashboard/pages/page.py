"""What every page has."""

from collections.abc import Callable
from typing import Any, ClassVar

import panel as pn
import xarray as xr

from hookecho.core.support.errors import HookechoError
from hookecho.dashboard.sheets import Sheet, as_dataset
from hookecho.dashboard.state import State
from hookecho.dashboard.tasks import Heavy, Paint


class Page(pn.viewable.Viewer):
    """Built when first opened. While hidden it does no work, and catches up when shown."""

    key: ClassVar[str]
    title: ClassVar[str]
    summary: ClassVar[str]
    """One plain sentence on what the page shows."""
    follows: ClassVar[tuple[str, ...]]
    """The parameters of the state that the page draws from."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state, self.workspace, self.session = state, state.workspace, state.session
        self._heavy: list[Heavy] = []
        state.param.watch(self._changed, ["page", *self.follows])

    def _changed(self, *events: Any) -> None:
        if self.state.page == self.key:
            self.refresh()
        else:
            for slot in self._heavy:
                slot.cancel()

    def heavy(
        self, prepare: Callable[[Any], Paint], fail: Callable[[str], Any] | None = None
    ) -> Heavy:
        """A slot for heavy work, which is withdrawn when the page is hidden."""
        self._heavy.append(Heavy(self.session, prepare, fail))
        return self._heavy[-1]

    def refresh(self) -> None:
        """Bring the page up to date with the state."""
        raise NotImplementedError

    def step(self, by: int) -> None:
        """What the left and right keys do."""
        self.state.step(by)

    def focus(self) -> None:
        """Put the cursor in the page's form, if it has one."""

    def dataset(self) -> xr.Dataset:
        """What the page shows, to save as NetCDF. Called off the event loop."""
        raise NotImplementedError

    def figure(self) -> Any:
        """What the page shows, as a figure for print. Called off the event loop."""
        raise NotImplementedError


class SheetPage(Page):
    """A page whose exports are those of its sheets."""

    def sheets(self) -> list[Sheet]:
        raise NotImplementedError

    def dataset(self) -> xr.Dataset:
        return as_dataset(self.sheets())

    def figure(self) -> Any:
        from hookecho.dashboard.figures import sheets_figure

        view, workspace = self.state.snapshot(), self.workspace
        fields = [workspace.fields[field] for field in view.fields]
        heights = workspace.heights[view.heights].tolist()
        return sheets_figure(self.sheets(), heights, fields, view.smoothing, view.palette)


def ready(value: Any) -> Any:
    """A result that must be there before it can be exported."""
    if value is None:
        raise HookechoError("There is nothing to export yet.")
    return value
