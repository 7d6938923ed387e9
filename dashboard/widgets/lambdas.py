"""The controls of a backward optimisation."""

from collections.abc import Mapping
from typing import Any

import param

from hookecho import core
from hookecho.core.explain.optimize.held import SOUNDING
from hookecho.core.explain.optimize.settings import STORM_LIKE
from hookecho.dashboard.layout import controls, grids
from hookecho.dashboard.layout.live import Live, note, render
from hookecho.dashboard.state.likeness import PLAIN, Source
from hookecho.dashboard.state.links import DIALS, Dials
from hookecho.dashboard.state.view import State

_CUSTOM = "custom"
_PRESETS = {STORM_LIKE: core.PRESETS["default"], **core.PRESETS}
_TITLES = {"default": "plain", "as-published": "as published"}
_TOO_FEW = "Storm-like changes need an open store of 100 or more scans that suit the model."


class _PresetDials(Dials):
    preset = param.Selector(objects=[*_PRESETS, _CUSTOM])
    source = param.Selector(doc="The store that storm-like changes are, or would be, drawn from.")


def _in_step(state: Any, sources: Mapping[str, Source]) -> _PresetDials:
    """Return dials that keep in step with `state.optimiser` and `state.like`."""
    dials = _PresetDials()
    dials.param.source.objects = list(sources)
    dials.source = next(iter(sources), None)

    shown: dict[str, Any] = {}

    def show(*events: Any) -> None:
        values = state.optimiser.model_dump(include=set(DIALS))
        fitting = [name for name, each in core.PRESETS.items() if each.items() <= values.items()]
        values["preset"] = fitting[0] if fitting else _CUSTOM
        if state.like != PLAIN:
            values |= {"preset": STORM_LIKE, "source": state.like}
        shown.update(values)
        dials.param.update(values)

    def turned(*events: Any) -> None:
        changes = {event.name: event.new for event in events if event.new != shown.get(event.name)}
        changes.pop("source", None)
        changes = _PRESETS.get(changes.pop("preset", _CUSTOM), {}) | changes
        shown["preset"] = dials.preset
        like = dials.source if dials.preset == STORM_LIKE else PLAIN
        settings = state.optimiser.model_copy(update=changes)
        if (settings, like) != (state.optimiser, state.like):
            state.param.update(optimiser=settings, like=like)

    show()
    state.param.watch(show, ["optimiser", "like"])
    dials.param.watch(turned, ["preset", "source", *DIALS])
    return dials


class LambdaControls:
    """The preset, and the settings that it uses. The paper's are built when they are first needed."""

    def __init__(self, state: State, sources: Mapping[str, Source]) -> None:
        self._state: Any = state
        self.dials = _in_step(state, sources)
        dial = self.dials.param
        names = dial.preset.objects if sources else dial.preset.objects[1:]
        self._plain = grids.row()
        self._source = grids.row()
        if sources:
            titles = {each.title: name for name, each in sources.items()}
            self._source = grids.row(controls.select(dial.source, "Draw changes from", titles))
        self.views = [
            controls.select(
                dial.preset, "Preset", {_TITLES.get(name, name): name for name in names}
            ),
            self._source,
            controls.slider(dial.target, "Target probability", 0.05),
            controls.notched(dial.l2, "λ size of change"),
            self._plain,
            *([] if sources else [Live(html=note(_TOO_FEW))]),
        ]
        grids.restyle(self._plain, {"grid-template-columns": "minmax(0,1fr)"})

    def _plain_controls(self) -> list[Any]:
        dial = self.dials.param
        physical = [controls.switch(dial.physical, "Keep the sounding physical")]
        return [
            controls.notched(dial.minmax, "λ bounds"),
            controls.notched(dial.roughness, "λ roughness"),
            *(physical if self._state.workspace.model.spec.sounding else []),
            controls.notched(dial.steps, "Steps"),
            controls.notched(dial.rate, "Rate"),
            controls.select(dial.seed, "Start from"),
        ]

    def arrange(self) -> None:
        """Show the controls that apply to the preset."""
        is_plain = self._state.like == PLAIN
        if is_plain and not self._plain.objects:
            self._plain.objects = self._plain_controls()
        grids.show(self._plain, is_plain)
        grids.show(self._source, not is_plain)


class HoldToggles:
    """A toggle for each gridded field, for the sounding and for each height, to hold it fixed."""

    def __init__(self, state: State) -> None:
        self._state = state
        spec = state.workspace.model.spec
        self._names = {name: (each.short, each.title) for name, each in spec.radar.records.items()}
        if spec.sounding:
            self._names[SOUNDING] = ("Sounding", "The whole sounding")
        heights = spec.radar.axes[spec.radar.vertical] if spec.radar.vertical else []
        self._options: dict[str, list[Any]] = {"hold": list(self._names), "hold_heights": heights}
        self.view = Live(self._toggle)
        state.param.watch(self._show, "optimiser")
        self._show()

    def _toggle(self, setting: str, place: str) -> None:
        settings = self._state.optimiser
        options = self._options[setting]
        chosen = set(getattr(settings, setting)) ^ {options[int(place)]}
        held = tuple(each for each in options if each in chosen)
        self._state.optimiser = settings.model_copy(update={setting: held})

    def _show(self, *events: Any) -> None:
        settings = self._state.optimiser
        grid = self._state.workspace.grid
        self.view.html = render(
            "held",
            fields=[(*words, name in settings.hold) for name, words in self._names.items()],
            heights=[
                (grid.height_number(height), height in settings.hold_heights)
                for height in self._options["hold_heights"]
            ],
            units=grid.height_units,
        )
