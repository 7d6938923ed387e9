"""What one browser is looking at. It holds no widgets, and carries from page to page."""

from types import SimpleNamespace

import numpy as np
import param

from hookecho import core
from hookecho.core.explain.settings import Settings
from hookecho.dashboard.workspace import Workspace

EVERY_STORM = "all"
SORTS = {
    "rank": "Rank",
    "highest": "Highest",
    "lowest": "Lowest",
    "time": "Time",
    "id": "Id",
}
OUTCOMES = {"any": None, "tornado": 1, "no tornado": 0, "unknown": -1}
_FIRST_HEIGHTS = (2000, 6000, 10000)


class State(param.Parameterized):
    """Heights and fields are positions on the workspace's grid; a storm is its row in the store."""

    page = param.String(default="storms")
    message = param.String(doc="What last went wrong.")

    cases = param.Selector(default="best-hits", objects=[*core.CASE_SETS, EVERY_STORM])
    sort = param.Selector(default="rank", objects=list(SORTS))
    outcome = param.Selector(default="any", objects=list(OUTCOMES))
    mode = param.String(default="any")
    percent = param.Range(default=(0, 100), bounds=(0, 100))
    search = param.String()
    listed = param.Parameter(doc="The rows that pass the filters, in order.")
    storm = param.Integer(default=0)

    fields = param.List(item_type=int)
    heights = param.List(item_type=int)
    field = param.Integer(default=0, doc="With `height`, the panel in focus.")
    height = param.Integer(default=0)
    point = param.Tuple(default=None, length=2, allow_None=True, doc="The (row, column) clicked.")
    section = param.Selector(default="along", objects=["along", "across"])
    smoothing = param.Number(default=1.0, bounds=(0, 3))
    saliency = param.Selector(default="logit", objects=["logit", "dp/dx", "off"])
    palette = param.Selector(default="NWS", objects=["NWS", "ChaseSpectral"])
    environment = param.Parameter(doc="An Environment, or None for each storm's own.")
    optimiser = param.Parameter(default=Settings())

    def __init__(self, workspace: Workspace) -> None:
        nearest = {int(np.abs(workspace.heights - height).argmin()) for height in _FIRST_HEIGHTS}
        hits = core.case_set(workspace.storms, workspace.probability, "best-hits")
        super().__init__(
            cases="best-hits" if len(hits) else EVERY_STORM,
            fields=list(range(len(workspace.fields))),
            heights=sorted(nearest),
            height=min(nearest),
        )
        self.workspace = workspace
        self.listed = self.matching()
        self.storm = int(self.listed[0])
        self._place = 0

    def snapshot(self) -> SimpleNamespace:
        """The values of this moment, for a thread to work from."""
        return SimpleNamespace(**self.param.values())

    def complain(self, message: str) -> None:
        self.message = message

    def matching(self) -> np.ndarray:
        """The rows of the chosen set that pass the filters, in the chosen order."""
        workspace = self.workspace
        table, probability = workspace.table, workspace.probability
        if self.cases == EVERY_STORM:
            rows = np.argsort(-probability, kind="stable")
        else:
            rows = core.case_set(workspace.storms, probability, self.cases)
        if (label := OUTCOMES[self.outcome]) is not None:
            rows = rows[table["label"].to_numpy()[rows] == label]
        if self.mode != "any":
            rows = rows[(table["mode"].iloc[rows] == self.mode).to_numpy()]
        if self.percent != (0, 100):
            percent = 100 * probability[rows]
            rows = rows[(percent >= self.percent[0]) & (percent <= self.percent[1])]
        for word in self.search.split():
            rows = rows[workspace.mentions(word, rows)]
        if self.sort in ("time", "id"):
            key = table["storm" if self.sort == "id" else "time"].to_numpy()[rows]
        elif self.sort != "rank":
            key = probability[rows] * (-1 if self.sort == "highest" else 1)
        return rows if self.sort == "rank" else rows[np.argsort(key, kind="stable")]

    def place(self) -> int:
        """Where in the list the storm is or, if it has been left, last was."""
        found = np.flatnonzero(self.listed == self.storm)
        self._place = (
            int(found[0]) if len(found) else min(self._place, max(len(self.listed) - 1, 0))
        )
        return self._place

    def step(self, by: int) -> None:
        """Move along the list of cases."""
        if len(self.listed):
            self.storm = int(self.listed[np.clip(self.place() + by, 0, len(self.listed) - 1)])

    def step_scan(self, by: int) -> None:
        """Move along the storm's track."""
        track = self.workspace.track(self.storm)
        self.storm = int(track[np.clip(np.argmax(track == self.storm) + by, 0, len(track) - 1)])

    def climb(self, by: int) -> None:
        """Move every height up or down, for as long as any can; none passes another."""
        top, count = len(self.workspace.heights) - 1, len(self.heights)
        heights = [
            int(np.clip(height + by, rank, top - (count - 1 - rank)))
            for rank, height in enumerate(self.heights)
        ]
        self.param.update(heights=heights, height=heights[self.heights.index(self.height)])

    def toggle(self, name: str, index: int) -> None:
        """Show or hide one of the `fields` or `heights`. One always stays."""
        shown = sorted(set(getattr(self, name)) ^ {index})
        if shown:
            focus = getattr(self, name[:-1])
            self.param.update(**{name: shown, name[:-1]: focus if focus in shown else shown[0]})

    @param.depends("field", "height", watch=True)
    def _show_focus(self) -> None:
        """A height in focus that isn't showing takes the place of the nearest."""
        nearest = min(self.heights, key=lambda shown: abs(shown - self.height))
        heights = sorted({*self.heights} - {nearest} | {self.height})
        self.param.update(fields=sorted({*self.fields, self.field}), heights=heights)
