"""The frame round the pages: navigation, keys, the address and messages. Each tab has its own."""

import threading
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any
from urllib.parse import urlencode

import panel as pn
import panel_material_ui as mui
from bokeh.models import CustomJS
from bokeh.themes import Theme
from panel.util import edit_readonly

from hookecho.dashboard import links, theme
from hookecho.dashboard.library import Library
from hookecho.dashboard.pages import PAGES
from hookecho.dashboard.pages.page import Page
from hookecho.dashboard.state import State
from hookecho.dashboard.tasks import Paint, Session, Task
from hookecho.dashboard.widgets import dialogs, layout
from hookecho.dashboard.widgets.case_list import Lister
from hookecho.dashboard.widgets.classroom import LessonBar, Presenter
from hookecho.dashboard.widgets.island import Island
from hookecho.dashboard.widgets.keys import Keys
from hookecho.dashboard.widgets.live import Live, render
from hookecho.dashboard.widgets.opener import Opener
from hookecho.dashboard.workspace import Workspace

# The address holds the view, so coming back is a matter of loading it again once the server answers.
_RECONNECT = """
const notice = Object.assign(document.createElement("div"), {
  role: "alert", textContent: "The connection was lost. This view comes back once the server answers."})
notice.style.cssText = `position: fixed; inset: 0 0 auto; z-index: 2000; padding: 13px;
  text-align: center; font: 15px sans-serif; color: white; background: #a14e00`
document.body.append(notice)
const retry = () => fetch("static/js/bokeh.min.js", {method: "HEAD", cache: "no-store"})
  .then((answer) => answer.status < 500 ? location.reload() : Promise.reject())
  .catch(() => setTimeout(retry, 1000))
setTimeout(retry, 500)
"""


