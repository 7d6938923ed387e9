"""Compact controls, and the ties that keep one in step with a parameter."""

import time
from functools import partial
from typing import Any

import panel_material_ui as mui

from hookecho.dashboard.layout.grids import WIDE

_FONT = "calc(13px * var(--text, 1))"
SMALL_TEXT = {
    "& .MuiInputBase-root, & .MuiFormLabel-root, & .MuiTypography-root": {"fontSize": _FONT}
}
_LABEL = f".MuiFormLabel-root, .MuiTypography-root {{ font-size: {_FONT} !important; }}"
_ECHO_SECONDS = 3.0


class _Tie:
    """Keeps a widget and a parameter in step.

    When values reach a busy browser in quick succession, React can send an outdated one back as if
    the user had chosen it. So a value that the server has just replaced is taken for such an echo,
    unless a slider's release confirms it.
    """

    def __init__(self, widget: Any, parameter: Any, attribute: str = "value") -> None:
        self._widget = widget
        self._attribute = attribute
        self._owner = parameter.owner
        self._name = parameter.name
        self._replaced: dict[Any, float] = {}
        self._last_sent = 0.0
        self._is_sending = False
        setattr(widget, attribute, getattr(self._owner, self._name))
        widget.param.watch(self._chosen, attribute)
        if "value_throttled" in widget.param:
            widget.param.watch(self._released, "value_throttled", onlychanged=False)
        self._owner.param.watch(self._changed, self._name)

    def _changed(self, event: Any) -> None:
        shown = getattr(self._widget, self._attribute)
        if shown != event.new:
            now = time.monotonic()
            if now - self._last_sent < _ECHO_SECONDS:
                self._replaced[shown] = now
            self._last_sent = now
            self._replaced.pop(event.new, None)
            self._send(event.new)

    def _send(self, value: Any) -> None:
        self._is_sending = True
        try:
            setattr(self._widget, self._attribute, value)
        finally:
            self._is_sending = False

    def _chosen(self, event: Any) -> None:
        if time.monotonic() - self._replaced.pop(event.new, -_ECHO_SECONDS) < _ECHO_SECONDS:
            self._send(getattr(self._owner, self._name))
        else:
            setattr(self._owner, self._name, event.new)

    def _released(self, event: Any) -> None:
        if not self._is_sending:  # Panel 1.12 also reports a release when the server sets a value.
            self._replaced.clear()
            setattr(self._owner, self._name, event.new)


def _tied(widget: Any, parameter: Any, attribute: str = "value") -> Any:
    _Tie(widget, parameter, attribute)
    return widget


def menu(label: str, options: Any, **others: Any) -> Any:
    """Return a menu. `options` is a list, or maps what is shown to the value."""
    look = {"size": "small", "sx": SMALL_TEXT | {"fontSize": _FONT}, **WIDE}
    return mui.Select(label=label, options=options, **look, **others)


def check(label: str, **options: Any) -> Any:
    """Return a switch."""
    return mui.Switch(label=label, size="small", stylesheets=[_LABEL], **WIDE, **options)


def text_input(label: str, longest: int = 200, rows: int = 1) -> Any:
    """Return a box for text. Its `value_input`, which is what it shows, can be set too."""
    kind = mui.TextInput if rows == 1 else partial(mui.TextAreaInput, rows=rows)
    box = kind(label=label, size="small", max_length=longest, sx=SMALL_TEXT, **WIDE)
    box.param.value_input.readonly = False
    box.param.value_input.constant = False
    return box


def button(label: str, action: Any, **options: Any) -> Any:
    """Return a button that calls `action`."""
    compact = {"whiteSpace": "nowrap", "minWidth": 0, "paddingInline": "4px"}
    style = {"variant": "outlined", "size": "small", "sx": compact, **WIDE, **options}
    return mui.Button(label=label, on_click=lambda event: action(), **style)


def select(parameter: Any, label: str, options: Any = None) -> Any:
    """Return a menu that is tied to a parameter."""
    return _tied(menu(label, options or list(parameter.objects)), parameter)


def switch(parameter: Any, label: str) -> Any:
    """Return a switch that is tied to a parameter."""
    return _tied(check(label), parameter)


def _slider(kind: Any, **options: Any) -> Any:
    look = {"size": "small", "stylesheets": [_LABEL], "sx": {"padding": "8px 0"}}
    return kind(sizing_mode="stretch_width", margin=(0, 8), **look, **options)


def slider(parameter: Any, label: str, step: float) -> Any:
    """Return a slider that is tied to a number or a range, over its bounds."""
    is_range = isinstance(getattr(parameter.owner, parameter.name), tuple)
    start, end = parameter.bounds
    kind = mui.RangeSlider if is_range else mui.FloatSlider
    return _tied(_slider(kind, label=label, start=start, end=end, step=step), parameter)


def notched(parameter: Any, label: str) -> Any:
    """Return a slider that is tied to a parameter, over its list of values."""
    options = {f"{value:g}": value for value in parameter.objects}
    return _tied(_slider(mui.DiscreteSlider, label=label, options=options), parameter)


def search_box(parameter: Any, label: str) -> Any:
    """Return a box that sets a parameter as each letter is typed."""
    widget = _tied(text_input(label), parameter, "value_input")
    widget.value = widget.value_input
    parameter.owner.param.watch(lambda event: setattr(widget, "value", event.new), parameter.name)
    return widget
