"""The sounding column: a skew-T with its attribution, a hodograph, and indices."""

import numpy as np

from hookecho.dashboard.layout import grids
from hookecho.dashboard.layout.live import Live, render
from hookecho.dashboard.plots.soundings import AttributedSkewT
from hookecho.dashboard.runtime.tab import Paint, in_turn
from hookecho.dashboard.scenes.scene import Sounding
from hookecho.dashboard.scenes.sounding import LAYERS, index_rows, source, winds
from hookecho.dashboard.state.view import State
from hookecho.dashboard.state.workspace import RADAR_ONLY, Workspace


def uses_soundings(workspace: Workspace) -> bool:
    """Return whether a page needs a column for soundings."""
    return bool(workspace.model.spec.sounding) or "level" in workspace.storms.dims


def _is_cut_short(sounding: Sounding) -> bool:
    """Return whether the parcel is still buoyant at the top, so that its CAPE is a lower bound."""
    indices = sounding.indices
    return indices is not None and bool((indices["cape"] > 0) & np.isnan(indices["el_pressure"]))


class EnvironmentColumn:
    """With `editable`, it has a link that withholds the sounding, or restores the storm's own."""

    def __init__(self, state: State, editable: bool = True) -> None:
        self._state = state
        self._editable = editable
        self.skewt = AttributedSkewT()
        self.source = Live(self._picked)
        self.indices = Live(styles=grids.DENSE, **grids.FILL)
        rows = "auto 1fr clamp(170px,25vh,280px)"
        self.view = grids.grid(self.source, self.skewt.view, self.indices, rows=rows, gap=6)

    def _picked(self, action: str) -> None:
        self._state.environment = None if action == "own" else RADAR_ONLY

    def painter(self, sounding: Sounding, remark: str, is_replaced: bool = False) -> Paint:
        """Prepare a sounding, off the event loop. `is_replaced` if it isn't the storm's own."""
        can_withhold = sounding.profile and self._state.workspace.model.spec.sounding_optional
        action = "own" if is_replaced else "none" if can_withhold and self._editable else ""
        heading = render("source", source=source(sounding), action=action, remark=remark)
        table = render(
            "indices",
            rows=index_rows(sounding),
            cut_short=_is_cut_short(sounding),
            winds=winds(sounding),
            layers=LAYERS,
        )

        def paint() -> None:
            self.source.html = heading
            self.indices.html = table

        return in_turn(self.skewt.painter(sounding), paint)
