"""The frame round the pages: navigation, keys and messages. One is built for each browser tab."""

from functools import partial
from typing import Any

import panel as pn
import panel_material_ui as mui
from bokeh.themes import Theme
from panel.util import edit_readonly

from hookecho.dashboard.pages.optimise import OptimisePage
from hookecho.dashboard.pages.page import Page
from hookecho.dashboard.pages.storms import StormsPage
from hookecho.dashboard.plots.base import NEUTRAL
from hookecho.dashboard.state import State
from hookecho.dashboard.widgets.keys import Keys
from hookecho.dashboard.widgets.live import Live, render
from hookecho.dashboard.workspace import Workspace

PAGES: dict[str, type[Page]] = {page.key: page for page in (StormsPage, OptimisePage)}

_THEME = {
    "light": {"palette": {"primary": {"main": "#1f5f8b"}, "warning": {"main": "#a14e00"}}},
    "dark": {"palette": {"primary": {"main": "#3f8fc9"}}},
}
_COMPACT = {
    "& .MuiToolbar-root": {"minHeight": "48px !important"},
    "& .MuiAppBar-root": {"background": "#1f5f8b"},
}
_BELOW_THE_BAR = {"position": "fixed", "inset": "58px 12px 6px", "width": "auto", "height": "auto"}
# Naming a model here also stops the page's theme from resizing its text.
_PLOT_THEME = {
    "Axis": {
        "major_label_text_font_size": "10px",
        "major_label_text_color": NEUTRAL,
        "major_label_standoff": 2,
        "major_tick_out": 3,
        "major_tick_in": 0,
        "major_tick_line_color": NEUTRAL,
        "axis_line_color": NEUTRAL,
        "axis_label_text_font_size": "11px",
        "axis_label_text_color": NEUTRAL,
    }
}


def _keys(state: State) -> Keys:
    actions: dict[str, Any] = {
        "ArrowRight": partial(state.step, 1),
        "ArrowLeft": partial(state.step, -1),
        "Shift+ArrowRight": partial(state.step_scan, 1),
        "Shift+ArrowLeft": partial(state.step_scan, -1),
        "ArrowUp": partial(state.climb, 1),
        "ArrowDown": partial(state.climb, -1),
    }
    for field in range(len(state.workspace.fields)):
        actions[str(field + 1)] = partial(state.toggle, "fields", field)
    return Keys(actions)


def build(workspace: Workspace) -> Any:
    """The whole app, with a state of its own."""
    pn.state.curdoc.theme = Theme(json={"attrs": _PLOT_THEME})
    state = State(workspace)
    nav = Live(lambda page: state.param.update(page=page))
    floating = {
        "position": "fixed",
        "bottom": "16px",
        "left": "20%",
        "width": "60%",
        "z-index": "9",
    }
    alert = Live(lambda _: state.complain(""), styles=floating)
    body = pn.Column(margin=0)
    views: dict[str, Any] = {}

    def open_page(*events: Any) -> None:
        nav.html = render("nav", pages=PAGES, current=state.page)
        if state.page not in views:
            page = PAGES[state.page](state)
            views[state.page] = page.__panel__()
            views[state.page].styles = views[state.page].styles | _BELOW_THE_BAR
            body.append(views[state.page])
            page.refresh()
        for key, view in views.items():
            view.styles = view.styles | {"display": "grid" if key == state.page else "none"}

    open_page()
    state.param.watch(open_page, "page")
    state.param.watch(
        lambda event: alert.param.update(html=render("alert", message=event.new)), "message"
    )
    frame = mui.Page(
        title="hookecho",
        header=[nav],
        main=[body, pn.Row(alert, _keys(state), height=0, margin=0)],
        theme_config=_THEME,
        busy_indicator=None,
        sx=_COMPACT,
    )
    # Left tied to the server's busy flag, every key press in any tab would walk this whole page.
    with edit_readonly(frame):
        frame.busy = False
    return frame
