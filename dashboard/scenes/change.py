"""What the scenes of a changed storm share: its panels, its sounding, and the change in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import xarray as xr

from hookecho import core
from hookecho.core.weather.thermo import KNOT
from hookecho.dashboard.scenes.grid import Display, Grid
from hookecho.dashboard.scenes.scales import largest, round_up, signed_scale
from hookecho.dashboard.scenes.scene import Panel, Panels, Scene, Sounding, Trace
from hookecho.dashboard.scenes.storms import FindIndices, compass
from hookecho.dashboard.scenes.words import number

Pair = tuple[xr.Dataset, xr.Dataset]
"""One storm, before and after."""

# How forecasters write each of `core.storm_summary`'s terms: a factor, units and decimal places.
_WRITTEN = {
    "low_level_rotation": (1000, "10⁻³/s", 1),
    "echo_top": (0.001, "km", 1),
    "core_top": (0.001, "km", 1),
    "cape": (1, "J/kg", 0),
    "lcl_height": (1, "m", 0),
    "helicity_1km": (1, "m²/s²", 0),
    "shear_1km": (1 / KNOT, "kt", 0),
    "shear_6km": (1 / KNOT, "kt", 0),
}


class Term(NamedTuple):
    """One line of the change in a forecaster's terms."""

    name: str
    title: str
    before: str
    after: str
    units: str


@dataclass(frozen=True, eq=False)
class ChangeScene(Scene):
    """A scene that also has the changed storm which it shows, and the change in numbers."""

    changed: xr.Dataset = field(default_factory=xr.Dataset)
    terms: Sequence[Term] = ()


def _written(term: xr.DataArray) -> str:
    value = term.item()
    if term.name not in _WRITTEN:
        return "–" if np.isnan(value) else f"{value:.3g}"
    factor, _, digits = _WRITTEN[str(term.name)]
    at_least = "≥ " if value >= term.attrs.get("grid_top", np.inf) else ""
    return at_least + number(value * factor, digits)


def change_terms(pair: Pair, find_indices: FindIndices = None) -> list[Term]:
    """Return what a forecaster would ask of a storm, before and after."""
    before, after = (core.storm_summary(x, find_indices or core.sounding_indices) for x in pair)
    terms = []
    for name, old in before.items():
        units = _WRITTEN[name][1] if name in _WRITTEN else old.units
        new = _written(after[name]) if name in after else "–"
        terms.append(Term(str(name), old.long_name, _written(old), new, units))
    return terms


def in_words(terms: Sequence[Term]) -> str:
    """Write the terms as one sentence."""
    return "; ".join(f"{x.title} {x.before} to {x.after} {x.units}" for x in terms) + "."


def change_panels(
    grid: Grid,
    display: Display,
    storms: Mapping[str, xr.Dataset],
    changes: Mapping[str, Pair],
) -> Panels:
    """Return a labelled row for each storm and then for each change, at the lowest height shown."""
    height = display.heights[0]
    layer = grid.height_index(height)
    stacks = [grid.images(storm)[:, layer] for storm in storms.values()]
    differences = [(grid.stack(new) - grid.stack(old))[:, layer] for old, new in changes.values()]
    if grid.is_polar:
        differences = [np.nan_to_num(each) for each in differences]
    columns = []
    for name in display.fields:
        k = grid.fields.index(name)
        scale = grid.scale(name, display.palette)
        reach = max(largest(each[k]) for each in differences) * scale.factor
        signed = signed_scale(round_up(max(0.7 * reach, (scale.high - scale.low) / 100)), scale)
        columns.append(
            [Panel(each[k], scale) for each in stacks]
            + [Panel(each[k], signed) for each in differences]
        )
    labels = [*storms, *changes]
    labels[0] = ", ".join(filter(None, [labels[0], grid.height_name(height)]))
    columns[0] = [x._replace(label=label) for x, label in zip(columns[0], labels, strict=True)]
    rows = [list(row) for row in zip(*columns, strict=True)]
    caption = "The second row of colour bars is for the difference."
    original = next(iter(storms.values()))
    return Panels(grid, rows, caption, compass(grid, original)).north_up(original)


def changed_sounding(
    pair: Pair, find_indices: FindIndices = None, others: Sequence[Trace] = ()
) -> Sounding | None:
    """Return the new sounding over the original and any others, or None if the storm has none."""
    original = core.storm_profile(pair[0])
    if original is None:
        return None
    traces = (Trace("Original", original), *others)
    return Sounding(pair[1], others=traces, find_indices=find_indices)
