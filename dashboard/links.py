"""A view as the query of an address, and back. A link can ask for nothing that the controls can't."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import param

from hookecho.core.explain.optimize.settings import Settings
from hookecho.dashboard.state import EVERY_STORM, PICKED, State
from hookecho.dashboard.widgets.lambdas import DIALS, Dials
from hookecho.dashboard.workspace import RADAR_ONLY, Aim

_PLAIN = (
    *("page", "cases", "sort", "outcome", "mode", "search", "section", "smoothing", "palette"),
    *("contours", "method", "baseline", "rival", "compare", "first", "second", "check", "kernel"),
    *("cascade", "published", "layer", "correlation", "study", "threshold", "eps", "tolerance"),
    *("cutoff", "deck", "card"),
)
_LONGEST = 200


def _text(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ",".join(map(_text, value))
    if isinstance(value, bool):
        return str(int(value))
    return f"{value:.7g}" if isinstance(value, float) else str(value)


def _value(parameter: Any, text: str) -> Any:
    """What `text` means for a parameter. Raises ValueError or KeyError if it isn't allowed."""
    if isinstance(parameter, param.Selector):
        return {_text(each): each for each in parameter.objects}[text]
    if isinstance(parameter, param.Boolean):
        return {"0": False, "1": True}[text]
    if isinstance(parameter, param.Number):
        number = int(text) if isinstance(parameter, param.Integer) else float(text)
        if not parameter.bounds[0] <= number <= parameter.bounds[1]:
            raise ValueError(text)
        return number
    return text


def encode(state: State) -> dict[str, str]:
    """The storm, and whatever differs from the first view."""
    workspace, km = state.workspace, state.workspace.heights / 1000
    shown = {
        name: getattr(state, name) for name in (*_PLAIN, "percent", "masks", "point", "aim")
    } | {
        "fields": [workspace.fields[field] for field in state.fields],
        "field": workspace.fields[state.field],
        "heights": km[state.heights].tolist(),
        "height": float(km[state.height]),
    }
    view = {k: _text(v) for k, v in shown.items() if getattr(state, k) != state.defaults[k]}
    if state.cases == PICKED:
        view["cases"] = EVERY_STORM
    if state.environment:
        view["sounding"] = "none" if state.environment is RADAR_ONLY else "dropped"
    usual = Settings()
    view |= {k: _text(v) for k, v in state.optimiser if k in DIALS and v != getattr(usual, k)}
    return view | {"storm": workspace.table["storm"].iat[state.storm]}


def _readers(state: State) -> dict[str, Callable[[str], Any]]:
    workspace = state.workspace
    height = {_text(float(km)): k for k, km in enumerate(workspace.heights / 1000)}.__getitem__

    def percent(text: str) -> tuple[int, int]:
        low, high = map(int, text.split(","))
        return range(101)[: high + 1].index(low), range(101).index(high)

    def point(text: str) -> tuple[int, int]:
        row, column = map(int, text.split(","))
        return range(len(workspace.y)).index(row), range(len(workspace.x)).index(column)

    def masks(text: str) -> list[str]:
        if not (kinds := set(text.split(","))) <= state.library.masks():
            raise ValueError(text)
        return sorted(kinds)

    def aim(text: str) -> Aim:
        layer, neuron, mean, deviation = text.rsplit(",", 3)
        found = Aim(layer, int(neuron), float(mean), float(deviation))
        if not (math.isfinite(found.mean) and 0 < found.deviation < np.inf):
            raise ValueError(text)
        workspace.aimed(found)
        return found

    return {
        "storm": lambda text: int(workspace.storms.indexes["storm"].get_loc(text)),
        "fields": lambda text: sorted({workspace.fields.index(name) for name in text.split(",")}),
        "heights": lambda text: sorted(set(map(height, text.split(",")))),
        "field": workspace.fields.index,
        "height": height,
        "masks": masks,
        "sounding": {"none": RADAR_ONLY}.__getitem__,
        "percent": percent,
        "point": point,
        "aim": aim,
    }


def restore(state: State, view: Mapping[str, str]) -> list[str]:
    """Go to a view, in which whatever isn't named is as at first. Returns what couldn't be restored."""
    readers, found, lost = _readers(state), {}, []
    for key, text in view.items():
        try:
            if len(text) > _LONGEST:
                raise ValueError(key)
            if key in _PLAIN or key in DIALS:
                found[key] = _value((state if key in _PLAIN else Dials).param[key], text)
            else:
                found[key] = readers[key](text)
        except (ValueError, KeyError):
            lost.append(f"{key[:20]}={text[:40]}")

    values = {k: v for k, v in state.defaults.items() if k not in ("name", "listed", "picked")}
    values["optimiser"] = Settings(**{name: found.pop(name) for name in DIALS if name in found})
    values["environment"] = found.pop("sounding", None)
    values |= found
    for focus, shown in (("field", "fields"), ("height", "heights")):
        if values[focus] not in values[shown] and (shown in found or focus not in found):
            values[focus] = values[shown][0]
    state.settle(**values)
    if "storm" not in found and len(rows := state.matching()):
        state.storm = int(rows[0])
    return lost
