"""Resampling a store's grid to that of a network with another spacing or frame.

The resampling is the first step of the network, so that gradients arrive on the store's grid. It is
steered by each scan's placement: the 2 by 3 matrix that takes (x, y, 1) on the network's grid to
(x, y) on the store's, where each grid runs from -1 to 1 between its outer edges.
"""

import math

import numpy as np
import torch
import xarray as xr
from torch import Tensor, nn
from torch.nn import functional

from hookecho.core.dataset.axes import require_sound_axis
from hookecho.core.dataset.fields import RADAR_FIELDS
from hookecho.core.dataset.units import metres_per_unit
from hookecho.core.dataset.values import Rows
from hookecho.core.model.spec import Resampling, Spec
from hookecho.core.support.errors import HookechoError

LEAST_COVERED = 0.5
"""The share of a network's window that a store's grid must cover."""


def _window(spec: Spec) -> Resampling:
    assert spec.resampling
    return spec.resampling


def _is_radar(spec: Spec) -> bool:
    return any(name in RADAR_FIELDS for name in spec.radar.names)


def _metres(spec: Spec, storms: xr.Dataset, axis: str) -> np.ndarray:
    """Return a store's axis in metres from the storm, which is the middle if it has no radar."""
    variable = storms.variables.get(axis)
    usual = "m" if _is_radar(spec) else ""
    scale = None if variable is None else metres_per_unit(str(variable.attrs.get("units", usual)))
    if variable is None or scale is None:
        raise HookechoError(
            f"the model resamples the storms, so it needs their {axis} in m or km; "
            "give them that coordinate, with its units"
        )
    require_sound_axis(axis, variable.values)
    values = variable.values.astype(float) * scale
    return values if _is_radar(spec) else values - values.mean()


def _extent(values: np.ndarray) -> tuple[float, float]:
    """Return the middle of evenly spaced cells, and the distance from there to their outer edge."""
    return values.mean(), np.ptp(values) / max(len(values) - 1, 1) * len(values) / 2


def _covered(spec: Spec, storms: xr.Dataset) -> float:
    """Return the share of the network's window that the store's would cover, if both faced alike."""
    share = 1.0
    for axis in ("y", "x"):
        middle, half = _extent(_metres(spec, storms, axis))
        reach = _window(spec).reach[axis]
        share *= max(min(middle + half, reach) - max(middle - half, -reach), 0) / (2 * reach)
    return share


def ascending(spec: Spec, storms: xr.Dataset) -> dict[str, np.ndarray]:
    """Return the order of each horizontal axis that doesn't ascend. Refuse a grid that won't do."""
    orders = {}
    for axis in ("y", "x"):
        values = _metres(spec, storms, axis)
        steps = np.diff(np.sort(values))
        if not len(steps) or not np.allclose(steps, steps.mean(), rtol=0.01):
            raise HookechoError(f"the storms' {axis} isn't evenly spaced; put them on an even grid")
        if (np.diff(values) < 0).any():
            orders[axis] = np.argsort(values)
    if (share := _covered(spec, storms)) < LEAST_COVERED:
        raise HookechoError(
            f"the storms cover {share:.0%} of the network's window, and a forecast needs "
            f"{LEAST_COVERED:.0%}; use storms on a wider grid"
        )
    return orders


def _headings(storms: xr.Dataset) -> np.ndarray:
    """Return each scan's direction of travel, in radians to the left of east. Unknown is NaN."""
    if not {"motion_u", "motion_v"} <= storms.variables.keys():
        return np.full(storms.sizes["storm"], np.nan)
    heading = np.arctan2(storms["motion_v"].values, storms["motion_u"].values).astype(float)
    # A southern storm is stored as its mirror image, and is shown to the network as that.
    return (
        np.where(storms["mirrored"].values, -heading, heading) if "mirrored" in storms else heading
    )


