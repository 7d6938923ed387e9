"""Colours and sizes of the frame round the pages."""

from typing import Any

from hookecho.dashboard.scenes.scales import NEUTRAL

COLOURS = {
    "light": {"palette": {"primary": {"main": "#1f5f8b"}, "warning": {"main": "#a14e00"}}},
    "dark": {"palette": {"primary": {"main": "#3f8fc9"}}},
}
COMPACT = {
    "@media (max-width: 1150px)": {"& .MuiToolbar-root .title": {"display": "none"}},
    "& .MuiToolbar-root": {"minHeight": "44px !important"},
    "& .MuiAppBar-root": {"background": "#1f5f8b", "boxShadow": "none"},
}
BELOW_THE_BAR: dict[str, Any] = {
    "position": "fixed",
    "inset": "51px 12px 6px",
    "width": "auto",
    "height": "auto",
}
# From panel-material-ui 0.18, a box leaves room above it for its label, which the grids do already.
NO_LABEL_SPACE: dict[str, Any] = {"--pmui-outlined-label-space": "0px"}
DROP_ZONE = {
    "height": "30px",
    "color": "white",
    "border": "1px dashed white",
    "textTransform": "none",
    "whiteSpace": "nowrap",
}
ALERT = {
    "position": "fixed",
    "bottom": "16px",
    "left": "20vw",
    "max-width": "60vw",
    "z-index": "1400",
}

# Naming a model here also stops the page's theme from resizing its text.
PLOTS = {
    "Axis": {
        "major_label_text_font_size": "0.8em",
        "major_label_text_color": NEUTRAL,
        "major_label_standoff": 2,
        "major_tick_out": 3,
        "major_tick_in": 0,
        "major_tick_line_color": NEUTRAL,
        "axis_line_color": NEUTRAL,
        "axis_label_text_font_size": "0.9em",
        "axis_label_text_color": NEUTRAL,
    },
    "Legend": {"label_text_font_size": "0.8em", "label_text_color": NEUTRAL},
    "Title": {"text_font_size": "0.9em", "text_color": NEUTRAL},
}
