"""What the line plots have in common. The page's theme colours their axes and backgrounds."""

from typing import Any

import numpy as np
from bokeh.events import DoubleTap
from bokeh.models import ColumnDataSource, CustomJS
from bokeh.plotting import figure

FONT = {"font-size": "calc(11px * var(--text, 1))"}


def chart(**options: Any) -> Any:
    """Return a figure without a toolbar, which fills its cell."""
    defaults = {"tools": "", "toolbar_location": None, "sizing_mode": "stretch_both"}
    made = figure(**defaults | {"min_border": 4, "frame_align": False, "styles": FONT} | options)
    made.axis.minor_tick_line_color = None
    made.axis.axis_label_text_font_style = "normal"
    return made


def reset_on_double_click(plot: Any) -> None:
    """Let a double click undo any zoom."""
    plot.js_on_event(DoubleTap, CustomJS(code="cb_obj.origin.reset.emit()"))


def empty(*columns: str) -> ColumnDataSource:
    """Return a source that has its columns but no rows yet."""
    return ColumnDataSource({name: [] for name in columns})


def clear(*sources: ColumnDataSource) -> None:
    """Remove every row of some sources."""
    for source in sources:
        source.data = {name: [] for name in source.data}


def compact(values: Any) -> np.ndarray:
    """Return values as the browser gets them."""
    return np.ascontiguousarray(values, np.float32)
