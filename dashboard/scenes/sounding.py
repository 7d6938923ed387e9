"""What a skew-T and a hodograph show beside the profile itself."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from hookecho.core.dataset.fields import SOUNDING_FIELDS, Field
from hookecho.core.dataset.schema import is_simulated
from hookecho.core.weather.thermo import KNOT
from hookecho.dashboard.scenes.scales import BLUE, GREEN, ORANGE, RED
from hookecho.dashboard.scenes.scene import Sounding

LAYERS = [("0–3", RED), ("3–6", GREEN), ("6–9", ORANGE), ("9–12", BLUE)]
"""The hodograph's layers in kilometres, with their colours."""
_HODOGRAPH_KM = np.arange(0, 12.01, 0.125)
# Each index has a title, a name in the result, a divisor, a number of decimals, and units.
_INDICES = [
    ("MLCAPE", "cape", 1, 0, "J/kg"),
    ("MLCIN", "cin", 1, 0, "J/kg"),
    ("MLLCL", "lcl_height", 1, 0, "m"),
    ("0–1 km shear", "shear_1km", KNOT, 0, "kt"),
    ("0–6 km shear", "shear_6km", KNOT, 0, "kt"),
    ("0–1 km SRH", "helicity_1km", 1, 0, "m²/s²"),
    ("0–3 km SRH", "helicity_3km", 1, 0, "m²/s²"),
    ("STP", "stp", 1, 1, ""),
]


def _index(sounding: Sounding, name: str) -> float:
    return np.nan if sounding.indices is None else float(sounding.indices.variables[name].values)


def _is_mirrored(storm: xr.Dataset) -> bool:
    return "mirrored" in storm and bool(storm["mirrored"].item())


def index_rows(sounding: Sounding) -> list[tuple[str, float, int, str]]:
    """Return each index's title, value, number of decimals and units."""
    return [
        (title, _index(sounding, name) / divisor, decimals, units)
        for title, name, divisor, decimals, units in _INDICES
    ]


def parcel_levels(sounding: Sounding) -> dict[str, float]:
    """Return the pressures (Pa) of the LCL, LFC and EL. The first two share a label if close."""
    found = {name: _index(sounding, f"{name.lower()}_pressure") for name in ("LCL", "LFC", "EL")}
    if abs(np.log(found["LCL"] / found["LFC"])) < 0.05:
        found["LCL, LFC"] = (found.pop("LCL") + found.pop("LFC")) / 2
    return {name: pressure for name, pressure in found.items() if np.isfinite(pressure)}


def source(sounding: Sounding) -> str:
    """Say where a sounding came from."""
    if sounding.profile is None:
        return "none"
    storm = sounding.storm
    file = storm.attrs.get("sounding_source") or sounding.profile.attrs.get("source")
    own = "simulated with this storm" if is_simulated(storm) else "stored with this storm"
    words = f"from {file}" if file else own
    return f"{words}, mirrored north for south" if _is_mirrored(storm) else words


class Strip(NamedTuple):
    """The attribution of a sounding, as cells beside the skew-T."""

    fields: list[Field]
    values: np.ndarray
    """As (field, level)."""
    km: np.ndarray
    borders: np.ndarray
    """The pressures (Pa) below, between and above the levels."""


def attribution_strip(sounding: Sounding) -> Strip | None:
    """Return the sounding's attribution, or None if the forecast didn't use the sounding."""
    maps = {} if sounding.attribution is None else sounding.attribution.variables
    names = [k for k in SOUNDING_FIELDS if k in maps and np.isfinite(maps[k].values).any()]
    if sounding.seen is None or not names:
        return None
    level = maps["level"].values
    heights = np.r_[level[0], (level[1:] + level[:-1]) / 2, level[-1]]
    log_pressure = np.log(sounding.seen["pressure"].values)
    borders = np.exp(np.interp(heights, sounding.seen["height"].values, log_pressure))
    values = np.array([maps[name].values.ravel() for name in names])
    return Strip([SOUNDING_FIELDS[name] for name in names], values, level / 1000, borders)


class Winds(NamedTuple):
    """A hodograph, in knots."""

    km: np.ndarray
    u: np.ndarray
    v: np.ndarray
    motions: dict[str, tuple[float, float]]
    """Bunkers' right mover ("RM") and the storm's own motion, where they are known."""
    centre: tuple[float, float]
    reach: float
    """Half the side of a square round `centre` that holds everything, with room for labels."""

    def layers(self) -> list[tuple[np.ndarray, np.ndarray, str]]:
        """Return u, v and the colour of each of `LAYERS`."""
        found = []
        for k, (_, colour) in enumerate(LAYERS):
            within = (self.km >= 3 * k) & (self.km <= 3 * k + 3)
            found.append((self.u[within], self.v[within], colour))
        return found

    def label_is_above(self, name: str) -> bool:
        """Return whether a motion's label goes above it. The two labels go opposite ways."""
        return name == max(self.motions, key=lambda each: self.motions[each][1])


def winds(sounding: Sounding) -> Winds | None:
    """Return the hodograph, or None if the sounding has no wind."""
    profile = sounding.profile
    if profile is None:
        return None
    known = np.isfinite(profile["u_wind"].values)
    if not known.any():
        return None
    height = profile["height"].values[known]
    u, v = (
        np.interp(1000 * _HODOGRAPH_KM, height, profile[name].values[known] / KNOT, np.nan, np.nan)
        for name in ("u_wind", "v_wind")
    )
    storm = sounding.storm
    motions = {"RM": (_index(sounding, "bunkers_u"), _index(sounding, "bunkers_v"))}
    if "motion_u" in storm:
        northward = storm["motion_v"].item()
        motions["storm"] = (
            storm["motion_u"].item(),
            -northward if _is_mirrored(storm) else northward,
        )
    motions = {
        k: (at[0] / KNOT, at[1] / KNOT) for k, at in motions.items() if np.isfinite(at).all()
    }

    everything = np.vstack([np.c_[u, v], (0, 0), *motions.values()])
    low = np.nanmin(everything, axis=0)
    high = np.nanmax(everything, axis=0)
    reach = max(0.6 * (high - low).max() + 4, 30)
    east, north = (low + high) / 2
    return Winds(_HODOGRAPH_KM, u, v, motions, (east, north), reach)
