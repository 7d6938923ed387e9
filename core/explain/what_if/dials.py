"""Four changes that a meteorologist would think of, each made to all the fields that it affects."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import xarray as xr

from hookecho.core.dataset.fields import gridded_fields
from hookecho.core.dataset.schema import RADAR_AXES, SPACING
from hookecho.core.model.spec import Spec
from hookecho.core.weather import thermo
from hookecho.core.weather.profile import column_pressure
from hookecho.core.weather.summary import LOW_LEVELS, has_volume, low_level_vortices

Fields = dict[str, np.ndarray]
"""Changed fields, as (storm, height, y, x) or (storm, level)."""

_VORTEX_RADII = (4500.0, 9000.0)
_VORTEX_HEIGHTS = (LOW_LEVELS, 5000.0)
_ABOVE_GRID = 3000.0
"""The metres above the top of the grid in which a storm is taken to fade to nothing."""
_MOIST_HEIGHTS = (1000.0, 2000.0)
_JET_HEIGHTS = (1000.0, 4000.0)
_DRIEST = 0.01


def _fading(distance: np.ndarray, whole: float, gone: float) -> np.ndarray:
    """Return 1 up to the distance `whole`, falling smoothly to 0 at `gone`."""
    return (1 + np.cos(np.pi * np.clip((distance - whole) / (gone - whole), 0, 1))) / 2


def _rotation(storms: xr.Dataset, factor: float) -> Fields:
    """Scale the vorticity round the low-level vortex, and the spectrum width that its shear causes.

    A vortex shears the wind by half its vorticity. Across a cell that adds a variance of a twelfth
    of the squared difference in wind (Doviak and Zrnić 1993, chapter 5).
    """
    _, y, x = np.transpose(low_level_vortices(storms))[..., None, None, None]
    radius = np.hypot(storms["y"].values[:, None] - y, storms["x"].values - x)
    upward = _fading(storms["height"].values[:, None, None], *_VORTEX_HEIGHTS)
    before = storms["vorticity"].values
    after = before * (1 + (factor - 1) * upward * _fading(radius, *_VORTEX_RADII))
    if not has_volume(storms, "spectrum_width"):
        return {"vorticity": after}
    width = storms["spectrum_width"].values
    added = np.nan_to_num(after**2 - before**2) * (SPACING / 2) ** 2 / 12
    broadened = np.where(width > 0, np.sqrt(np.maximum(width**2 + added, 0)), width)
    return {"vorticity": after, "spectrum_width": broadened}


def _depth(storms: xr.Dataset, factor: float) -> Fields:
    """Stretch all that is above 2 km, in every field that has a value for "nothing there"."""
    heights = storms["height"].values
    known = np.r_[heights, heights.max() + _ABOVE_GRID]
    order = np.argsort(known)
    sources = np.where(heights > LOW_LEVELS, LOW_LEVELS + (heights - LOW_LEVELS) / factor, heights)
    # Row k has the weight of each known height in the new values at height k.
    weights = np.transpose([np.interp(sources, known[order], one) for one in np.eye(len(known))])
    weights = weights[:, np.argsort(order)][:, :-1].astype(np.float32)
    stretched = {}
    for name, field in gridded_fields(storms).items():
        if has_volume(storms, name) and field.nothing is not None:
            before = storms[name].values
            excess = np.nan_to_num(before - field.nothing).reshape(*before.shape[:2], -1)
            after = (weights @ excess).reshape(before.shape) + field.nothing
            stretched[name] = np.where(np.isnan(before), np.nan, after)
    return stretched


def _moisture(storms: xr.Dataset, grams: float) -> Fields:
    """Add vapour to the lowest kilometre, as far as the air can hold it.

    Virtual potential temperature is kept, and with it the pressure and the static stability.
    """
    before = storms["specific_humidity"].values.astype(float)
    pressure = column_pressure(storms)
    virtual = storms["virtual_potential_temperature"].values * thermo.exner(pressure)

    def saturation(humidity: np.ndarray) -> np.ndarray:
        return thermo.saturation_pressure(virtual / thermo.virtual_factor(humidity))

    wanted = before + grams / 1000 * _fading(storms["level"].values, *_MOIST_HEIGHTS)
    after = wanted
    for _ in range(8):  # Moister air of the same density is cooler, and so holds a little less.
        most = np.maximum(thermo.specific_humidity(saturation(after), pressure), before)
        after = wanted.clip(_DRIEST * before, most)
    changed = {"specific_humidity": after}
    if "relative_humidity" in storms:
        relative = np.minimum(thermo.vapour_pressure(after, pressure) / saturation(after), 1)
        kept = storms["relative_humidity"].values
        changed["relative_humidity"] = np.where(after == before, kept, relative)
    return changed


def _shear(storms: xr.Dataset, factor: float) -> Fields:
    """Scale the hodograph of the lowest kilometre, as a stronger or weaker low-level jet would.

    The wind at the ground, and from 4 km up, is kept. So is the deep-layer shear.
    """
    levels = storms["level"].values
    within = np.minimum(levels, _JET_HEIGHTS[0])
    changed = {}
    for name in ("u_wind", "v_wind"):
        wind = storms[name].values
        low = np.array([np.interp(within, levels, column) for column in wind])
        rise = np.nan_to_num(low - low[:, :1])
        changed[name] = wind + (factor - 1) * rise * _fading(levels, *_JET_HEIGHTS)
    return changed


class Dial(NamedTuple):
    """One way to change a storm. At `neutral` it changes nothing."""

    title: str
    units: str
    least: float
    neutral: float
    most: float
    turn: Callable[[xr.Dataset, float], Fields]
    needs: tuple[str, ...]
    """The fields that it can't do without. The model must read the first."""
    heights: tuple[float, float] | None = None
    """For gridded fields, the range in metres within which the grid must have a height."""

    @property
    def notches(self) -> np.ndarray:
        """The nine settings of a curve, with the neutral one in the middle."""
        return np.linspace(self.least, self.most, 9).round(6)


DIALS = {
    "rotation": Dial(
        "Low-level rotation", "×", 0.0, 1.0, 2.0, _rotation, ("vorticity",), (0, LOW_LEVELS)
    ),
    "depth": Dial(
        "Storm depth", "×", 0.6, 1.0, 1.4, _depth, ("reflectivity",), (LOW_LEVELS + 1, np.inf)
    ),
    "moisture": Dial(
        "Low-level moisture", "g/kg", -4.0, 0.0, 4.0, _moisture,
        ("specific_humidity", "virtual_potential_temperature"),
    ),
    "shear": Dial("Low-level shear", "×", 0.0, 1.0, 2.0, _shear, ("u_wind", "v_wind")),
}  # fmt: skip
"""The dials of `turn_dials` and `what_if`."""


def why_not(dial: Dial, storms: xr.Dataset, spec: Spec | None = None) -> str:
    """Return why a dial can't be turned for these storms, or would be lost on a model, or ""."""
    for name in dial.needs:
        if name not in storms:
            return f"the storms have no {name}"
    name = dial.needs[0]
    if dial.heights:
        if not has_volume(storms, name) or storms.sizes["height"] < 2:
            return f"the storms' {name} isn't over {', '.join(RADAR_AXES)}, with several heights"
        low, high = dial.heights
        if not any(low <= height <= high for height in storms["height"].values):
            return f"the storms have no height {'above' if low else 'up to'} 2 km"
    if spec and not any(name in source.names for source in spec.inputs):
        return f"the model doesn't read {name}"
    return ""
