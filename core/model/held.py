"""The tensors that follow a wrapped network's predictors, and that explanations hold still.

Each has a storm axis. In order, and only if the spec calls for them, they are: where values are
missing, each of the spec's `extras`, the placement for resampling, and the region aimed at.
"""

from collections.abc import Sequence

import numpy as np
import torch
import xarray as xr
from torch import Tensor, nn

from hookecho.core.dataset.values import Rows, name_scan, read_fields
from hookecho.core.model.engine import Engine
from hookecho.core.model.region import cells_at
from hookecho.core.model.resample import in_window, placements
from hookecho.core.model.spec import Extra, Spec
from hookecho.core.support.errors import HookechoError

CENTRE_RANGE = "centre_range"


def extra_shape(extra: Extra, grid: Sequence[int]) -> tuple[int, ...]:
    """Return the shape, as (field, *axes), of one storm's extra input on a grid."""
    return (1, *grid) if extra.field else (2, *[1] * (len(grid) - 2), *grid[-2:])


def held_variables(spec: Spec) -> list[str]:
    """Return the variables of a store that the spec's extra inputs are made from."""
    return [extra.field or CENTRE_RANGE for extra in spec.extras.values()]


def blank_held(spec: Spec) -> list[Tensor]:
    """Return the held tensors of an ordinary scan on the network's grid, without a storm axis."""
    grid = spec.radar.shape[1:]
    held = [] if spec.missing is None else [torch.zeros(spec.radar.shape)]
    for extra in spec.extras.values():
        held.append(torch.full(extra_shape(extra, grid), 0.0 if extra.field else 1.0))
    if spec.resampling:
        held.append(torch.eye(2, 3))
    if spec.at:
        held.append(torch.ones(grid[-2:]))
    return held


def trial_inputs(spec: Spec) -> list[Tensor]:
    """Return two storms of fixed noise."""
    generator = torch.Generator().manual_seed(0)
    noise = [torch.randn(2, *source.shape, generator=generator) for source in spec.inputs]
    return noise + [torch.stack([x, x]) for x in blank_held(spec)]


def _tornet_coordinates(window: xr.Dataset, rows: Rows) -> np.ndarray:
    """Return r and 1/r as (storm, 2, gate), as TorNet's `compute_coordinates` defines them.

    The range r is in units of 100 km, and is at least 2,125 m. It runs evenly between points that
    lie half a gate inside the centres of the first and the last gates.
    """
    centre = window[CENTRE_RANGE].values[rows].astype(float)
    if np.isnan(centre).any():
        scan = name_scan(window, rows, int(np.isnan(centre).argmax()))
        raise HookechoError(f"{scan} has no {CENTRE_RANGE}, which the model needs; fill it in")
    gates = window["range"].values
    metres = centre[:, None] + np.linspace(gates[0] + 125, gates[-1] - 125, len(gates))
    scaled = np.maximum(metres, 2125) * 1e-5
    return np.stack([scaled, 1 / scaled], axis=1)


def _read_extra(extra: Extra, axes: list[str], window: xr.Dataset, rows: Rows) -> np.ndarray:
    if extra.field:
        return np.nan_to_num(read_fields(window, [extra.field], axes, rows))
    shape = extra_shape(extra, [window.sizes[axis] for axis in axes])
    by_gate = _tornet_coordinates(window, rows)
    by_gate = np.expand_dims(by_gate, tuple(range(2, len(shape))))
    return np.broadcast_to(by_gate, (len(by_gate), *shape))


def read_held(spec: Spec, window: xr.Dataset, rows: Rows, radar: np.ndarray) -> list[Tensor]:
    """Return the held tensors of some storms, whose gridded values `radar` still have their NaNs."""
    axes = list(spec.radar.axes)
    held = [] if spec.missing is None else [np.isnan(radar)]
    held += [_read_extra(extra, axes, window, rows) for extra in spec.extras.values()]
    if spec.resampling:
        held.append(placements(spec, window, rows))
    if spec.at:
        region = np.tile(cells_at(spec.at, window, axes[-2:]), (len(radar), 1, 1))
        if spec.resampling:
            region &= in_window(torch.from_numpy(held[-1]), region.shape[1:]).numpy()
        if not (is_seen := region.any(axis=(1, 2))).all():
            scan = name_scan(window, rows, int(is_seen.argmin()))
            raise HookechoError(
                f"the network doesn't see {spec.at} of {scan}; aim nearer the centre"
            )
        held.append(region)
    return [torch.from_numpy(np.array(values, np.float32)) for values in held]


class Holding:
    """An engine of the predictors alone. `held` is for one storm, or for each storm of a call."""

    def __init__(self, engine: Engine, held: Sequence[Tensor]) -> None:
        self.engine = engine
        self.held = held

    def with_held(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Return all that the network takes."""
        return [*inputs, *(x.expand(len(inputs[0]), *x.shape[1:]) for x in self.held)]

    def logit(self, inputs: Sequence[Tensor]) -> Tensor:
        return self.engine.logit(self.with_held(inputs))

    def gradient(self, inputs: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        logit, gradients = self.engine.gradient(self.with_held(inputs))
        return logit, gradients[: len(inputs)]

    def module(self) -> nn.Module:
        """Return the engine's module, which takes `with_held` of the predictors."""
        return self.engine.module()
