"""Highs and lows that move east, and the rain that they bring.

Rain at a point has two causes and some chance. It grows with the depth of any low at 1000 hPa
overhead, against the air round it, and with that of any trough at 500 hPa eight cells upwind.
Nothing further away matters, and the 850 hPa level matters not at all.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from hookecho.core.variants.rain import Weather
from hookecho.core.variants.study import COMPASS
from hookecho.data.store.lazy import on_demand

LEVELS = (500, 850, 1000)
UPWIND = 8
INNER = 2.0
"""The Gaussian width, in cells, of "overhead"."""
OUTER = 5.0
"""The Gaussian width, in cells, of "the air round it"."""

# Each level has a mean height in geopotential metres, which changes by its slope for each cell
# northward. Its systems are shifted east by its lean, in cells, so they tilt back with height.
_MEAN = np.array([5550.0, 1450.0, 110.0])
_SLOPE = np.array([-1.6, -0.6, -0.2])
_LEAN = np.array([-5.0, -1.5, 0.0])
_LIFE = 32  # A system lasts this many steps.
_BIRTHS = 2  # This many systems are born at each step.
_NOISE = 0.5


class _Systems(NamedTuple):
    """Gaussian bumps as (step of birth, system), or as (time, system) once `alive`."""

    x: np.ndarray
    y: np.ndarray
    speed: np.ndarray
    size: np.ndarray
    depth: np.ndarray  # This has a last axis of levels.

    def alive(self, times: np.ndarray) -> "_Systems":
        """Return the systems that exist at each of some times, as they are then."""
        age = np.repeat(np.arange(_LIFE), _BIRTHS)
        at = (times[:, None] + _LIFE - age, np.tile(np.arange(_BIRTHS), _LIFE))
        x, y, speed, size, depth = (values[at] for values in self)
        maturity = np.sin(np.pi * (age + 0.5) / _LIFE)[:, None]
        return _Systems(x + speed * (age - _LIFE / 2), y, speed, size, depth * maturity)


def _draw(steps: int, rng: np.random.Generator) -> _Systems:
    shape = (steps + _LIFE, _BIRTHS)
    size = np.exp(rng.uniform(np.log(4), np.log(22), shape))
    depth = rng.standard_normal((*shape, 1)) * 0.7 + rng.standard_normal((*shape, 3)) * 0.5
    depth *= 2.4 * size[..., None] * np.array([1.3, 0.9, 1.0])
    x = rng.uniform(-30, 30, shape)
    y = rng.uniform(-75, 75, shape)
    return _Systems(x, y, rng.uniform(4, 8, shape), size, depth)


def _fields(systems: _Systems, axis: np.ndarray, seed: int, times: np.ndarray) -> np.ndarray:
    """Return geopotential heights as (time, level, y, x)."""
    fields = np.empty((len(times), len(LEVELS), len(axis), len(axis)), np.float32)
    background = (_MEAN[:, None] + _SLOPE[:, None] * axis)[..., None]
    for field, time, x, y, _, size, depth in zip(fields, times, *systems.alive(times), strict=True):
        north = np.exp(-0.5 * np.square((axis[:, None] - y) / size))
        east = np.exp(-0.5 * np.square((axis - (x + _LEAN[:, None])[..., None]) / size[:, None]))
        noise = np.random.default_rng([seed, time]).standard_normal(field.shape, np.float32)
        field[:] = background + (north * depth.T[:, None]) @ east + _NOISE * noise
    return fields


def _dip(now: _Systems, level: int, y: float, x: float) -> np.ndarray:
    """Return how far a level lies below its surroundings. A blurred Gaussian is a wider one."""
    squared = np.square(now.x + _LEAN[level] - x) + np.square(now.y - y)
    spreads = np.square(now.size) + np.square([OUTER, INNER])[:, None, None]
    outer, inner = (
        now.depth[..., level] * np.square(now.size) / spreads * np.exp(-squared / spreads / 2)
    )
    return (outer - inner).sum(axis=1)


def simulate_weather(steps: int = 20_000, size: int = 80, shift: int = 5, seed: int = 0) -> Weather:
    """Return three-hourly fields on a square grid, with rain at its centre and `shift` cells off."""
    rng = np.random.default_rng(seed)
    systems = _draw(steps, rng)
    axis = np.arange(size) - (size - 1) / 2
    sites = {"target": (0, 0)} | (COMPASS if shift else {})
    dy, dx = shift * np.array(list(sites.values())).T
    now = systems.alive(np.arange(steps))
    lift = np.array(
        [
            _dip(now, 2, y, x) + 0.6 * _dip(now, 0, y, x - UPWIND)
            for y, x in zip(dy, dx, strict=True)
        ]
    )
    rain = np.maximum(0.5 * (lift.T + 1.5 * rng.standard_normal(lift.T.shape)) - 0.8, 0)
    sizes = {"level": len(LEVELS), "y": size, "x": size}
    data = xr.Dataset(
        {
            "fields": on_demand(partial(_fields, systems, axis, seed), steps, sizes, "time"),
            "rain": (("time", "site"), rain),
        },
        {
            "level": list(LEVELS),
            "y": axis,
            "x": axis,
            "site": list(sites),
            "dy": ("site", dy),
            "dx": ("site", dx),
        },
        {"simulated": 1, "source": f"hookecho's weather simulator, seed {seed}"},
    )
    return Weather(data)