def _turns(spec: Spec, storms: xr.Dataset) -> np.ndarray:
    """Return the angle from the store's x axis to the network's, for each scan. Unknown is NaN."""
    heading = _headings(storms)
    usual = "motion" if _is_radar(spec) or np.isfinite(heading).any() else "north-up"
    frame = storms.attrs.get("frame", usual)
    if frame not in ("motion", "north-up"):
        raise HookechoError(f"the storms' frame is {frame!r}; make it 'motion' or 'north-up'")
    if frame == _window(spec).frame:
        return np.zeros_like(heading)
    return heading if _window(spec).frame == "motion" else -heading


def placements(spec: Spec, window: xr.Dataset, rows: Rows) -> np.ndarray:
    """Return the placement of some scans. One whose motion is unknown is taken to move east."""
    turn = np.nan_to_num(_turns(spec, window)[rows])
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    middle, half = np.transpose([_extent(_metres(spec, window, axis)) for axis in "xy"])
    reach = np.array([_window(spec).reach[axis] for axis in "xy"])
    placed = np.empty((len(turn), 2, 3), np.float32)
    placed[:, :, :2] = rotation.transpose(2, 0, 1) * reach / half[:, None]
    placed[:, :, 2] = -middle / half
    return placed


def remark(spec: Spec, storms: xr.Dataset) -> str:
    """Return what had to be assumed in resampling these storms, as whole sentences."""
    sentences = []
    if (share := _covered(spec, storms)) < 0.995:
        sentences.append(
            f"The storms cover {share:.0%} of the network's window, and the rest is shown as empty."
        )
    if np.isnan(_turns(spec, storms)).any():
        sentences.append("A storm whose motion is unknown is taken to move east.")
    return " ".join(sentences)


def _points(placement: Tensor, size: tuple[int, ...]) -> Tensor:
    return functional.affine_grid(placement, [len(placement), 1, *size], align_corners=False)


def _store_points(placement: Tensor, size: tuple[int, ...]) -> Tensor:
    """Return where each of the store's cells lies on the network's grid."""
    inverse = torch.linalg.inv(placement[:, :, :2])
    return _points(torch.cat([inverse, -inverse @ placement[:, :, 2:]], dim=2), size)


def in_window(placement: Tensor, size: tuple[int, ...]) -> Tensor:
    """Return whether each cell of a store's grid of this size is in the network's window."""
    return _store_points(placement, size).abs().amax(dim=-1) <= 1


def to_store(x: Tensor, placement: Tensor, size: tuple[int, ...], mode: str) -> Tensor:
    """Return (storm, channel, y, x) on the store's grid. Outside the window, the edge repeats."""
    return functional.grid_sample(x, _store_points(placement, size), mode, "border", False)


class Resampler(nn.Module):
    """Interpolates (storm, ..., y, x) bilinearly to a grid of `size`, with `outside` past its edge.

    Where a cell spans several of the store's, it is the mean of as many points.
    """

    def __init__(self, size: tuple[int, ...]) -> None:
        super().__init__()
        self.size = size

    # This reads the placement's values, so the fast engine must record it as a single call.
    @torch.overrides.wrap_torch_function(lambda self, x, placement, outside: (x,))
    def forward(self, x: Tensor, placement: Tensor, outside: Tensor | float) -> Tensor:
        area = (
            placement[0, :, :2].det().abs().item() * math.prod(x.shape[-2:]) / math.prod(self.size)
        )
        # A ratio of just 1.5 must round the same way for every scan.
        fineness = max(round(math.sqrt(area) + 0.01), 1)
        points = _points(placement.detach(), tuple(fineness * side for side in self.size))
        channels = (x - outside).flatten(1, -3)
        sampled = functional.grid_sample(channels, points, "bilinear", "border", False)
        is_covered = points.abs().amax(dim=-1)[:, None] <= 1.0001
        means = functional.avg_pool2d(sampled * is_covered, fineness)
        return means.reshape(*x.shape[:-2], *self.size) + outside
