"""The observation step: training storms as a radar at some distance would have seen them.

The geometry is NEXRAD's: tilts from 0.5° to 19.5°, a beam 0.95° wide, and an Earth of 4/3 its
radius. The result is what `hookecho import` would store, with "nothing there" in the gaps.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hookecho.core.dataset.fields import WEAK_ECHO
from hookecho.core.dataset.schema import is_radar_volume
from hookecho.core.model.spec import Input, Spec
from hookecho.core.training.recipe import Recipe
from hookecho.core.weather.geo import BENT_RADIUS

LOWEST_TILT = math.radians(0.5)
HIGHEST_TILT = math.radians(19.5)
LOWEST_TOP_TILT = math.radians(4.5)
"""Short volumes end between here, as the clear-air patterns do, and half of the highest tilt."""
BEAM_WIDTH = math.radians(0.95)
NEAREST = 15_000.0  # m
FARTHEST = 230_000.0  # m
RELIEF = 300.0
"""The most metres by which an antenna stands above or below the ground under a storm."""
WORST_NOISE = 3.0
"""The largest deviation, in m/s, of a cell's error in velocity. Steady echo has about 1."""

_WIDTHS_IN_A_DEVIATION = 1 / math.sqrt(8 * math.log(2))
_PADDING = 4  # cells
_DERIVATIVE_BLUR = 3000 / math.sqrt(7)  # m: the deviation of the importer's window of 3 km


class Radar(NamedTuple):
    """Where a radar stands.

    Attributes
    ----------
    distance
        The metres from the radar to the centre of the window.
    direction
        The direction of its beam there, in radians anticlockwise from the x axis.
    altitude
        The metres by which its antenna stands above the ground under the storm.
    noise
        The deviation of each cell's error in velocity, in m/s.
    top_tilt
        The elevation at which its volume ends, in radians.
    """

    distance: float
    direction: float
    altitude: float = 0.0
    noise: float = 0.0
    top_tilt: float = HIGHEST_TILT

    def beam_height(self, distance: np.ndarray | float, elevation: float) -> np.ndarray:
        """Return the height of a ray above the ground, at distances from the radar."""
        rise = distance * math.tan(elevation) + np.square(distance) / (2 * BENT_RADIUS)
        return self.altitude + rise

    @property
    def beam_blur(self) -> float:
        """The deviation of the beam's pattern at the window, in metres."""
        return self.distance * BEAM_WIDTH * _WIDTHS_IN_A_DEVIATION


def unseen(radar: Radar, source: Input) -> Tensor:
    """Return whether each (height, y, x) lies more than half a beam beyond the radar's tilts."""
    height, y, x = (np.array(values) for values in source.axes.values())
    distance = np.hypot(
        x - x.mean() + radar.distance * math.cos(radar.direction),
        y[:, None] - y.mean() + radar.distance * math.sin(radar.direction),
    )
    is_below = height[:, None, None] < radar.beam_height(distance, LOWEST_TILT - BEAM_WIDTH / 2)
    is_above = height[:, None, None] > radar.beam_height(distance, radar.top_tilt + BEAM_WIDTH / 2)
    return torch.from_numpy(is_below | is_above)


def _blurred_in_height(image: Tensor, radar: Radar, source: Input) -> Tensor:
    """Return the beam's mean around each height. Those under the lowest tilt get that tilt's."""
    height = np.array(source.axes["height"])
    aimed_at = np.maximum(height, radar.beam_height(radar.distance, LOWEST_TILT))
    beams_away = torch.from_numpy((aimed_at[:, None] - height) / radar.beam_blur)
    weights = torch.softmax(-beams_away.square() / 2, dim=1).float()
    return (weights @ image.flatten(2)).view(image.shape)


def _wavenumbers(shape: torch.Size, radar: Radar, source: Input) -> tuple[Tensor, Tensor]:
    """Return the radians a metre of each wave of `rfft2`, along the beam and to the left of it."""
    y_step, x_step = (source.axes[axis][1] - source.axes[axis][0] for axis in ("y", "x"))
    by_y = 2 * math.pi * torch.fft.fftfreq(shape[0], y_step)[:, None]
    by_x = 2 * math.pi * torch.fft.rfftfreq(shape[1], x_step)
    cos = math.cos(radar.direction)
    sin = math.sin(radar.direction)
    return by_x * cos + by_y * sin, by_y * cos - by_x * sin


