"""Moist thermodynamics in SI units on bare arrays, for loops in which Pint would be too slow.

The formulas and constants are MetPy's, and the tests hold them to it.
"""

import numpy as np

GRAVITY = 9.80665
DRY_GAS = 287.04749097718457
VAPOUR_GAS = 461.52311572606084
DRY_HEAT = 1004.6662184201462
LATENT_HEAT = 2.50084e6
EPSILON = DRY_GAS / VAPOUR_GAS
KAPPA = DRY_GAS / DRY_HEAT
FREEZING = 273.15
KNOT = 1852 / 3600
STANDARD_LAPSE = 0.0065

_TRIPLE_POINT = 273.16
_HEAT_DIFFERENCE = 4219.4 - 1860.078011865639  # liquid water less vapour


def saturation_pressure(temperature: np.ndarray) -> np.ndarray:
    """Saturation vapour pressure over water (Ambaum 2020)."""
    latent = LATENT_HEAT - _HEAT_DIFFERENCE * (temperature - _TRIPLE_POINT)
    power = (_TRIPLE_POINT / temperature) ** (_HEAT_DIFFERENCE / VAPOUR_GAS)
    return 611.2 * power * np.exp((LATENT_HEAT / _TRIPLE_POINT - latent / temperature) / VAPOUR_GAS)


def dewpoint(vapour: np.ndarray) -> np.ndarray:
    """The temperature at which `vapour` saturates: Bolton's estimate, refined by Newton."""
    vapour = np.maximum(vapour, 1e-4)
    log = np.log(vapour / 611.2)
    guess = FREEZING + 243.5 * log / (17.67 - log)
    for _ in range(3):
        guess -= np.log(saturation_pressure(guess) / vapour) * VAPOUR_GAS * guess**2 / LATENT_HEAT
    return guess


def specific_humidity(vapour: np.ndarray, pressure: np.ndarray) -> np.ndarray:
    """Specific humidity from vapour pressure."""
    return EPSILON * vapour / (pressure - (1 - EPSILON) * vapour)


def vapour_pressure(humidity: np.ndarray, pressure: np.ndarray) -> np.ndarray:
    """Vapour pressure from specific humidity."""
    return humidity * pressure / (EPSILON + (1 - EPSILON) * humidity)


def virtual_factor(humidity: np.ndarray) -> np.ndarray:
    """Virtual temperature over temperature, from specific humidity."""
    return 1 + (1 / EPSILON - 1) * humidity


def virtual_temperature(
    temperature: np.ndarray, vapour: np.ndarray, pressure: np.ndarray
) -> np.ndarray:
    """Virtual temperature, from vapour pressure."""
    return temperature * virtual_factor(specific_humidity(vapour, pressure))


def exner(pressure: np.ndarray) -> np.ndarray:
    """Temperature over potential temperature."""
    return (pressure / 1e5) ** KAPPA


def hydrostatic_pressure(
    virtual_theta: np.ndarray, height: np.ndarray, surface: np.ndarray
) -> np.ndarray:
    """Pressure up a column, given its pressure at the first height. Height is the last axis."""
    inverse = 1 / virtual_theta
    layers = np.diff(height) * (inverse[..., 1:] + inverse[..., :-1]) / 2
    fall = GRAVITY / DRY_HEAT * np.insert(np.cumsum(layers, axis=-1), 0, 0.0, axis=-1)
    return 1e5 * (exner(np.asarray(surface))[..., None] - fall) ** (1 / KAPPA)


def hypsometric_height(virtual_temperature: np.ndarray, pressure: np.ndarray) -> np.ndarray:
    """Height above the first level of one profile."""
    mean = (virtual_temperature[1:] + virtual_temperature[:-1]) / 2
    return np.insert(np.cumsum(-DRY_GAS / GRAVITY * mean * np.diff(np.log(pressure))), 0, 0.0)
