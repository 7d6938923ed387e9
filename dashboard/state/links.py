"""A view as the query of an address, and back. A link can ask for nothing that the controls can't."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, get_args

import param

from hookecho.core.explain.optimize.held import holdable
from hookecho.core.explain.optimize.settings import Seed, Settings
from hookecho.dashboard.state.likeness import PLAIN
from hookecho.dashboard.state.view import UNLINKED, Filters, Picked, State
from hookecho.dashboard.state.workspace import RADAR_ONLY, Aim, Environment

_LONGEST = 400
_WEIGHTS = [0.0, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0]


class Dials(param.Parameterized):
    """An optimisation's `Settings`, at the values that sliders and links can reach."""

    seed = param.Selector(objects=list(get_args(Seed)))
    target = param.Number(default=0.0, bounds=(0, 1))
    l2 = param.Selector(objects=_WEIGHTS)
    minmax = param.Selector(objects=_WEIGHTS)
    roughness = param.Selector(objects=_WEIGHTS)
    physical = param.Boolean()
    steps = param.Selector(objects=[10, 25, 50, 100, 200, 300, 500, 1000, 2000])
    rate = param.Selector(objects=[0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03])


DIALS = [name for name in Dials.param if name != "name"]
_PLAIN_DIALS = set(DIALS) - {"target"}
"""A link that sets one of these, and names no store with `like`, is to a plain optimisation."""


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_text, value))
    if isinstance(value, bool):
        return str(int(value))
    return f"{value:.7g}" if isinstance(value, float) else str(value)


def _value(parameter: Any, text: str) -> Any:
    """Return what `text` means for a parameter. Raises ValueError or KeyError if it isn't allowed."""
    if isinstance(parameter, param.Selector):
        return {_text(each): each for each in parameter.objects}[text]
    if isinstance(parameter, param.Boolean):
        return {"0": False, "1": True}[text]
    if isinstance(parameter, param.Number):
        number = int(text) if isinstance(parameter, param.Integer) else float(text)
        if not parameter.bounds[0] <= number <= parameter.bounds[1]:
            raise ValueError(text)
        return number
    if isinstance(parameter, param.String):
        return text
    raise KeyError(parameter.name)


def _linked(state: State) -> list[str]:
    """Return the names of the parameters that a link holds."""
    parameters = state.param.objects(instance=False)
    return [name for name, each in parameters.items() if each.precedence != UNLINKED][1:]


def encode(state: State) -> dict[str, str]:
    """Return the storm, and whatever else differs from the first view."""
    values = {name: getattr(state, name) for name in _linked(state)}
    view = {name: value for name, value in values.items() if value != state.defaults[name]}
    height_number = state.workspace.grid.height_number
    if "height" in view:
        view["height"] = height_number(state.height)
    if "heights" in view:
        view["heights"] = tuple(map(height_number, state.heights))
    if view.pop("environment", None):
        view["sounding"] = "none" if state.environment is RADAR_ONLY else "dropped"
    if view.pop("optimiser", None):
        usual = Settings()
        view |= {k: v for k, v in state.optimiser if k in DIALS and v != getattr(usual, k)}
        if not view.keys().isdisjoint(_PLAIN_DIALS):
            view["like"] = values["like"]
        held_heights = tuple(map(height_number, state.optimiser.hold_heights))
        held = {"hold": state.optimiser.hold, "hold_heights": held_heights}
        view |= {name: each for name, each in held.items() if each}
    if view.pop("picked", None) and state.cases == "picked":
        view["picked"] = f"{state.picked.title[:100]}|{_text(state.picked.rows)}"
    view["storm"] = state.workspace.columns["storm"][state.storm]
    allowed = state.blind_pages.get(state.page, view)
    return {name: _text(value) for name, value in view.items() if name in allowed}


