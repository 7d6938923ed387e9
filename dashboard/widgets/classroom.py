"""Presenting to other tabs, and stepping through a lesson."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import panel as pn

from hookecho.dashboard.stage import Scene
from hookecho.dashboard.widgets.live import Live, render

if TYPE_CHECKING:
    from hookecho.dashboard.shell import Shell


class Presenter:
    """A tab follows a presentation from its start, until its user does anything of their own."""

    ACTIONS = ("present", "stop", "follow", "break_away")

    def __init__(self, shell: Shell) -> None:
        self._shell, self._stage, self._me = shell, shell.library.stage, shell.session.id
        self._left: object = None  # the leader whom this tab has stopped following
        self._seen: Scene | None = None
        self._stage.join(self._me, lambda: shell.session.post_when_loaded(self._notice))
        pn.state.on_session_destroyed(lambda _: self._stage.leave(self._me))
        if self._stage.scene:
            shell.session.post_when_loaded(self._notice)

    @property
    def status(self) -> dict[str, bool]:
        leader = self._stage.scene and self._stage.scene.leader
        others = bool(leader) and leader != self._me
        return {
            "leading": leader == self._me,
            "presented": others,
            "following": others and leader != self._left,
        }

    def _notice(self) -> None:
        scene = self._stage.scene
        if scene is None:
            self._left = None
        elif self.status["following"] and scene != self._seen:
            self._shell.go(scene.view)
        self._seen = scene if self.status["following"] else None
        self._shell.draw_bar()

    def lead(self, view: dict[str, str]) -> None:
        if self.status["leading"]:
            self._show(view)

    def _show(self, view: dict[str, str]) -> None:
        """The size of type is each screen's own."""
        self._stage.show(Scene(self._me, {k: v for k, v in view.items() if k != "projector"}))

    def present(self) -> None:
        if not self._stage.scene:
            self._show(self._shell.link())

    def stop(self) -> None:
        if self.status["leading"]:
            self._stage.show(None)

    def follow(self) -> None:
        self._left = None
        self._notice()

    def break_away(self) -> None:
        if self._stage.scene and self.status["following"]:
            self._left, self._seen = self._stage.scene.leader, None
            self._shell.draw_bar()


class LessonBar:
    """Each step of a lesson sets up the live page, and asks a question about it."""

    def __init__(self, shell: Shell) -> None:
        self._shell, self._lessons = shell, shell.library.lessons
        self.view = Live(lambda by: self.turn(int(by)) if by != "close" else self._close())
        self._name, self._step = "", 0

    @property
    def link(self) -> dict[str, str]:
        return {"lesson": self._name, "step": str(self._step + 1)} if self._name else {}

    def restore(self, name: str, step: str) -> list[str]:
        """Show a step's words, or none. Returns what couldn't be restored."""
        steps = self._lessons[name].steps if name in self._lessons else []
        places = {str(k + 1): k for k in range(len(steps))}
        self._name, self._step = (name, places[step]) if step in places else ("", 0)
        self.view.html = render("lesson", lesson=self._lessons.get(self._name), step=self._step)
        return [f"lesson={name[:40]}, step {step[:5]}"] if name and not self._name else []

    def _go(self, name: str, step: int) -> None:
        shell = self._shell
        shell.presenter.break_away()
        here = {"store": shell.store, "model": shell.model}
        shell.go(
            here | self._lessons[name].steps[step].view | {"lesson": name, "step": str(step + 1)}
        )

    def turn(self, by: int) -> None:
        if self._name and 0 <= self._step + by < len(self._lessons[self._name].steps):
            self._go(self._name, self._step + by)

    def _close(self) -> None:
        self.restore("", "")
        self._shell.moved()

    def menu(self, close: Callable[[], Any]) -> list[Any]:
        def begin(number: str) -> None:
            close()
            self._go(list(self._lessons)[int(number)], 0)

        return [Live(begin, html=render("lessons", lessons=self._lessons.values()))]
