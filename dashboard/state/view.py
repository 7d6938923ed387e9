"""What one tab is looking at. It holds no widgets, and carries from page to page.

`State` has the parameters that pages share. A page declares what it reads as named tuples, whose
fields have the parameters' names. A field that is annotated with a `param` parameter, or with
`Choices`, is the page's own, and is added to the state and so to its links.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cache
from typing import Any, NamedTuple, TypeVar, get_args, get_type_hints

import numpy as np
import param

from hookecho import core
from hookecho.core.explain.method import Baseline
from hookecho.core.explain.optimize.settings import Settings
from hookecho.core.variants.distance import EPS, THRESHOLD
from hookecho.dashboard.runtime.scheduler import Urgency
from hookecho.dashboard.runtime.tab import Slot, Tab
from hookecho.dashboard.scenes.scales import PALETTES
from hookecho.dashboard.scenes.words import event_noun
from hookecho.dashboard.state.library import Library
from hookecho.dashboard.state.workspace import Workspace

Declared = TypeVar("Declared", bound=tuple)
EVERY_STORM = "all"
PICKED = "picked"
LISTED = "listed"
SET_SIZE = 100
POLL_SECONDS = 2.0
"""How often a tab looks for what others have saved."""
UNLINKED = -1
"""The precedence of a parameter that is left out of links."""


class Picked(NamedTuple):
    """A few storms that another page has sent to the list."""

    title: str
    rows: tuple[int, ...]


class Explainer(NamedTuple):
    """The method of attribution, as a page chooses it."""

    method: str
    baseline: str
    cam_layer: str

    @property
    def settings(self) -> core.Method:
        """The same, as `core.attribute` takes it."""
        return core.Method.taking(self.method, baseline=self.baseline, layer=self.cam_layer)


class Filters(NamedTuple):
    """What decides the list of cases."""

    cases: str
    picked: Picked | None
    sort: str
    outcome: str
    mode: str
    percent: tuple[int, int]
    search: str


class Choices(NamedTuple):
    """The options of a page's parameter, where they depend on what is open."""

    options: Callable[["State"], Sequence[Any]]
    default: Callable[["State"], Any] | None = None
    """Without this, the first option."""


@cache
def _parts(declaration: type) -> dict[str, Any]:
    return get_type_hints(declaration, include_extras=True)