def _readers(state: State, dropped: Environment | None) -> dict[str, Callable[[str], Any]]:
    """Return the functions that read the values whose parameters don't say how."""
    workspace = state.workspace
    grid = workspace.grid
    heights = {grid.height_number(height): height for height in grid.heights.tolist()}

    def several(allowed: Mapping[str, Any], text: str) -> tuple[Any, ...]:
        names = set(text.split(","))
        if not names <= allowed.keys():
            raise ValueError(text)
        return tuple(value for name, value in allowed.items() if name in names)

    def percent(text: str) -> tuple[int, int]:
        low, high = map(int, text.split(","))
        if not 0 <= low <= high <= 100:
            raise ValueError(text)
        return low, high

    def point(text: str) -> tuple[int, int]:
        row, column = map(int, text.split(","))
        return range(len(grid.y)).index(row), range(len(grid.x)).index(column)

    def picked(text: str) -> Picked:
        title, rows = text.rsplit("|", 1)
        return Picked(title, tuple(range(workspace.size).index(int(k)) for k in rows.split(",")))

    def aim(text: str) -> Aim:
        layer, neuron, mean, deviation = text.rsplit(",", 3)
        found = Aim(layer, int(neuron), float(mean), float(deviation))
        if not (math.isfinite(found.mean) and 0 < found.deviation < math.inf):
            raise ValueError(text)
        workspace.aimed(found)
        return found

    radar = workspace.model.spec.radar
    model_heights = radar.axes[radar.vertical] if radar.vertical else []
    environments = {"none": RADAR_ONLY} | ({"dropped": dropped} if dropped else {})
    return {
        "storm": lambda text: int(workspace.storms.indexes["storm"].get_loc(text)),
        "fields": partial(several, {name: name for name in grid.fields}),
        "heights": partial(several, heights),
        "height": heights.__getitem__,
        "hold": partial(several, {name: name for name in holdable(workspace.model.spec)}),
        "hold_heights": partial(several, {grid.height_number(at): at for at in model_heights}),
        "masks": partial(several, {kind: kind for kind in sorted(state.library.studies.kinds())}),
        "sounding": environments.__getitem__,
        "percent": percent,
        "point": point,
        "picked": picked,
        "aim": aim,
    }


def restore(state: State, view: Mapping[str, str], dropped: Environment | None = None) -> list[str]:
    """Go to a view, in which whatever isn't named is as at first.

    Parameters
    ----------
    state, view
        The state to change, and the keys and values of a link.
    dropped
        The sounding that was dropped on this tab, if one was.

    Returns
    -------
    list of str
        The parts of the link that couldn't be restored.
    """
    linked = _linked(state)
    readers = {name: partial(_value, state.param[name]) for name in linked}
    readers |= {name: partial(_value, Dials.param[name]) for name in DIALS}
    found = {}
    lost = []
    every_reader = readers | _readers(state, dropped)
    for key, text in view.items():
        try:
            if len(text) > _LONGEST:
                raise ValueError(key)
            found[key] = every_reader[key](text)
        except (ValueError, KeyError):
            lost.append(f"{key[:20]}={text[:40]}")

    values = {name: state.defaults[name] for name in linked}
    if not found.keys().isdisjoint(_PLAIN_DIALS):
        values["like"] = PLAIN
    settings = found.keys() & {*DIALS, "hold", "hold_heights"}
    values["optimiser"] = Settings(**{name: found.pop(name) for name in settings})
    values["environment"] = found.pop("sounding", None)
    values |= found
    for focus, shown in (("field", "fields"), ("height", "heights")):
        if values[focus] not in values[shown] and (shown in found or focus not in found):
            values[focus] = values[shown][0]
    filters = Filters(*(values[name] for name in Filters._fields))
    if filters != state.take(Filters):
        values |= state.listing(filters)
    listed = values.get("listed", state.listed)
    if "storm" not in found and len(listed):
        values["storm"] = int(listed[0])
    state.settle(**values)
    return lost
