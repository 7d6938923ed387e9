"""The controls of a backward optimisation."""

from typing import Any, get_args

import param

from hookecho import core
from hookecho.core.explain.optimize.settings import Seed, Settings
from hookecho.dashboard.state import State
from hookecho.dashboard.widgets import layout

_WEIGHTS = [0.0, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0]
_CUSTOM = "custom"


class Dials(param.Parameterized):
    """`Settings`, at the values that the sliders can reach."""

    preset = param.Selector(objects=[*core.PRESETS, _CUSTOM])
    seed = param.Selector(objects=list(get_args(Seed)))
    target = param.Number(default=0.0, bounds=(0, 1))
    l2 = param.Selector(objects=_WEIGHTS)
    minmax = param.Selector(objects=_WEIGHTS)
    roughness = param.Selector(objects=_WEIGHTS)
    physical = param.Boolean()
    steps = param.Selector(objects=[10, 25, 50, 100, 200, 300, 500, 1000, 2000])
    rate = param.Selector(objects=[0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03])


DIALS = [name for name in Dials.param if name in Settings.model_fields]


def lambda_controls(state: State) -> list[Any]:
    """Widgets that keep in step with `state.optimiser`."""
    dials = Dials()

    def show(*events: Any) -> None:
        values = state.optimiser.model_dump(include=set(DIALS))
        fitting = (
            name for name, preset in core.PRESETS.items() if preset.items() <= values.items()
        )
        dials.param.update(preset=next(fitting, _CUSTOM), **values)

    def turned(*events: Any) -> None:
        changes = {event.name: event.new for event in events}
        changes = core.PRESETS.get(changes.pop("preset", _CUSTOM), {}) | changes
        if (settings := state.optimiser.model_copy(update=changes)) != state.optimiser:
            state.optimiser = settings

    show()
    state.param.watch(show, "optimiser")
    dials.param.watch(turned, ["preset", *DIALS])
    dial = dials.param
    return [
        layout.select(dial.preset, "Preset", {n.replace("-", " "): n for n in dial.preset.objects}),
        layout.select(dial.seed, "Start from"),
        layout.slider(dial.target, "Target probability", 0.05),
        layout.notched(dial.l2, "λ size of change"),
        layout.notched(dial.minmax, "λ bounds"),
        layout.notched(dial.roughness, "λ roughness"),
        layout.switch(dial.physical, "Keep the sounding physical"),
        layout.notched(dial.steps, "Steps"),
        layout.notched(dial.rate, "Rate"),
    ]