class State(param.Parameterized):
    """A storm is its row in the store, a field its name, and a height its coordinate."""

    page = param.Selector()

    cases = param.Selector(objects=[*core.CASE_SETS, EVERY_STORM, PICKED])
    picked = param.Parameter()
    sort = param.Selector(objects=["rank", "highest", "lowest", "time", "id"])
    outcome = param.Selector()
    mode = param.Selector()
    percent = param.Range(default=(0, 100), bounds=(0, 100))
    search = param.String()
    storm = param.Integer(default=0)

    listed = param.Parameter(precedence=UNLINKED, doc="The rows that pass the filters, in order.")
    sets = param.Parameter(precedence=UNLINKED, doc="Each case set's name and rows, and LISTED's.")
    tenths_scored = param.Integer(precedence=UNLINKED)
    reviewer = param.String(precedence=UNLINKED)
    withheld = param.Parameter(
        precedence=UNLINKED, doc="The rows that blind decks keep from this tab."
    )
    playing = param.Boolean(precedence=UNLINKED, doc="Whether an event's volumes are running.")

    fields = param.Parameter()
    heights = param.Parameter()
    field = param.Selector(doc="With `height`, the panel in focus.")
    height = param.Selector()
    point = param.Parameter(doc="The (row, column) of the cell that was clicked.")
    smoothing = param.Number(default=1.0, bounds=(0, 3))
    palette = param.Selector(objects=list(PALETTES))
    contours = param.Boolean(default=True)

    method = param.Selector(objects=list(core.METHODS))
    baseline = param.Selector(objects=list(get_args(Baseline)))
    cam_layer = param.String(doc="The layer that Grad-CAM reads, if it isn't the default.")
    environment = param.Parameter(doc="An Environment, or None for each storm's own.")
    aim = param.Parameter(doc="An Aim at a neuron, or None for the forecast.")
    rival = param.Selector(doc="The name of a second model, to compare with.")
    optimiser = param.Parameter(default=Settings())

    masks = param.Parameter(default=())
    threshold = param.Number(default=THRESHOLD, bounds=(0, 1))
    eps = param.Selector(default=EPS, objects=[0.0, 0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0])
    tolerance = param.Selector(objects=[0, 1, 2, 3])

    choices: dict[str, Choices] = {}  # noqa: RUF012 (each subclass has its own)
    blind_pages: dict[str, set[str]] = {}  # noqa: RUF012
    """The pages whose links mustn't say what is on other pages, each with its own parameters."""

    def __init__(self, workspace: Workspace, library: Library, tab: Tab) -> None:
        super().__init__()
        self.workspace = workspace
        self.library = library
        self.tab = tab
        self.restoring = False
        self._slots: list[Slot] = []
        self._place = 0
        noun = event_noun(workspace.model.spec.output.event)
        self._labels = {noun: 1, f"no {noun}": 0, "unknown": -1}

        table = workspace.table
        modes = sorted(table["mode"].dropna().unique()) if "mode" in table else []
        rivals = [name for name, model in library.models.items() if model is not workspace.model]
        display = workspace.grid.display()
        self.param.update(fields=display.fields, heights=display.heights)
        self._offer("outcome", ["any", *self._labels])
        self._offer("mode", ["any", *modes])
        self._offer("rival", ["", *rivals])
        self._offer("field", workspace.grid.fields)
        self._offer("height", workspace.grid.heights.tolist(), display.heights[0])
        self.cases = "best-hits" if len(workspace.case_set("best-hits")) else EVERY_STORM
        for name, (options, default) in self.choices.items():
            self._offer(name, options(self), default and default(self))
        self.withheld = self.find_withheld()
        self.param.update(self.listing(self.take(Filters)))
        self.storm = int(self.listed[0]) if len(self.listed) else 0
        self.defaults = self.param.values()
        self.param.watch(self._show_focus, ["field", "height"])

    def _offer(self, name: str, options: Sequence[Any], default: Any = None) -> None:
        self.param[name].objects = list(options) or [""]
        self.param[name].check_on_set = True
        setattr(self, name, default or self.param[name].objects[0])

    @classmethod
    def with_pages(cls, pages: Mapping[str, Any]) -> type["State"]:
        """Return the class of states that also have these pages' own parameters."""
        offered = Choices(lambda state: [k for k in pages if pages[k].suits(state.workspace)])
        added: dict[str, Any] = {"choices": {"page": offered}}
        for page in pages.values():
            for name, hint in (_parts(page.request_type) | _parts(page.look_type)).items():
                for own in getattr(hint, "__metadata__", ()):
                    if isinstance(own, Choices):
                        added["choices"][name] = own
                    added[name] = param.Selector() if isinstance(own, Choices) else copy(own)
        made: Any = type("State", (cls,), added)
        made.blind_pages = {key: made.read_by(page) for key, page in pages.items() if page.is_blind}
        return made

    @classmethod
    def read_by(cls, page: Any) -> set[str]:
        """Return the names of the parameters that a page depends on."""
        return {"page", *cls.parameters_of(page.request_type), *cls.parameters_of(page.look_type)}

    @classmethod
    def parameters_of(cls, declaration: type) -> list[str]:
        """Return the names of the parameters that a declaration reads."""
        names = []
        for name, hint in _parts(declaration).items():
            names += [name] if name in cls.param else cls.parameters_of(hint)
        return names

    def take(self, declaration: type[Declared]) -> Declared:
        """Return the values of this moment, which a thread can work from and a cache can key on."""
        values = [
            getattr(self, name) if hasattr(self, name) else self.take(hint)
            for name, hint in _parts(declaration).items()
        ]
        return declaration(*values)

    def slot(self, urgency: Urgency = Urgency.STEP) -> Slot:
        """Return a new slot, whose work is withdrawn when the tab opens another store or model."""
        self._slots.append(Slot(self.tab, urgency))
        return self._slots[-1]

    def close(self) -> None:
        """Withdraw the work of every slot."""
        for slot in self._slots:
            slot.cancel()

    def settle(self, **values: Any) -> None:
        """Change the view on behalf of a link or a page, and not of the user."""
        self.restoring = True
        try:
            self.param.update(values)
        finally:
            self.restoring = False

    def find_withheld(self) -> frozenset[int]:
        """Return the rows that a guest mustn't look up. A storm's other scans would give it away."""
        if self.tab.access != "guest":
            return frozenset()
        rows = self.workspace.rows_of(list(self.library.reviews.withheld(self.reviewer)))
        return frozenset(self.workspace.whole_tracks(rows).tolist())

    def adopt(self, workspace: Workspace) -> None:
        """Go on to a store that has grown from this one, and stay on the same storm."""
        storm = workspace.rows_of([self.workspace.columns["storm"][self.storm]])[0]
        self.workspace = workspace
        self.settle(storm=max(int(storm), 0), **self.listing(self.take(Filters)))

    def _matching(self, filters: Filters) -> np.ndarray:
        workspace = self.workspace
        if filters.cases in core.CASE_SETS:
            rows = workspace.case_set(filters.cases)
        elif filters.cases == PICKED and filters.picked:
            rows = np.array(filters.picked.rows)
        else:
            rows = workspace.order("highest")
        if filters.sort != "rank":
            order = workspace.order(filters.sort)
            rows = order[np.isin(order, rows)]
        if filters.outcome != "any":
            rows = rows[workspace.columns["label"][rows] == self._labels[filters.outcome]]
        if filters.mode != "any":
            rows = rows[(workspace.table["mode"] == filters.mode).to_numpy()[rows]]
        if filters.percent != (0, 100):
            # As with a threshold, the lower end is inside the range and the upper is not.
            low, high = np.divide(filters.percent, 100)
            probability = workspace.probability[rows]
            rows = rows[(probability >= low) & ((probability < high) | (high == 1))]
        for word in filters.search.split()[:5]:
            rows = rows[workspace.mentions(word, rows)]
        return rows

    def listing(self, filters: Filters) -> dict[str, Any]:
        """Return the values of `listed`, `sets` and `tenths_scored` for some filters."""
        workspace = self.workspace
        tenths = 10 * workspace.scored // workspace.size if workspace.scoring else 10
        sets = {name: workspace.case_set(name) for name in core.CASE_SETS}
        sets[LISTED] = self._matching(filters)
        if self.withheld:
            sets = {name: rows[~np.isin(rows, list(self.withheld))] for name, rows in sets.items()}
        firsts = tuple((name, tuple(rows[:SET_SIZE].tolist())) for name, rows in sets.items())
        return {"listed": sets[LISTED], "sets": firsts, "tenths_scored": tenths}

    def open_list(self, **values: Any) -> None:
        """Go to the Storms page, at the top of a list. The filters that aren't given are reset."""
        filters = Filters(*(values.get(name, self.defaults[name]) for name in Filters._fields))
        listing = self.listing(filters)
        if len(listing["listed"]):
            storm = int(listing["listed"][0])
            self.param.update(filters._asdict() | values | listing, storm=storm, page="storms")

    def list_outcome(self, label: int, percent: tuple[int, int]) -> None:
        """Go to the Storms page, on all the storms with a label whose forecasts are in a range."""
        outcome = next(words for words, each in self._labels.items() if each == label)
        self.open_list(cases=EVERY_STORM, outcome=outcome, percent=percent)

    def stop_aiming(self) -> None:
        """Go back from a neuron to the forecast, and to the optimiser's usual target."""
        optimiser = self.optimiser.model_copy(update={"target": Settings().target})
        self.param.update(aim=None, optimiser=optimiser)

    def place(self) -> int:
        """Return where in the list the storm is or, if it has been left, last was."""
        if not (self._place < len(self.listed) and self.listed[self._place] == self.storm):
            found = np.flatnonzero(self.listed == self.storm)
            last = max(len(self.listed) - 1, 0)
            self._place = int(found[0]) if len(found) else min(self._place, last)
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
        """Move every height up or down, for as long as any can. None passes another."""
        every = self.workspace.grid.heights.tolist()
        room = len(every) - len(self.heights)
        heights = tuple(
            every[np.clip(every.index(height) + by, rank, rank + room)]
            for rank, height in enumerate(self.heights)
        )
        self.param.update(heights=heights, height=heights[self.heights.index(self.height)])

    def _in_order(self, name: str, chosen: set[Any]) -> tuple[Any, ...]:
        return tuple(each for each in self.param[name].objects if each in chosen)

    def toggle(self, name: str, index: int) -> None:
        """Show or hide the `index`th "field" or "height". One always stays."""
        toggled = set(self.param[name].objects[index : index + 1])
        shown = self._in_order(name, set(getattr(self, f"{name}s")) ^ toggled)
        if shown:
            focus = getattr(self, name)
            self.param.update({f"{name}s": shown, name: focus if focus in shown else shown[0]})

    def focus_on(self, field: str, height: float) -> None:
        """Put a panel in focus. A height that isn't showing takes the place of the nearest."""
        nearest = min(self.heights, key=lambda shown: abs(shown - height))
        heights = self._in_order("height", {*self.heights} - {nearest} | {height})
        fields = self._in_order("field", {*self.fields, field})
        self.param.update(field=field, height=height, fields=fields, heights=heights)

    def _show_focus(self, *events: Any) -> None:
        self.focus_on(self.field, self.height)

    def move_point(self, up: int, right: int) -> None:
        """Move the point that the section goes through, which starts from the centre."""
        grid = self.workspace.grid
        sizes = np.array([len(grid.y), len(grid.x)])
        moved = np.add(self.point or sizes // 2, (up, right))
        self.point = tuple(np.clip(moved, 0, sizes - 1).tolist())

    def toggle_mask(self, kind: str) -> None:
        """Switch the mask of one type of variant on or off."""
        self.masks = tuple(sorted(set(self.masks) ^ {kind}))
