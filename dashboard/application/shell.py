"""The frame round the pages: navigation, keys, dialogs and messages. Each tab has its own."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

import panel as pn
import panel_material_ui as mui

from hookecho.dashboard.application import theme
from hookecho.dashboard.application.exports import Exports
from hookecho.dashboard.application.opener import Opener
from hookecho.dashboard.application.window import Window
from hookecho.dashboard.layout import grids
from hookecho.dashboard.layout.island import Pile
from hookecho.dashboard.layout.live import Live, render
from hookecho.dashboard.pages import PAGES, PagesState
from hookecho.dashboard.pages.page import Page
from hookecho.dashboard.runtime.internals import ignore_busy_flag
from hookecho.dashboard.runtime.tab import Tab
from hookecho.dashboard.scenes.scales import PALETTES
from hookecho.dashboard.state.library import Library
from hookecho.dashboard.state.navigator import Navigator
from hookecho.dashboard.state.view import State

_TOOL_KEYS = {
    "?": "keys",
    "p": "projector",
    "r": "reset",
    "e": "export",
    "l": "lessons",
    "o": "data",
}
_POINT_KEYS = {"a": (0, -1), "d": (0, 1), "w": (1, 0), "s": (-1, 0)}


class Shell:
    """One tab's whole view, opened on a link."""

    def __init__(self, library: Library, tab: Tab, link: Mapping[str, str]) -> None:
        self.tab = tab
        self.navigator = Navigator(library, tab, PagesState, link)
        self.opener = Opener(self.navigator, self._close_dialog)
        self.exports = Exports(tab, lambda: self.page)
        self._pages: dict[str, Page] = {}
        self._nav = Live(self._clicked)
        self.bar = Live(self._clicked)
        self.lesson = Live(self._turn_lesson)
        self._alert = Live(lambda _: tab.complain(""), styles=theme.ALERT)
        self.window = Window(tab, self._keys(), self._news())
        self.dialog = mui.Dialog(close_on_click=True, show_close_button=True, full_screen=False)
        self._pile = Pile(PAGES)
        parts = self.bar, self._pile.view, self.lesson
        self._frame = grids.grid(
            *parts, rows="auto 1fr auto", gap=5, **theme.NO_LABEL_SPACE, **theme.BELOW_THE_BAR
        )

        navigator = self.navigator
        for source, names, draw in (
            (navigator, "state", self._mount),
            (navigator, "lesson", self._draw_lesson),
            (navigator, "projector", self._set_projector),
            (navigator.presenter, "role", self._draw_bar),
            (tab, "busy", self._draw_bar),
            (tab, "message", self._draw_alert),
        ):
            source.param.watch(draw, names)
            draw()
        navigator.param.watch(lambda event: self.window.param.update(query=event.new), "query")

        unseen = pn.Row(self._alert, self.window, self.dialog, height=0, margin=0)
        self.view = mui.Page(
            title="hookecho",
            header=[self._nav, self.opener.drop_zone],
            main=[self._frame, unseen],
            theme_config=theme.COLOURS,
            busy_indicator=None,
            sx=theme.COMPACT,
        )
        self.view.param.watch(lambda event: navigator.param.update(dark=event.new), "dark_theme")
        ignore_busy_flag(self.view)

    @property
    def state(self) -> State:
        """The view of the store and model that are open."""
        return self.navigator.state

    @property
    def page(self) -> Page:
        """The page on show."""
        return self._pages[self.state.page]

    def _mount(self, *events: Any) -> None:
        """Start afresh on a store and a model."""
        self._pile.clear()
        self._pages = {}
        self.state.param.watch(self._open_page, "page")
        self._open_page()

    def _open_page(self, *events: Any) -> None:
        key = self.state.page
        if key not in self._pages:
            self._pages[key] = PAGES[key](self.state)
            self.page.mount = partial(self._pile.put, key, self.page.view)
            if not self.tab.is_loaded:
                self.page.appear()
            self.page.refresh()
        if self.page.mount is None:
            self._pile.show(key)
        offered = {name: PAGES[name] for name in self.state.param.page.objects}
        self._nav.html = render("nav", pages=offered, current=key)
        self.window.bind(self._keys() | self.page.keys())
        self._draw_bar()

    def _draw_bar(self, *events: Any) -> None:
        if page := self._pages.get(self.state.page):
            self.bar.html = render(
                "bar",
                summary=page.summary,
                right=page.right_column,
                busy=list(self.tab.busy.values()),
                role=self.navigator.presenter.role,
                may_present=self.tab.access != "guest",
            )

    def _draw_alert(self, *events: Any) -> None:
        self._alert.html = render("alert", message=self.tab.message)

    def _draw_lesson(self, *events: Any) -> None:
        name, step = self.navigator.lesson or ("", 0)
        self.lesson.html = render(
            "lesson", lesson=self.navigator.library.lessons.get(name), step=step
        )

    def _set_projector(self, *events: Any) -> None:
        self.window.projector = self.navigator.projector

    def _turn_lesson(self, by: str) -> None:
        if by == "close":
            self.navigator.lesson = None
        else:
            self.navigator.turn_lesson(int(by))

    def _lesson_menu(self) -> list[Any]:
        lessons = self.navigator.library.lessons

        def begin(place: str) -> None:
            self._close_dialog()
            self.navigator.teach(list(lessons)[int(place)], 0)

        return [Live(begin, html=render("lessons", lessons=lessons.values()))]

    def _open_dialog(self, title: str, items: Callable[[], list[Any]]) -> None:
        content = grids.stack(*items(), gap=12)
        content.param.update(sizing_mode="fixed", width=440, height=None)
        self.dialog.param.update(title=title, objects=[content], open=True)

    def _close_dialog(self) -> None:
        self.dialog.open = False

    def _news(self) -> dict[str, Callable[[str], Any]]:
        """Return what to do with each thing that the window reports, other than a key."""
        presenter = self.navigator.presenter

        def went_back(query: str) -> None:
            presenter.break_away()
            self.navigator.go(dict(parse_qsl(query)))

        return {
            "screen": presenter.join,
            "link": went_back,
            "typing": lambda _: presenter.break_away(),
        }

    def _clicked(self, action: str) -> None:
        self.tab.when_loaded(partial(self.act, action))

    def act(self, action: str) -> None:
        """Go to a page, or use one of the tools in the bars."""
        navigator = self.navigator
        presenter = navigator.presenter
        keys = partial(Live, self._clicked, html=render("keys"))
        tools: dict[str, Callable[[], Any]] = {
            "present": navigator.present,
            "stop": presenter.stop,
            "follow": presenter.follow,
            "break_away": presenter.break_away,
            "projector": lambda: navigator.param.update(projector=not navigator.projector),
            "reset": navigator.reset,
            "data": partial(self._open_dialog, "Storms and models", self.opener.controls),
            "lessons": partial(self._open_dialog, "Lessons", self._lesson_menu),
            "export": partial(self._open_dialog, "Export this view", self.exports.controls),
            "keys": partial(self._open_dialog, "Keys", lambda: [keys()]),
        }
        if action in PAGES:
            self.state.page = action
        else:
            tools[action]()

    def _cycle(self, name: str, options: list[Any], by: int = 1) -> None:
        place = options.index(getattr(self.state, name))
        setattr(self.state, name, options[(place + by) % len(options)])

    def _to_map(self) -> None:
        if "event" in self.state.param.page.objects:
            self.state.page = "storms" if self.state.page == "event" else "event"

    def _keys(self) -> dict[str, Callable[[], Any]]:
        actions: dict[str, Any] = {
            "ArrowRight": lambda: self.page.step(1),
            "ArrowLeft": lambda: self.page.step(-1),
            "Shift+ArrowRight": lambda: self.state.step_scan(1),
            "Shift+ArrowLeft": lambda: self.state.step_scan(-1),
            "ArrowUp": lambda: self.state.climb(1),
            "ArrowDown": lambda: self.state.climb(-1),
            "]": lambda: self._cycle("page", self.state.param.page.objects),
            "[": lambda: self._cycle("page", self.state.param.page.objects, -1),
            "m": self._to_map,
            "PageDown": partial(self.navigator.turn_lesson, 1),
            "PageUp": partial(self.navigator.turn_lesson, -1),
            "c": partial(self._cycle, "contours", [False, True]),
            "b": partial(self._cycle, "palette", list(PALETTES)),
            "f": lambda: self.page.focus(),
            "Escape": partial(self.tab.complain, ""),
        }
        actions |= {key: partial(self.act, tool) for key, tool in _TOOL_KEYS.items()}
        actions |= {str(k + 1): lambda k=k: self.state.toggle("field", k) for k in range(9)}
        actions |= {
            key: lambda by=by: self.state.move_point(*by) for key, by in _POINT_KEYS.items()
        }
        return actions
