"""CSS grids that fill the window, and compact controls to put in them."""

from typing import Any

import panel as pn
import panel_material_ui as mui

FILL: dict[str, Any] = {"sizing_mode": "stretch_both", "margin": 0}
WIDE: dict[str, Any] = {"sizing_mode": "stretch_width", "margin": 0}
DENSE = {"--text": "1"}
"""For parts with no room for the projector mode's larger type."""
SIDE = "calc(clamp(236px,15vw,290px)*var(--side-scale,1))"
SOUNDING = "clamp(340px,25vw,500px)"
_FONT = "calc(13px * var(--text, 1))"
SMALL_TEXT = {
    "& .MuiInputBase-root, & .MuiFormLabel-root, & .MuiTypography-root": {"fontSize": _FONT}
}
_LABEL = f".MuiFormLabel-root, .MuiTypography-root {{ font-size: {_FONT} !important; }}"
_NO_SCROLL_BUTTON = ".scroll-button { display: none !important; }"  # it would take a cell


def _tracks(sizes: str) -> str:
    """Flexible tracks may shrink below their content, or plots would never give space back."""
    return " ".join(f"minmax(0,{size})" if size.endswith("fr") else size for size in sizes.split())


def grid_styles(columns: str, rows: str, gap: int) -> dict[str, str]:
    return {
        "display": "grid",
        "grid-template-columns": _tracks(columns),
        "grid-template-rows": _tracks(rows),
        "gap": f"{gap}px",
        "min-width": "0",
        "min-height": "0",
    }


def grid(*items: Any, columns: str = "1fr", rows: str = "1fr", gap: int = 8, **styles: str) -> Any:
    """Items dealt row by row into a grid whose tracks are given as in CSS."""
    own = {name.replace("_", "-"): value for name, value in styles.items()}
    layout = grid_styles(columns, rows, gap) | own
    return pn.Column(*items, styles=layout, stylesheets=[_NO_SCROLL_BUTTON], **FILL)


def row(*items: Any, columns: str = "", gap: int = 8) -> Any:
    """Items side by side, as tall as the tallest."""
    columns = columns or "1fr " * len(items)
    return grid(*items, columns=columns, rows="auto", gap=gap, align_items="center")


def stack(*items: Any, gap: int = 10) -> Any:
    """Items one above another, which scroll if the window is too short."""
    rows = "max-content " * len(items)
    return grid(*items, rows=rows, gap=gap, overflow="hidden auto", padding_top="6px")


def show(view: Any, shown: bool) -> None:
    """Show or hide a grid, without building it again."""
    view.styles = view.styles | {"display": "grid" if shown else "none"}


def plot(figure: Any) -> Any:
    """A Bokeh figure that fills its cell."""
    return pn.pane.Bokeh(figure, **FILL)


def _linked(widget: Any, parameter: Any, attribute: str = "value") -> Any:
    owner, name = parameter.owner, parameter.name
    setattr(widget, attribute, getattr(owner, name))
    widget.param.watch(lambda event: setattr(owner, name, event.new), attribute)
    owner.param.watch(lambda event: setattr(widget, attribute, event.new), name)
    return widget


def select(parameter: Any, label: str, options: Any = None) -> Any:
    """A menu tied to a parameter. `options` maps what is shown to the value."""
    return _linked(menu(label, options or list(parameter.objects)), parameter)


def _slider(kind: Any, **options: Any) -> Any:
    return kind(
        size="small",
        sizing_mode="stretch_width",
        margin=(0, 8),
        stylesheets=[_LABEL],
        sx={"padding": "8px 0"},
        **options,
    )


def slider(parameter: Any, label: str, step: float) -> Any:
    """A slider over a number's or a range's bounds."""
    is_range = isinstance(getattr(parameter.owner, parameter.name), tuple)
    start, end = parameter.bounds
    kind = mui.RangeSlider if is_range else mui.FloatSlider
    return _linked(_slider(kind, label=label, start=start, end=end, step=step), parameter)


def notched(parameter: Any, label: str) -> Any:
    """A slider over a parameter's list of values."""
    options = {f"{value:g}": value for value in parameter.objects}
    return _linked(_slider(mui.DiscreteSlider, label=label, options=options), parameter)


def switch(parameter: Any, label: str) -> Any:
    return _linked(check(label), parameter)


def text_input(label: str, longest: int = 200, **options: Any) -> Any:
    return mui.TextInput(
        label=label, size="small", max_length=longest, sx=SMALL_TEXT, **WIDE, **options
    )


def menu(label: str, options: Any, **others: Any) -> Any:
    """`options` is a list, or maps what is shown to the value."""
    look = {"size": "small", "sx": SMALL_TEXT | {"fontSize": _FONT}, **WIDE}
    return mui.Select(label=label, options=options, **look, **others)


def check(label: str, **options: Any) -> Any:
    return mui.Switch(label=label, size="small", stylesheets=[_LABEL], **WIDE, **options)


def search_box(parameter: Any, label: str) -> Any:
    widget = _linked(text_input(label), parameter, "value_input")
    widget.value = widget.value_input
    parameter.owner.param.watch(lambda event: setattr(widget, "value", event.new), parameter.name)
    return widget


def button(label: str, action: Any, **options: Any) -> Any:
    style = {"variant": "outlined", "size": "small", **WIDE, **options}
    return mui.Button(label=label, on_click=lambda _: action(), **style)