def _along_the_beam(
    vorticity: Tensor, divergence: Tensor, along: Tensor, across: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the spectra of azimuthal shear and radial divergence, given those of the whole wind.

    Vorticity and divergence determine the wind, and so its component along the beam. The results
    are that component's two derivatives. Each has half of a uniform rotation or divergence.
    """
    squared = along.square() + across.square()
    along_share = (along.square() / squared).nan_to_num(0.5)
    shared = (along * across / squared).nan_to_num(0.0)
    shear = (1 - along_share) * vorticity - shared * divergence
    return shear, along_share * divergence - shared * vorticity


def through_one_radar(
    image: Tensor, radar: Radar, source: Input, rng: np.random.Generator
) -> Tensor:
    """Return physical fields over (field, height, y, x) as one radar measures them, without gaps.

    The beam blurs every field, in height and across itself. Vorticity and divergence become
    azimuthal shear and radial divergence, with the radar's errors. There are no velocities outside
    the echo.
    """
    rows, columns = image.shape[-2:]
    padded = functional.pad(_blurred_in_height(image, radar, source), [_PADDING] * 4, "replicate")
    along, across = _wavenumbers(padded.shape[-2:], radar, source)
    spectra = torch.fft.rfft2(padded) * torch.exp(-(across * radar.beam_blur).square() / 2)
    fields = dict(zip(source.names, spectra, strict=True))
    absent = torch.zeros_like(spectra[0])
    shear, spreading = _along_the_beam(
        fields.get("vorticity", absent), fields.get("divergence", absent), along, across
    )
    errors = radar.noise * torch.from_numpy(rng.standard_normal(padded.shape[1:], np.float32))
    window = torch.exp(-(along.square() + across.square()) * _DERIVATIVE_BLUR**2 / 2)
    errors = torch.fft.rfft2(errors) * window
    fields["vorticity"] = shear - 1j * across * errors
    fields["divergence"] = spreading + 1j * along * errors
    spectra = torch.stack([fields[name] for name in source.names])
    seen = torch.fft.irfft2(spectra, padded.shape[-2:])
    seen = seen[..., _PADDING : _PADDING + rows, _PADDING : _PADDING + columns]
    if "reflectivity" in source.names:
        has_echo = seen[source.names.index("reflectivity")] >= WEAK_ECHO
        for k, name in enumerate(source.names):
            if name in ("spectrum_width", "vorticity", "divergence"):
                seen[k] *= has_echo
    return seen


def has_observation_step(source: Input, recipe: Recipe) -> bool:
    """Return whether training by this recipe shows the network its fields as `observed`."""
    is_volume = is_radar_volume(source.names, source.axes) and not source.units
    return recipe.observe and is_volume and min(source.shape[1:]) > 1


def observed(image: Tensor, spec: Spec, rng: np.random.Generator) -> Tensor:
    """Return a z-scored (field, height, y, x) image as a radar at a random place might see it.

    A quarter of the images stay whole, a quarter only get gaps, and the rest are also seen
    `through_one_radar`. Real storms have been through a radar already, so they only get gaps.
    """
    source = spec.radar
    chance = rng.random()
    if chance < 0.25:
        return image
    is_whole_volume = rng.random() < 0.5
    radar = Radar(
        distance=rng.uniform(NEAREST, FARTHEST),
        direction=rng.uniform(0, 2 * math.pi),
        altitude=rng.uniform(-RELIEF, RELIEF),
        noise=rng.uniform(0, WORST_NOISE),
        top_tilt=HIGHEST_TILT
        if is_whole_volume
        else rng.uniform(LOWEST_TOP_TILT, HIGHEST_TILT / 2),
    )
    values = torch.from_numpy(source.physical(image.numpy()))
    if chance >= 0.5 and spec.simulated:
        values = through_one_radar(values, radar, source, rng)
    values = torch.where(unseen(radar, source), torch.from_numpy(source.nothing()), values)
    return torch.from_numpy(source.standardise(values.numpy()))
