"""What every page has."""

from typing import Any, ClassVar

import panel as pn

from hookecho.dashboard.state import State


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
        self.state, self.workspace = state, state.workspace
        state.param.watch(self._changed, ["page", *self.follows])

    def _changed(self, *events: Any) -> None:
        if self.state.page == self.key:
            self.refresh()
        else:
            self.rest()

    def refresh(self) -> None:
        """Bring the page up to date with the state."""
        raise NotImplementedError

    def rest(self) -> None:
        """Stop any long work, since the page is hidden."""
