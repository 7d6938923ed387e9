"""Keeping a sounding physical while it is being changed."""

import numpy as np
import scipy

from hookecho.core.model.spec import Input
from hookecho.core.weather import thermo

COUPLED = ("relative_humidity", "specific_humidity", "virtual_potential_temperature")
"""The fields that must agree with one another."""
_MARGIN = 1e-6  # In log potential temperature. It stops rounding from tipping a layer over.
_DRIEST = 1e-4  # The least relative humidity. At 0 there is no dewpoint.


def _stacked(floors: np.ndarray) -> np.ndarray:
    """Turn the least rise from each level to the next into the least rise from the ground."""
    total = np.zeros((len(floors), floors.shape[1] + 1))
    np.cumsum(floors, axis=1, out=total[:, 1:])
    return total


class PhysicalSounding:
    """Moves soundings to the nearest ones that could exist.

    Afterwards the two humidities agree, the air is nowhere supersaturated, and neither potential
    temperature nor its virtual form falls with height, except in layers where it fell at the start,
    and there no faster. Pressure is held.
    """

    def __init__(self, source: Input, start: np.ndarray, pressure: np.ndarray) -> None:
        self.rows = [source.names.index(name) for name in COUPLED]
        self.mean = source.column("mean")[self.rows].astype(float)
        self.deviation = source.column("deviation")[self.rows].astype(float)
        self.pressure = pressure
        self.exner = thermo.exner(pressure)
        _, specific, virtual = self._read(start)
        self.virtual_floor = np.minimum(np.diff(np.log(virtual)), _MARGIN)
        dry = virtual / thermo.virtual_factor(specific)
        self.dry_floor = np.minimum(np.diff(np.log(dry)), _MARGIN)

    @staticmethod
    def applies_to(source: Input | None) -> bool:
        """Return whether an input has both humidities and the potential temperature."""
        return source is not None and set(COUPLED) <= set(source.names)

    def _read(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        physical = scores[:, self.rows] * self.deviation + self.mean
        relative, specific, virtual = physical.swapaxes(0, 1)
        # Far outside these limits the formulas fail, however wild the step that led there.
        return relative, specific.clip(0, 0.05), virtual.clip(170 / self.exner, 325 / self.exner)

    def project(self, scores: np.ndarray) -> None:
        """Change z-scores of shape (storm, field, level) in place."""
        relative, specific, virtual = self._read(scores)
        floor = _stacked(self.virtual_floor)
        excess = np.log(virtual) - floor
        for storm in np.flatnonzero((excess[:, 1:] < excess[:, :-1]).any(axis=1)):
            excess[storm] = scipy.optimize.isotonic_regression(excess[storm]).x
        theta = np.exp(excess + floor) / thermo.virtual_factor(specific)

        # The humidities meet where the sum of their squared moves, in z-scores, is least.
        saturated = np.minimum(thermo.saturation_pressure(theta * self.exner), self.pressure / 2)
        implied = thermo.vapour_pressure(specific, self.pressure) / saturated
        weight = np.square(
            thermo.EPSILON * saturated / self.pressure * self.deviation[0] / self.deviation[1]
        )
        vapour = ((relative + weight * implied) / (1 + weight)).clip(_DRIEST, 1) * saturated
        specific = thermo.specific_humidity(vapour, self.pressure)

        # What instability that left is mended by warming, which can't saturate the air.
        factor = thermo.virtual_factor(specific)
        lightening = np.log(factor[:, 1:] / factor[:, :-1])
        floor = _stacked(np.maximum(self.dry_floor, self.virtual_floor - lightening))
        theta = np.exp(np.maximum.accumulate(np.log(theta) - floor, axis=1) + floor)
        relative = vapour / thermo.saturation_pressure(theta * self.exner)
        mended = np.stack([np.minimum(relative, 1), specific, theta * factor], axis=1)
        scores[:, self.rows] = (mended - self.mean) / self.deviation
