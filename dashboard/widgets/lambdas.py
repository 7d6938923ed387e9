"""The controls of a backward optimisation."""

from typing import Any

import param

from hookecho import core
from hookecho.dashboard.layout import controls
from hookecho.dashboard.state.links import DIALS, Dials
from hookecho.dashboard.state.view import State

_CUSTOM = "custom"


class _PresetDials(Dials):
    preset = param.Selector(objects=[*core.PRESETS, _CUSTOM])


def lambda_controls(state: State) -> list[Any]:
    """Return widgets that keep in step with `state.optimiser`."""
    dials = _PresetDials()

    def show(*events: Any) -> None:
        values = state.optimiser.model_dump(include=set(DIALS))
        fitting = [name for name, each in core.PRESETS.items() if each.items() <= values.items()]
        dials.param.update(preset=fitting[0] if fitting else _CUSTOM, **values)

    def turned(*events: Any) -> None:
        changes = {event.name: event.new for event in events}
        changes = core.PRESETS.get(changes.pop("preset", _CUSTOM), {}) | changes
        settings = state.optimiser.model_copy(update=changes)
        if settings != state.optimiser:
            state.optimiser = settings

    show()
    state.param.watch(show, "optimiser")
    dials.param.watch(turned, ["preset", *DIALS])
    dial = dials.param
    presets = {name.replace("-", " "): name for name in dial.preset.objects}
    physical = [controls.switch(dial.physical, "Keep the sounding physical")]
    return [
        controls.select(dial.preset, "Preset", presets),
        controls.select(dial.seed, "Start from"),
        controls.slider(dial.target, "Target probability", 0.05),
        controls.notched(dial.l2, "λ size of change"),
        controls.notched(dial.minmax, "λ bounds"),
        controls.notched(dial.roughness, "λ roughness"),
        *(physical if state.workspace.model.spec.sounding else []),
        controls.notched(dial.steps, "Steps"),
        controls.notched(dial.rate, "Rate"),
    ]
