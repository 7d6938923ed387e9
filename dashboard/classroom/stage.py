"""Presenting: one screen leads, and the others follow until their users do something of their own.

A screen is a browser's tab. It keeps its name when it reloads, and so keeps its part.
"""

import threading
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import param

from hookecho.dashboard.runtime.scheduler import Job, Update, Urgency
from hookecho.dashboard.runtime.tab import Tab


class Presentation(NamedTuple):
    """The screen that leads, and what it shows."""

    leader: str
    view: Any


class Stage:
    """The server's one presentation, every tab that could follow it, and the screens that don't."""

    def __init__(self) -> None:
        self.presentation: Presentation | None = None
        self.audience: list[Presenter] = []
        self.away: set[str] = set()

    @property
    def is_live(self) -> bool:
        """Whether there is a presentation, and its leader is connected."""
        leader = self.presentation and self.presentation.leader
        return any(each.screen == leader for each in self.audience)

    def show(self, presentation: Presentation | None) -> None:
        """Put a view on show, or with None end the presentation."""
        if presentation != self.presentation:
            self.presentation = presentation
            self.notify()

    def notify(self) -> None:
        """Have every tab catch up."""
        for each in list(self.audience):
            each.notify()


class Presenter(param.Parameterized):
    """One tab's part in a presentation.

    Parameters
    ----------
    stage, tab
        The server's stage, and this tab.
    go
        Takes the tab to the leader's view.
    """

    role = param.Selector(objects=["alone", "leading", "following", "away"])

    def __init__(self, stage: Stage, tab: Tab, go: Callable[[Any], Any]) -> None:
        super().__init__()
        self.screen = ""
        self._stage = stage
        self._tab = tab
        self._go = go
        self._seen: Presentation | None = None

    def join(self, screen: str) -> None:
        """Take up the part that a screen has. A leader that comes back goes on where it was."""
        if self.screen or self._tab.closed:
            return
        self.screen = screen
        self._stage.audience.append(self)
        self._tab.param.watch(self._leave, "closed")
        if self._stage.presentation and self._role() == "leading":
            self._go(self._stage.presentation.view)
            self._stage.notify()
        self._catch_up()

    def notify(self) -> None:
        """Catch up in turn with other tabs, since each may have a page to build."""

        def listener(update: Update) -> threading.Event | None:
            return self._tab.post(self._catch_up)

        self._tab.scheduler.submit(Job(lambda job: None, Urgency.DETAIL), listener, self._tab.id)

    def _leave(self, event: Any) -> None:
        was_leading = self._role() == "leading"
        self._stage.audience.remove(self)
        if was_leading:
            self._stage.notify()

    def _role(self) -> Literal["alone", "leading", "following", "away"]:
        stage = self._stage
        if stage.presentation is None or not stage.is_live or not self.screen:
            return "alone"
        if stage.presentation.leader == self.screen and self._tab.access != "guest":
            return "leading"
        return "away" if self.screen in stage.away else "following"

    def _catch_up(self) -> None:
        presentation = self._stage.presentation
        self.role = self._role()
        if presentation and self.role == "following" and presentation != self._seen:
            self._go(presentation.view)
        self._seen = presentation if self.role == "following" else None

    def begin(self, view: Any) -> None:
        """Start to present, if this tab may and nobody else does."""
        if self._role() == "alone" and self.screen and self._tab.access != "guest":
            self._stage.away.clear()
            self._stage.presentation = Presentation(self.screen, view)
            self._stage.notify()

    def lead(self, view: Any) -> None:
        """Show a view to the followers, if this tab leads."""
        if self._role() == "leading":
            self._stage.show(Presentation(self.screen, view))

    def stop(self) -> None:
        """End the presentation, if this tab leads it."""
        if self._role() == "leading":
            self._stage.show(None)

    def follow(self) -> None:
        """Rejoin the presentation."""
        self._stage.away.discard(self.screen)
        self._catch_up()

    def break_away(self) -> None:
        """Stop following."""
        if self._role() == "following":
            self._stage.away.add(self.screen)
            self._catch_up()
