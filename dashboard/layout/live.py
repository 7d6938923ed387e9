"""Text and tables that change on every key press.

Panel's HTML pane lays the whole page out again whenever it changes, which would repaint every plot.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import jinja2
import param
from panel.custom import JSComponent

from hookecho.dashboard.scenes import words

_FOLDER = Path(__file__).parent
TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_FOLDER.parent / "templates"),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
TEMPLATES.filters |= {
    "percent": words.percent,
    "typed": words.typed_percent,
    "figure": words.number,
    "capital": words.capitalised,
}


def render(template: str, **values: Any) -> str:
    """Fill in a template of the templates folder. Every value is escaped."""
    return TEMPLATES.get_template(f"{template}.html").render(values)


def note(text: str, title: str = "", style: str = "muted") -> str:
    """Return a paragraph, which may begin with a title in bold. The style may also be "warn"."""
    return render("note", text=text, title=title, style=style)


class Live(JSComponent):
    """Shows `html`, and passes the words of a clicked `data-pick` to `on_pick`."""

    html = param.String()
    selected = param.String(doc="The data-pick of the option to highlight.")

    _esm = (_FOLDER / "live.js").read_text("utf-8")
    _stylesheets: ClassVar = [(_FOLDER / "live.css").read_text("utf-8")]
    _linked_properties = ()  # The browser changes no parameter, so there is nothing to listen for.

    def __init__(self, on_pick: Callable[..., Any] | None = None, **params: Any) -> None:
        super().__init__(**{"margin": 0, "sizing_mode": "stretch_width", **params})
        self._on_pick = on_pick

    def _handle_msg(self, data: str) -> None:
        # Only what the page offers can be picked.
        if self._on_pick and f'data-pick="{data}"' in self.html:
            self._on_pick(*data.split())
