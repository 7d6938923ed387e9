"""Each track's environment: four indices are drawn, and a sounding is built to have them."""

from typing import NamedTuple

import numpy as np

from hookecho.core.dataset.schema import LEVELS
from hookecho.core.weather import thermo
from hookecho.data.simulator.draws import Draws

# The 10th, 50th and 90th percentiles among the supercells of SARS (Jewell 2010): first those
# without a tornado, then those with a significant one.
PERCENTILES = {
    "cape": ((404, 1463, 3195), (1046, 2395, 4110)),  # J/kg, mixed layer
    "lcl": ((714, 1250, 2117), (709, 974, 1411)),  # m, mixed layer
    "helicity": ((8, 81, 222), (94, 209, 369)),  # m²/s², 0 to 1 km
    "shear": ((14.9, 22.6, 31.4), (19.0, 26.2, 37.0)),  # m/s, 0 to 6 km
}
FAVOURABLE_SHARE = 0.12
"""The share of tracks that draw from the second distribution."""

_NINETIETH = 1.2816  # This is the 90th percentile of the standard normal distribution.
_STEP = float(LEVELS[1])
_1KM = int(1000 / _STEP)
_6KM = int(6000 / _STEP)


class Indices(NamedTuple):
    """One value a track, in the units of `PERCENTILES`."""

    cape: np.ndarray
    lcl: np.ndarray
    helicity: np.ndarray
    shear: np.ndarray


def draw_indices(draws: Draws, instability: np.ndarray, windiness: np.ndarray) -> Indices:
    """Draw supercell environments, then scale them by two factors for the lesser storm modes."""
    favourable = (draws.uniform("favourable") < FAVOURABLE_SHARE).astype(int)

    def spread(name: str, score: np.ndarray) -> np.ndarray:
        low, median, high = np.array(PERCENTILES[name])[favourable].T
        return median + score / _NINETIETH * np.where(score < 0, median - low, high - median)

    cape = draws.normal("cape")
    shear = draws.correlated("shear", cape, -0.25)
    helicity = draws.correlated("helicity", shear, 0.3)
    lcl = draws.correlated("lcl", helicity, -0.3)
    return Indices(
        cape=np.maximum(spread("cape", cape) * instability, 150),
        lcl=np.maximum(spread("lcl", lcl), 400),
        helicity=np.maximum(spread("helicity", helicity), -30) * windiness,
        shear=np.maximum(spread("shear", shear), 9) * windiness,
    )


def bunkers_motion(wind: np.ndarray, deviation: np.ndarray | float = 7.5) -> np.ndarray:
    """Return the 0-6 km mean wind, plus a deviation to the right of the shear. Winds are u + iv."""
    shear = wind[:, _6KM - 2 : _6KM + 1].mean(axis=1) - wind[:, :3].mean(axis=1)
    mean = np.average(wind[:, : _6KM + 1], axis=1, weights=np.exp(-LEVELS[: _6KM + 1] / 9500))
    return mean - 1j * deviation * shear / np.abs(shear)


def helicity(wind: np.ndarray) -> np.ndarray:
    """Return the helicity of the lowest kilometre, relative to Bunkers' right mover."""
    relative = wind[:, : _1KM + 1] - bunkers_motion(wind)[:, None]
    return (relative[:, :-1] * relative[:, 1:].conj()).imag.sum(axis=1)


def build_winds(draws: Draws, indices: Indices) -> np.ndarray:
    """Return winds as u + iv along the deep shear, with a low-level jet that gives the helicity."""
    along = (LEVELS / 6000) ** draws.uniform("hodograph shape", 0.7, 1.1)[:, None]
    aloft = draws.uniform("upper shear", -0.05, 0.8)[:, None] * np.tanh((LEVELS - 6000) / 4500)
    wind = indices.shear[:, None] * np.where(LEVELS <= 6000, along, 1 + aloft) + 0j
    rough = draws.wiggle("u", LEVELS, 1500) + 1j * draws.wiggle("v", LEVELS, 1500)
    wind += rough * (0.7 + LEVELS / 4000)

    nose = LEVELS / draws.uniform("jet height", 600, 1400)[:, None]
    jet = np.tanh(nose) * np.exp(-((LEVELS / 3600) ** 2))
    veering = draws.uniform("jet angle", 1.3, 2.1)[:, None] - 0.7 * np.tanh(LEVELS / 1500)
    jet = jet * np.exp(1j * veering)

    def with_jet(strength: np.ndarray, top: int | None = None) -> np.ndarray:
        total = wind[:, :top] + strength[:, None] * jet[:, :top]
        total -= total[:, :1]
        return total * (indices.shear / total[:, _6KM])[:, None]

    # The jet's strength is found by bisection.
    low = np.full(draws.tracks, -6.0)
    high = np.full(draws.tracks, 27.0)
    for _ in range(9):
        middle = (low + high) / 2
        weak = helicity(with_jet(middle, _6KM + 1)) < indices.helicity
        low = np.where(weak, middle, low)
        high = np.where(weak, high, middle)

    heading = np.exp(1j * np.radians(12 + 28 * draws.normal("shear direction")))
    veer = np.exp(1j * np.radians(95 + 40 * draws.normal("surface direction")))
    surface = draws.uniform("surface wind", 1.5, 7.0) + np.maximum(indices.helicity, 0) / 120
    return (with_jet((low + high) / 2) + (surface * veer)[:, None]) * heading[:, None]


