"""Presenting: one tab leads, and the others follow until their users do something of their own."""

import threading
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import param

from hookecho.dashboard.runtime.scheduler import Job, Update, Urgency
from hookecho.dashboard.runtime.tab import Tab

_OWN_TO_EACH_SCREEN = ("projector", "theme")


class Presentation(NamedTuple):
    """Whose view is on show, as a link."""

    leader: object
    view: dict[str, str]


class Stage:
    """The server's one presentation, and every tab that could follow it."""

    def __init__(self) -> None:
        self.presentation: Presentation | None = None
        self.audience: dict[object, Callable[[], Any]] = {}

    def show(self, presentation: Presentation | None) -> None:
        """Put a view on show, or with None end the presentation."""
        if presentation != self.presentation:
            self.presentation = presentation
            for notify in list(self.audience.values()):
                notify()


class Presenter(param.Parameterized):
    """One tab's part in a presentation.

    Parameters
    ----------
    stage, tab
        The server's stage, and this tab.
    go
        Takes the tab to a link's view.
    """

    role = param.Selector(objects=["alone", "leading", "following", "away"])

    def __init__(self, stage: Stage, tab: Tab, go: Callable[[dict[str, str]], Any]) -> None:
        super().__init__()
        self._stage = stage
        self._tab = tab
        self._go = go
        self._left: object = None
        """The leader whom this tab has stopped following."""
        self._seen: Presentation | None = None
        stage.audience[tab.id] = self._notify
        tab.param.watch(self._leave, "closed")
        if stage.presentation:
            tab.post(self._catch_up)

    def _notify(self) -> None:
        """Catch up in turn with other tabs, since each may have a page to build."""

        def listener(update: Update) -> threading.Event | None:
            return self._tab.post(self._catch_up)

        self._tab.scheduler.submit(Job(lambda job: None, Urgency.DETAIL), listener, self._tab.id)

    def _leave(self, event: Any) -> None:
        del self._stage.audience[self._tab.id]
        self.stop()

    def _role(self) -> Literal["alone", "leading", "following", "away"]:
        presentation = self._stage.presentation
        if presentation is None:
            return "alone"
        if presentation.leader == self._tab.id:
            return "leading"
        return "away" if presentation.leader == self._left else "following"

    def _catch_up(self) -> None:
        presentation = self._stage.presentation
        self.role = self._role()
        if presentation is None:
            self._left = None
        elif self.role == "following" and presentation != self._seen:
            self._go(presentation.view)
        self._seen = presentation if self.role == "following" else None

    def lead(self, view: dict[str, str], begin: bool = False) -> None:
        """Show a view to the followers, if this tab leads or, with `begin`, nobody does."""
        if self._role() == "leading" or (begin and self._role() == "alone"):
            shared = {key: text for key, text in view.items() if key not in _OWN_TO_EACH_SCREEN}
            self._stage.show(Presentation(self._tab.id, shared))

    def stop(self) -> None:
        """End the presentation, if this tab leads it."""
        if self._role() == "leading":
            self._stage.show(None)

    def follow(self) -> None:
        """Rejoin the presentation."""
        self._left = None
        self._catch_up()

    def break_away(self) -> None:
        """Stop following."""
        if self._stage.presentation and self._role() == "following":
            self._left = self._stage.presentation.leader
            self._catch_up()
