"""What one browser is looking at. It holds no widgets, and carries from page to page."""

from types import SimpleNamespace
from typing import Any, NamedTuple, get_args

import numpy as np
import param

from hookecho import core
from hookecho.core.explain.method import Baseline
from hookecho.core.explain.optimize.settings import Settings
from hookecho.core.explain.sanity.checks import CHECKS
from hookecho.core.variants.distance import EPS, THRESHOLD
from hookecho.dashboard.library import Library
from hookecho.dashboard.tasks import Session
from hookecho.dashboard.workspace import Workspace

PAGES = ("storms", "optimise", "composites", "neurons", "variants", "skill", "review")
EVERY_STORM, PICKED, LISTED = "all", "picked", "listed"
SORTS = ("rank", "highest", "lowest", "time", "id")
OUTCOMES = {"any": None, "tornado": 1, "no tornado": 0, "unknown": -1}
_FIRST_HEIGHTS = (2000, 6000, 10000)


class Picked(NamedTuple):
    """Storms that another page has sent to the list."""

    title: str
    rows: np.ndarray


class State(param.Parameterized):
    """Heights and fields are positions on the workspace's grid; a storm is its row in the store."""

    page = param.Selector(objects=list(PAGES))

    # The list of cases.
    cases = param.Selector(objects=[*core.CASE_SETS, EVERY_STORM, PICKED])
    picked = param.Parameter()
    sort = param.Selector(objects=list(SORTS))
    outcome = param.Selector(objects=list(OUTCOMES))
    mode = param.Selector(objects=["any"])
    percent = param.Range(default=(0, 100), bounds=(0, 100))
    search = param.String()
    listed = param.Parameter(doc="The rows that pass the filters, in order.")
    storm = param.Integer(default=0)

    # The radar panels.
    fields = param.List(item_type=int)
    heights = param.List(item_type=int)
    field = param.Integer(default=0, doc="With `height`, the panel in focus.")
    height = param.Integer(default=0)
    point = param.Parameter(doc="The (row, column) clicked.")
    section = param.Selector(objects=["along", "across"])
    smoothing = param.Number(default=1.0, bounds=(0, 3))
    palette = param.Selector(objects=["NWS", "ChaseSpectral"])
    contours = param.Boolean(default=True)

    # What is explained, and how.
    method = param.Selector(objects=list(core.METHODS))
    baseline = param.Selector(objects=list(get_args(Baseline)))
    environment = param.Parameter(doc="An Environment, or None for each storm's own.")
    aim = param.Parameter(doc="An Aim at a neuron, or None for the forecast.")
    rival = param.Selector(objects=[""], doc="A second model, to compare with.")
    optimiser = param.Parameter(default=Settings())

    # Composites.
    compare = param.Selector(objects=["sets", "optimised", "sanity"])
    first = param.Selector(objects=[*core.CASE_SETS, LISTED])
    second = param.Selector(default="worst-misses", objects=[*core.CASE_SETS, LISTED])
    check = param.Selector(objects=list(CHECKS))
    kernel = param.Selector(objects=[""])
    cascade = param.Boolean()
    published = param.Boolean()

    # Neurons.
    layer = param.Selector(objects=[""])
    correlation = param.Number(default=0.5, bounds=(0.1, 1))
    everything = param.Boolean()

    # Variants.
    study = param.Selector(objects=[""])
    masks = param.List(item_type=str)
    threshold = param.Number(default=THRESHOLD, bounds=(0, 1))
    eps = param.Selector(default=EPS, objects=[0.0, 0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0])
    tolerance = param.Selector(objects=[0, 1, 2, 3])

    cutoff = param.Number(default=0.2, bounds=(0, 1), doc="The Skill page's threshold.")
    deck = param.Integer(default=0, bounds=(0, 2**31))
    card = param.Integer(default=0, bounds=(0, 1000))

    def __init__(self, workspace: Workspace, library: Library, session: Session) -> None:
        super().__init__()
        self.workspace, self.library, self.session = workspace, library, session
        self.restoring = False
        model, table = workspace.model, workspace.table
        choices = {
            "mode": ["any", *(sorted(table["mode"].dropna().unique()) if "mode" in table else ())],
            "rival": ["", *(name for name, other in library.models.items() if other is not model)],
            "kernel": list(model.kernels) or [""],
            "layer": list(model.layers) or [""],
            "study": list(library.study_titles),
        }
        for name, objects in choices.items():
            self.param[name].objects = objects
        nearest = {int(np.abs(workspace.heights - height).argmin()) for height in _FIRST_HEIGHTS}
        hits = len(workspace.case_set("best-hits"))
        self.param.update(
            cases="best-hits" if hits else EVERY_STORM,
            first="best-hits" if hits else LISTED,
            fields=list(range(len(workspace.fields))),
            heights=sorted(nearest),
            height=min(nearest),
            kernel=model.default_kernel if model.kernels else "",
            layer=model.default_layer if model.kernels else "",
            study=choices["study"][0],
        )
        self.listed = self.matching()
        self.storm, self._place = int(self.listed[0]), 0
        self.defaults = self.param.values()

    def settle(self, **values: Any) -> None:
        """Change the view on behalf of a link or a page, and not of the user."""
        self.restoring = True
        self.param.update(values)
        self.restoring = False

    def snapshot(self) -> SimpleNamespace:
        """The values of this moment, for a thread to work from."""
        explainer = core.Method(name=self.method, baseline=self.baseline)
        return SimpleNamespace(**self.param.values(), explainer=explainer)

    def matching(self) -> np.ndarray:
        """The rows of the chosen set that pass the filters, in the chosen order."""
        workspace = self.workspace
        table, probability = workspace.table, workspace.probability
        if self.cases in core.CASE_SETS:
            rows = workspace.case_set(self.cases)
        else:
            rows = (
                self.picked.rows
                if self.cases == PICKED and self.picked
                else workspace.order("highest")
            )
        if self.sort != "rank":
            chosen = np.zeros(workspace.size, bool)
            chosen[rows] = True
            rows = (order := workspace.order(self.sort))[chosen[order]]
        if (label := OUTCOMES[self.outcome]) is not None:
            rows = rows[table["label"].to_numpy()[rows] == label]
        if self.mode != "any":
            rows = rows[(table["mode"] == self.mode).to_numpy()[rows]]
        if self.percent != (0, 100):
            percent = 100 * probability[rows]
            rows = rows[(percent >= self.percent[0]) & (percent <= self.percent[1])]
        for word in self.search.split()[:5]:
            rows = rows[workspace.mentions(word, rows)]
        return rows

    def pick(self, title: str, rows: np.ndarray) -> None:
        """Open the Storms page on some storms, unfiltered."""
        filters = {
            name: self.defaults[name] for name in ("sort", "outcome", "mode", "percent", "search")
        }
        self.param.update(
            picked=Picked(title, rows), cases=PICKED, storm=int(rows[0]), page="storms", **filters
        )

    def place(self) -> int:
        """Where in the list the storm is or, if it has been left, last was."""
        if not (self._place < len(self.listed) and self.listed[self._place] == self.storm):
            found = np.flatnonzero(self.listed == self.storm)
            self._place = (
                int(found[0]) if len(found) else min(self._place, max(len(self.listed) - 1, 0))
            )
        return self._place

    def step(self, by: int) -> None:
        """Move along the list of cases."""
        if len(self.listed):
            self._place = int(np.clip(self.place() + by, 0, len(self.listed) - 1))
            self.storm = int(self.listed[self._place])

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

    def move_point(self, up: int, right: int) -> None:
        """Move the point that the section goes through, which starts from the centre."""
        sizes = np.array([len(self.workspace.y), len(self.workspace.x)])
        self.point = tuple(
            np.clip(np.add(self.point or sizes // 2, (up, right)), 0, sizes - 1).tolist()
        )

    def toggle_mask(self, kind: str) -> None:
        self.masks = sorted(set(self.masks) ^ {kind})

    @param.depends("field", "height", watch=True)
    def _show_focus(self) -> None:
        """A height in focus that isn't showing takes the place of the nearest."""
        nearest = min(self.heights, key=lambda shown: abs(shown - self.height))
        heights = sorted({*self.heights} - {nearest} | {self.height})
        self.param.update(fields=sorted({*self.fields, self.field}), heights=heights)
