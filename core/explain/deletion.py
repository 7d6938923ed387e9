"""Deletion curves (Petsiuk et al. 2018): which method finds the values that the forecast rests on."""

from collections.abc import Sequence

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from hookecho.core.explain.method import Baseline, Method, baselines
from hookecho.core.explain.methods import METHODS
from hookecho.core.model.inputs import Batch, model_window
from hookecho.core.model.model import Model
from hookecho.core.model.withholding import over_judged, why_unobserved
from hookecho.core.support.blocks import Progress, silent
from hookecho.core.support.errors import HookechoError, checked

SHARES = np.array([0, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2])
"""The shares of the gridded values that are taken away."""
RANDOM = "random"
COMPARED = tuple(name for name in METHODS if name != "dp/dx")
"""The methods compared by default. dp/dx ranks the values just as saliency does."""


def _curve(model: Model, inputs: Sequence[Tensor], importance: Tensor, nothing: Tensor) -> Tensor:
    """Return one storm's probability once each of `SHARES` has been replaced by `nothing`."""
    radar, *others = inputs
    size = radar.numel()
    # Ties, which coarse methods are full of, are broken at random.
    chance = torch.randperm(size, generator=torch.Generator().manual_seed(0))
    order = chance[importance.flatten()[chance].argsort(descending=True, stable=True)]
    rank = torch.empty_like(order).scatter_(0, order, torch.arange(size)).view(radar.shape)
    counts = torch.from_numpy(np.round(SHARES * size)).view(-1, *[1] * radar.ndim)
    deleted = torch.where(rank < counts, nothing, radar)
    return model.engine.logit(
        [deleted, *(x.expand(len(SHARES), *x.shape) for x in others)]
    ).sigmoid()


def deletion_curves(
    model: Model,
    storms: xr.Dataset,
    methods: Sequence[str] = COMPARED,
    baseline: Baseline = "no-echo",
    progress: Progress = silent,
) -> xr.Dataset:
    """Return the mean forecast as the gridded values that each method rates highest are removed.

    Parameters
    ----------
    model
        The model whose forecasts are explained.
    storms
        Storms with high forecasts. Those that get none are left out.
    methods
        Names from `METHODS`. The control, "random", is always added.
    baseline
        What replaces the values, and the baseline of the methods that take one. See `Method`.
    progress
        Called with the storms done and the storms in all. It cancels by raising.

    Returns
    -------
    xarray.Dataset
        `probability` over `attribution` and the share `deleted`, and `area`, the mean of each
        curve's points. The lower the area, the more faithful the method. A method that doesn't
        suit the model has NaN.

    Raises
    ------
    HookechoError
        If a method or the baseline is unknown, or no storm gets a forecast.

    References
    ----------
    .. [1] Petsiuk, Das and Saenko (2018), "RISE: randomized input sampling for explanation of
       black-box models".
    """
    window = model_window(model.spec, storms)
    spec = model.spec.on_grid_of(window)
    nothing = baselines(spec, checked(Method, {"baseline": baseline}).baseline)
    explainers = [Method.taking(name, baseline=baseline) for name in methods]
    suited = {k: method for k, method in enumerate(explainers) if not method.refusal(model)}
    if not window.sizes["storm"]:
        raise HookechoError("there are no storms to draw deletion curves of")
    curves = np.full((len(methods) + 1, window.sizes["storm"], len(SHARES)), np.nan)

    def work(rows: slice, batch: Batch) -> None:
        maps = {
            k: method(model.engine, batch.tensors, nothing)[1][0] for k, method in suited.items()
        }
        maps[len(methods)] = torch.zeros_like(batch.tensors[0])
        for storm in np.flatnonzero(batch.readable).tolist():
            inputs = [x[storm] for x in batch.tensors]
            for k, importance in maps.items():
                curve = _curve(model, inputs, importance[storm], nothing[0])
                curves[k, rows.start + storm] = curve.numpy()

    over_judged(model, window, work, progress)
    count = int(np.isfinite(curves[-1, :, 0]).sum())
    if not count:
        raise HookechoError(why_unobserved(model, storms))
    coords = {"attribution": [*methods, RANDOM], "deleted": SHARES}
    mean = xr.DataArray(curves, coords, ("attribution", "storm", "deleted")).mean("storm")
    attrs = model.provenance(storms, "deletion") | {"baseline": baseline, "storms": count}
    return xr.Dataset({"probability": mean, "area": mean.mean("deleted")}, attrs=attrs)
