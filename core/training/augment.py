"""The paper's 18 versions of a radar image: itself, 8 shifts, 4 rotations and 5 noisy copies."""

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
    """Moved by whole cells, with zeros behind."""
    return functional.pad(image, (dx, -dx, dy, -dy))


def rotated(image: Tensor, degrees: float) -> Tensor:
    """Turned anticlockwise about the centre (y runs up the array), with zeros in the corners."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    aspect = image.shape[-2] / image.shape[-1]
    matrix = image.new_tensor([[cos, sin * aspect, 0], [-sin / aspect, cos, 0]])
    grid = functional.affine_grid(matrix.expand(len(image), 2, 3), list(image.shape), False)
    return functional.grid_sample(image, grid, align_corners=False)


def augmented(image: Tensor, version: int, no_echo: Tensor, rng: np.random.Generator) -> Tensor:
    """One version of a z-scored (field, height, y, x) image. `no_echo` is the z-score of zero."""
    if version == 0:
        return image
    if version <= len(SHIFTS):
        return shifted(image - no_echo, *SHIFTS[version - 1]) + no_echo
    if version <= len(SHIFTS) + len(ANGLES):
        return rotated(image - no_echo, ANGLES[version - 1 - len(SHIFTS)]) + no_echo
    return image + NOISE * torch.from_numpy(rng.standard_normal(image.shape, np.float32))