class Shell:
    def __init__(self, library: Library) -> None:
        document = pn.state.curdoc
        document.theme = Theme(json={"attrs": theme.PLOTS})
        document.js_on_event("connection_lost", CustomJS(code=_RECONNECT))
        self.library, self.session = library, Session(library.queue)
        self.private: dict[str, Workspace] = {}
        """Files dropped on this tab, which no other can reach."""
        self._pages: dict[str, Page] = {}
        self._opening, self._addressing = Task(self.session), Task(self.session)
        self.opener, self.presenter, self.lessons = Opener(self), Presenter(self), LessonBar(self)
        self._exports = dialogs.Exports(self.session)
        self._lasting = list(self.session.slots)

        self._nav, self._bar = Live(self._clicked), Live(self._clicked)
        self._alert = Live(lambda _: self.session.complain(""), styles=theme.ALERT)
        self._islands = {key: Island() for key in PAGES}
        self._keys, self._dialog = self._bind_keys(), dialogs.Dialog()
        self._frame = layout.grid(
            self._bar,
            layout.grid(*(island.view for island in self._islands.values())),
            self.lessons.view,
            rows="auto 1fr auto",
            gap=5,
            **theme.BELOW_THE_BAR,
        )
        self.projector = False
        self.session.param.watch(
            lambda event: self._alert.param.update(html=render("alert", message=event.new)),
            "message",
        )
        self.session.param.watch(self.draw_bar, "busy")

        asked = {
            key: values[0].decode(errors="replace") for key, values in pn.state.session_args.items()
        }
        asked.pop("theme", None)
        self.store, self.model = library.first
        self._mount(library.workspace(*library.first))
        self.go(asked)
        self.view = mui.Page(
            title="hookecho",
            header=[self._nav],
            main=[
                self._frame,
                pn.Row(self._alert, self._keys, self._dialog.view, height=0, margin=0),
            ],
            theme_config=theme.COLOURS,
            busy_indicator=None,
            sx=theme.COMPACT,
        )
        # Left tied to the server's busy flag, every key press in any tab would walk this whole page.
        with edit_readonly(self.view):
            self.view.busy = False

    @property
    def page(self) -> Page:
        return self._pages[self.state.page]

    def _mount(self, workspace: Workspace) -> None:
        """Start afresh on a store and a model."""
        self.session.cancel(but=self._lasting)
        for key in self._pages:
            self._islands[key].contents.clear()
        self._pages = {}
        self.state = State(workspace, self.library, self.session)
        self._lister = Lister(self.state)
        self.state.param.watch(self._open_page, "page")
        self.state.param.watch(self.moved, list(self.state.param))

    def _open_page(self, *events: Any) -> None:
        if (key := self.state.page) not in self._pages:
            page = self._pages[key] = PAGES[key](self.state)
            self._islands[key].contents.append(page.__panel__())
            page.refresh()
        for name, island in self._islands.items():
            island.show(name == key)
        self.draw_bar()

    def draw_bar(self, *events: Any) -> None:
        self._nav.html = render("nav", pages=PAGES, current=self.state.page)
        self._bar.html = render(
            "bar",
            summary=PAGES[self.state.page].summary,
            busy=list(self.session.busy.values()),
            **self.presenter.status,
        )

    def link(self) -> dict[str, str]:
        """The whole view."""
        names = zip(("store", "model"), (self.store, self.model), self.library.first, strict=True)
        own = {key: name for key, name, usual in names if name != usual}
        return (
            own
            | links.encode(self.state)
            | self.lessons.link
            | ({"projector": "1"} if self.projector else {})
        )

    def moved(self, *events: Any) -> None:
        """Once the view has come to rest, the address and any followers catch up."""
        if any(event.name != "listed" for event in events) and not self.state.restoring:
            self.presenter.break_away()
        self._addressing.follow(lambda _: [self._publish], delay=0.15)

    def _publish(self) -> None:
        view = self.link()
        self._keys.query = urlencode(view, safe=",")
        self.presenter.lead(view)

    def go(self, view: Mapping[str, str]) -> None:
        """Go to a link's view, and say what couldn't be restored."""
        view, lost = dict(view), []
        names = []
        for key, known, usual in zip(
            ("store", "model"),
            ([*self.library.stores, *self.private], self.library.models),
            self.library.first,
            strict=True,
        ):
            names.append(name if (name := view.pop(key, usual)) in known else usual)
            lost += [] if name in known else [f"{key}={name[:40]}"]
        if names != [self.store, self.model]:
            self._opening.start(partial(self._open, names[0], names[1], view, lost))
            if not self._pages:
                self.state.page = view["page"] if view.get("page") in PAGES else self.state.page
                self.draw_bar()
            return
        self._arrive(view, lost)

    def _open(
        self,
        store: str,
        model: str,
        view: dict[str, str],
        lost: list[str],
        cancelled: threading.Event,
    ) -> Iterator[Paint]:
        if store not in self.private:
            workspace = self.library.workspace(store, model)
        elif (workspace := self.private[store]).model is not self.library.models[model]:
            workspace = self.private[store] = Workspace(
                workspace.source, self.library.models[model], reports=workspace.reports
            )

        def paint() -> None:
            self.store, self.model = store, model
            self._mount(workspace)
            self._arrive(view, lost)

        yield paint

    def _arrive(self, view: dict[str, str], lost: list[str]) -> None:
        self.set_projector(view.pop("projector", "") == "1" or self.projector)
        lost += self.lessons.restore(view.pop("lesson", ""), view.pop("step", "1"))
        lost += links.restore(self.state, view)
        self._open_page()
        self.moved()
        if lost:
            self.session.complain(
                f"This link couldn't restore {'; '.join(lost[:8])}{'; …' * (len(lost) > 8)}"
            )

    def set_projector(self, on: bool) -> None:
        self.projector = on
        self._frame.styles = self._frame.styles | {
            "--text": "1.35" if on else "1",
            "--side-scale": "1.2" if on else "1",
        }

    def reset(self) -> None:
        """Back to the first view of this store and model."""
        self.presenter.break_away()
        self.session.complain("")
        self.go({"store": self.store, "model": self.model})

    def _turn_page(self, by: int) -> None:
        self.state.page = list(PAGES)[(list(PAGES).index(self.state.page) + by) % len(PAGES)]

    def _toggle_field(self, field: int) -> None:
        if field < len(self.state.workspace.fields):
            self.state.toggle("fields", field)

    def _clicked(self, action: str) -> None:
        if action in PAGES:
            self.state.page = action
        elif action in self.presenter.ACTIONS:
            getattr(self.presenter, action)()
        elif action == "projector":
            self.set_projector(not self.projector)
            self.moved()
        elif action == "reset":
            self.reset()
        else:
            contents: dict[str, tuple[str, Any]] = {
                "data": ("Storms and models", self.opener.view),
                "lessons": ("Lessons", partial(self.lessons.menu, self._dialog.close)),
                "export": ("Export this view", lambda: self._exports.view(self.page)),
                "keys": ("Keys", partial(dialogs.keys, self._clicked)),
            }
            self._dialog.open(contents[action][0], contents[action][1]())

    def close_dialog(self) -> None:
        self._dialog.close()

    def _bind_keys(self) -> Keys:
        actions: dict[str, Any] = {
            "ArrowRight": lambda: self.page.step(1),
            "ArrowLeft": lambda: self.page.step(-1),
            "Shift+ArrowRight": lambda: self.state.step_scan(1),
            "Shift+ArrowLeft": lambda: self.state.step_scan(-1),
            "ArrowUp": lambda: self.state.climb(1),
            "ArrowDown": lambda: self.state.climb(-1),
            "]": partial(self._turn_page, 1),
            "[": partial(self._turn_page, -1),
            "PageDown": partial(self.lessons.turn, 1),
            "PageUp": partial(self.lessons.turn, -1),
            "c": lambda: self.state.param.update(contours=not self.state.contours),
            "b": lambda: self.state.param.update(
                palette="NWS" if self.state.palette != "NWS" else "ChaseSpectral"
            ),
            "f": lambda: self.page.focus(),
            "Escape": lambda: self.session.complain(""),
        }
        tools = {
            "?": "keys",
            "p": "projector",
            "r": "reset",
            "e": "export",
            "l": "lessons",
            "o": "data",
        }
        actions |= {key: partial(self._clicked, action) for key, action in tools.items()}
        actions |= {str(k + 1): partial(self._toggle_field, k) for k in range(4)}
        moves = {"a": (0, -1), "d": (0, 1), "w": (1, 0), "s": (-1, 0)}
        actions |= {key: lambda by=by: self.state.move_point(*by) for key, by in moves.items()}
        return Keys(actions)
