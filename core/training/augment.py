"""The paper's 18 versions of an image: itself, 8 shifts, 4 rotations and 5 noisy copies."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

SHIFTS = [(dy, dx) for dy in (-3, 0, 3) for dx in (-3, 0, 3) if dy or dx]
ANGLES = (-30, -15, 15, 30)
NOISE = 0.1
VERSIONS = 1 + len(SHIFTS) + len(ANGLES) + 5


def shifted(image: Tensor, dy: int, dx: int) -> Tensor:
    """Return an image moved by whole cells, with zeros behind."""
    rows, columns = image.shape[-2:]
    padded = functional.pad(image, (abs(dx), abs(dx), abs(dy), abs(dy)))
    top = abs(dy) - dy
    left = abs(dx) - dx
    return padded[..., top : top + rows, left : left + columns]


def rotated(image: Tensor, degrees: float) -> Tensor:
    """Return an image turned anticlockwise (y runs up the array), with zeros in the corners."""
    cos = math.cos(math.radians(degrees))
    sin = math.sin(math.radians(degrees))
    rows, columns = image.shape[-2:]
    aspect = rows / columns
    matrix = image.new_tensor([[cos, sin * aspect, 0], [-sin / aspect, cos, 0]])
    planes = image.reshape(len(image), -1, rows, columns)
    grid = functional.affine_grid(matrix.expand(len(planes), 2, 3), list(planes.shape), False)
    return functional.grid_sample(planes, grid, align_corners=False).reshape(image.shape)


def augmented(
    image: Tensor, version: int, nothing: Tensor, rng: np.random.Generator, can_rotate: bool = True
) -> Tensor:
    """Return one version of a z-scored (field, *axes) image.

    `nothing` is each field's z-score for "nothing there", which fills whatever comes into view. An
    image over azimuth and range can't be rotated as a picture, so those versions leave it as it is.
    """
    if version == 0:
        return image
    if version <= len(SHIFTS):
        return shifted(image - nothing, *SHIFTS[version - 1]) + nothing
    if version <= len(SHIFTS) + len(ANGLES):
        angle = ANGLES[version - 1 - len(SHIFTS)]
        return rotated(image - nothing, angle) + nothing if can_rotate else image
    return image + NOISE * torch.from_numpy(rng.standard_normal(image.shape, np.float32))
