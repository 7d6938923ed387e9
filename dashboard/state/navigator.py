"""Where a tab is: its store, its model, its view and its lesson, and the link that holds them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlencode

import param

from hookecho.core.support.errors import HookechoError
from hookecho.dashboard.classroom.stage import Presenter
from hookecho.dashboard.runtime.scheduler import Job, Urgency
from hookecho.dashboard.runtime.tab import Slot, Tab
from hookecho.dashboard.state import links
from hookecho.dashboard.state.library import Library
from hookecho.dashboard.state.listing import keep_blind, keep_listed
from hookecho.dashboard.state.stores import MODELS_ON_REQUEST, ON_REQUEST, Store
from hookecho.dashboard.state.view import UNLINKED, State
from hookecho.dashboard.state.workspace import Environment, Workspace

_KEPT_FILES = 2
_AT_REST = 0.15
"""The seconds for which a view must stay put before the address and any followers catch up."""
_OWN_TO_EACH_SCREEN = ("projector", "theme")


@dataclass(frozen=True, eq=False)
class SharedView:
    """A presenter's link, with whatever of theirs it names that only their tab has."""

    link: dict[str, str]
    sounding: Environment | None
    files: dict[str, Store]


class Navigator(param.Parameterized):
    """Takes a tab from view to view.

    Parameters
    ----------
    library, tab
        What the server has open, and this tab.
    state_class
        From `State.with_pages`.
    view
        The link that the tab was opened on.

    Attributes
    ----------
    store, model : str
        The names of what is open.
    files : dict of str to Store
        The storms that were dropped on this tab, which no other can reach.
    sounding : Environment or None
        The sounding that was last dropped on it.
    """

    state = param.Parameter(doc="It is replaced when the store or the model is.")
    lesson = param.Parameter(doc="A lesson's name and the index of a step, or None.")
    projector = param.Boolean()
    dark = param.Boolean()
    query = param.String(doc="The link, once the view has come to rest.")

    def __init__(
        self, library: Library, tab: Tab, state_class: type[State], view: Mapping[str, str]
    ) -> None:
        super().__init__(dark=view.get("theme") == "dark")
        self.library = library
        self.tab = tab
        self.files: dict[str, Store] = {}
        self.sounding: Environment | None = None
        self.presenter = Presenter(library.stage, tab, self._follow)
        self._state_class = state_class
        self._opening = Slot(tab, Urgency.HEAVY)
        self._regrowing = Slot(tab)
        library.navigators.add(self)
        self._publishing = Slot(tab, Urgency.DETAIL)
        self.param.watch(self._moved, ["lesson", "projector", "dark"])

        rest = dict(view)
        names, lost = self._names(rest)
        try:
            if names[0] in library.stores and names[1] in library.models:
                self._mount(names, rest, lost, library.workspace(*names))
                return
        except HookechoError:
            pass  # Going there says why the model doesn't suit the store.
        # A sample has to be fetched, which mustn't hold up other tabs.
        self._mount(library.first, {}, [], library.workspace(*library.first))
        self.go(view)

    def link(self) -> dict[str, str]:
        """Return the whole view."""
        names = zip(("store", "model"), (self.store, self.model), self.library.first, strict=True)
        view = {key: name for key, name, usual in names if name != usual} | links.encode(self.state)
        if self.lesson:
            view |= {"lesson": self.lesson[0], "step": str(self.lesson[1] + 1)}
        if self.projector:
            view["projector"] = "1"
        if self.dark:
            view["theme"] = "dark"
        return view

    def go(self, view: Mapping[str, str], quietly: bool = False) -> None:
        """Go to a link's view and, unless `quietly`, say what couldn't be restored."""
        view = dict(view)
        names, lost = self._names(view)
        if names == (self.store, self.model):
            self._opening.cancel()
            self._arrive(self.state, view, lost, quietly)
        else:
            self._open(names, view, lost, quietly)

    def switch(self, store: str, model: str) -> None:
        """Open another store or model, and keep as much of the view as it allows."""
        self.presenter.break_away()
        self.tab.complain("")
        same_store = store == self.store
        view = self.link() if same_store else {"page": self.state.page}
        for of_the_model in ("aim", "at", "cam_layer"):
            view.pop(of_the_model, None)
        self.go(view | {"store": store, "model": model}, quietly=True)

    def reopen(self, store: str) -> None:
        """Show the same view of a store that has been replaced, if that is the one that is open."""
        if store == self.store:
            self._regrowing.run(lambda job: self.library.workspace(store, self.model), self._grown)

    def _grown(self, workspace: Workspace) -> None:
        """Carry on in place if only the Event page has been built, since it can take a new store."""
        state = self.state
        if self._visited == {"event"} and workspace.grid.fields == state.workspace.grid.fields:
            state.adopt(workspace)
            return
        view = self.link()
        self._mount(self._names(view)[0], view, [], workspace, quietly=True)
        self.state.playing = state.playing

    def add_file(self, name: str, store: Store) -> None:
        """Open storms that only this tab can see. It keeps the last few."""
        self.presenter.break_away()
        self._keep(name, store)
        self._open((name, self.model), {}, [], quietly=True)

    def _keep(self, name: str, store: Store) -> None:
        self.files.pop(name, None)
        self.files = dict([*self.files.items(), (name, store)][-_KEPT_FILES:])

    def use_sounding(self, environment: Environment) -> None:
        """Put the storms in a dropped sounding."""
        self.sounding = environment
        self.state.environment = environment

    def reset(self) -> None:
        """Go back to the first view of this store and model."""
        self.presenter.break_away()
        self.go({"store": self.store, "model": self.model})

    def teach(self, name: str, step: int) -> None:
        """Go to a step of a lesson, if it has that step."""
        steps = self.library.lessons[name].steps
        if 0 <= step < len(steps):
            self.presenter.break_away()
            self.go(self.library.lessons[name].view(step) | {"lesson": name, "step": str(step + 1)})

    def turn_lesson(self, by: int) -> None:
        """Move through the steps of the lesson, if there is one."""
        if self.lesson:
            self.teach(self.lesson[0], self.lesson[1] + by)

    def _names(self, view: dict[str, str]) -> tuple[tuple[str, str], list[str]]:
        """Take the store and the model out of a link, and return them with any that is unknown."""
        library = self.library
        known = {
            "store": [*library.stores, *self.files, *ON_REQUEST],
            "model": [*library.models, *MODELS_ON_REQUEST],
        }
        names = []
        lost = []
        for key, usual in zip(known, library.first, strict=True):
            name = view.pop(key, usual)
            if name not in known[key]:
                lost.append(f"{key}={name[:40]}")
                name = usual
            names.append(name)
        return (names[0], names[1]), lost

    def _open(
        self, names: tuple[str, str], view: dict[str, str], lost: list[str], quietly: bool
    ) -> None:
        library = self.library
        store, model = names
        file = self.files.get(store)

        def open_both(job: Job) -> Workspace:
            if file is None:
                return library.fetch(store, model, job)
            return file.workspace(library.model(model), library.scheduler)

        mount = partial(self._mount, names, view, lost, quietly=quietly)
        self._publishing.cancel()
        if file is None and library.is_open(store, model):
            self._opening.cancel()
            mount(library.workspace(store, model))
        else:
            self._opening.run(open_both, mount, title=f"Opening {store}")

    def _mount(
        self,
        names: tuple[str, str],
        view: dict[str, str],
        lost: list[str],
        workspace: Workspace,
        quietly: bool = False,
    ) -> None:
        if self.state:
            self.state.close()
        self.store, self.model = names
        state = self._state_class(workspace, self.library, self.tab)
        self._arrive(state, view, lost, quietly)
        self._regrowing.cancel()
        self._visited = {state.page}
        state.param.watch(lambda event: self._visited.add(event.new), "page")
        keep_listed(state)
        keep_blind(state)
        state.param.watch(self._changed, list(state.param))
        self.state = state

    def _arrive(self, state: State, view: dict[str, str], lost: list[str], quietly: bool) -> None:
        view.pop("theme", None)
        self.projector = view.pop("projector", "") == "1" or self.projector
        name = view.pop("lesson", "")
        step = view.pop("step", "1")
        lesson = self.library.lessons.get(name)
        steps = {str(k + 1): k for k in range(len(lesson.steps) if lesson else 0)}
        self.lesson = (name, steps[step]) if step in steps else None
        if name and not self.lesson:
            lost.append(f"lesson={name[:40]}, step {step[:5]}")
        lost += links.restore(state, view, self.sounding)
        self._moved()
        if not quietly:
            shown = lost if len(lost) <= 8 else [*lost[:8], "…"]
            self.tab.complain(f"This link couldn't restore {'; '.join(shown)}" if lost else "")

    def _changed(self, *events: Any) -> None:
        if any(event.what == "value" and self._is_linked(event.name) for event in events):
            if not self.state.restoring:
                self.presenter.break_away()
                self.tab.complain("")
            self._moved()

    def _is_linked(self, name: str) -> bool:
        return type(self.state).param[name].precedence != UNLINKED

    def _moved(self, *events: Any) -> None:
        self._publishing.later(_AT_REST, self._publish)

    def _publish(self) -> None:
        self.query = urlencode(self.link(), safe=",")
        self.presenter.lead(self._shared())

    def _shared(self) -> SharedView:
        link = {key: text for key, text in self.link().items() if key not in _OWN_TO_EACH_SCREEN}
        files = {name: file for name, file in self.files.items() if name == self.store}
        return SharedView(link, self.sounding if link.get("sounding") == "dropped" else None, files)

    def present(self) -> None:
        """Have every other tab follow this one."""
        self.presenter.begin(self._shared())

    def _follow(self, shared: SharedView) -> None:
        self.sounding = shared.sounding or self.sounding
        for name, file in shared.files.items():
            self._keep(name, file)
        self.go(shared.link)