def _lift(
    theta: np.ndarray, humidity: np.ndarray, surface: np.ndarray, lcl: np.ndarray, lag: np.ndarray
) -> np.ndarray:
    """Return the virtual potential temperature of a rising parcel.

    The column around it, whose weight sets the pressure, is colder by the fraction `lag`.
    """
    parcel = np.empty_like(lag)
    exner = thermo.exner(surface)
    vapour = humidity
    for level, height in enumerate(LEVELS):
        parcel[:, level] = theta * thermo.virtual_factor(vapour)
        fall = thermo.GRAVITY * _STEP / thermo.DRY_HEAT / (parcel[:, level] * (1 - lag[:, level]))
        exner = exner - fall
        # Condense whatever the colder air can't hold, by one Newton step.
        temperature = theta * exner
        pressure = 1e5 * exner ** (1 / thermo.KAPPA)
        limit = thermo.specific_humidity(thermo.saturation_pressure(temperature), pressure)
        warming = thermo.LATENT_HEAT / thermo.DRY_HEAT
        rise = limit * thermo.LATENT_HEAT / (thermo.VAPOUR_GAS * temperature**2)
        condensed = np.where(height + _STEP > lcl, (vapour - limit) / (1 + warming * rise), 0.0)
        theta = theta + warming * condensed / exner
        vapour = vapour - condensed
    return parcel


def _buoyancy(draws: Draws, indices: Indices) -> np.ndarray:
    """Return the parcel's fractional excess of virtual temperature (McCaul and Weisman 2001)."""
    lcl = indices.lcl[:, None]
    free = lcl + draws.uniform("cap depth", 100, 1300)[:, None]
    top = (9800 + 0.85 * np.minimum(indices.cape, 4500) + 800 * draws.normal("top"))[:, None]
    rise = np.clip((LEVELS - free) / (top - free), 0, 1)
    shape = rise ** draws.uniform("cape shape", 0.65, 1.0)[:, None] * (1 - rise**3)
    shape *= 1 + 0.05 * draws.wiggle("temperature", LEVELS, 1200)
    positive = shape * (indices.cape / (thermo.GRAVITY * _STEP * shape.sum(axis=1)))[:, None]
    cap = np.sin(np.pi * np.clip((LEVELS - 0.6 * lcl) / (free - 0.6 * lcl), 0, 1))
    cap *= draws.uniform("cap strength", 0, 1)[:, None] * (free - lcl) / 1300 * 0.012
    stratosphere = np.maximum(LEVELS - top, 0) * 3.3e-5
    return positive - cap - stratosphere


def build_thermodynamics(draws: Draws, indices: Indices) -> dict[str, np.ndarray]:
    """Return a hydrostatic column in which the mixed-layer parcel has the drawn LCL and CAPE."""
    high_ground = np.clip((indices.lcl - 900) / 1500, 0, 1)
    surface = 1e2 * (995 - np.abs(draws.normal("ground")) * (30 + 50 * high_ground))
    humidity = 1e-3 * np.clip(
        8.3 + 0.125 * np.sqrt(indices.cape) - 2.2 * high_ground + 1.4 * draws.normal("moisture"),
        6.0,
        20.0,
    )
    # Find the potential temperature at which air this moist saturates at the LCL.
    theta = np.full(draws.tracks, 305.0)
    for _ in range(3):
        depth = thermo.GRAVITY * indices.lcl / thermo.DRY_HEAT
        exner = thermo.exner(surface) - depth / (theta * thermo.virtual_factor(humidity))
        vapour = thermo.vapour_pressure(humidity, 1e5 * exner ** (1 / thermo.KAPPA))
        theta = thermo.dewpoint(vapour) / exner

    buoyancy = _buoyancy(draws, indices)
    column = _lift(theta, humidity, surface, indices.lcl, buoyancy) * (1 - buoyancy)
    # The lowest kilometre is anything from well mixed to stable, with the parcel as its mean.
    tilt = np.clip(LEVELS / 450 - 1, -1, 1) * np.exp(-((LEVELS / 1400) ** 4))
    column += draws.uniform("stability", 0, 1.2)[:, None] ** 2 * tilt
    virtual_theta = np.maximum.accumulate(column, axis=1)
    pressure = thermo.hydrostatic_pressure(virtual_theta, LEVELS, surface)
    virtual = virtual_theta * thermo.exner(pressure)

    moist = humidity[:, None] * (1 - draws.uniform("moisture lapse", 0, 0.08)[:, None] * tilt)
    dry = draws.uniform("humidity aloft", -1.3, 0.5)[:, None]
    dry = 1 / (1 + np.exp(-dry - 0.8 * draws.wiggle("humidity", LEVELS, 1800)))
    lid = np.maximum(indices.lcl, 1000) + draws.uniform("moist depth", 100, 900)
    mixed = 1 / (1 + np.exp((LEVELS - lid[:, None]) / 170))
    specific = moist * mixed
    for _ in range(3):  # Humidity and temperature each depend a little on the other.
        saturated = thermo.saturation_pressure(virtual / thermo.virtual_factor(specific))
        limit = thermo.specific_humidity(0.96 * saturated, pressure)
        specific = mixed * np.minimum(moist, limit) + (1 - mixed) * np.minimum(dry * limit, moist)
    saturated = thermo.saturation_pressure(virtual / thermo.virtual_factor(specific))
    return {
        "relative_humidity": thermo.vapour_pressure(specific, pressure) / saturated,
        "specific_humidity": specific,
        "virtual_potential_temperature": virtual_theta,
        "pressure": pressure,
    }
