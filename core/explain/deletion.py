"""Deletion curves (Petsiuk et al. 2018): which method finds the values that the forecast rests on."""

from collections.abc import Sequence

import numpy as np
import torch
import xarray as xr

from hookecho.core.explain.attribution import baselines
from hookecho.core.explain.method import METHODS, Baseline, Method
from hookecho.core.model.inputs import Batch, model_window, over_batches
from hookecho.core.model.model import Model
from hookecho.core.support.blocks import Progress, silent
from hookecho.core.support.errors import HookechoError, checked

SHARES = np.array([0, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2])
RANDOM = "random"
COMPARED = tuple(name for name in METHODS if name != "dp/dx")  # which ranks as saliency does


def deletion_curves(
    model: Model,
    storms: xr.Dataset,
    methods: Sequence[str] = COMPARED,
    baseline: Baseline = "no-echo",
    progress: Progress = silent,
) -> xr.Dataset:
    """The mean `probability` as the radar values that each method rates highest are taken away.

    They are replaced by the baseline's. `area` is the mean of a curve's points: the lower, the
    more faithful the method. One that doesn't apply to the model has NaN. "random" is the control.
    """
    spec, names = model.spec, [*methods, RANDOM]
    explainers = [checked(Method, {"name": name, "baseline": baseline}) for name in methods]
    window, nothing = model_window(spec, storms), baselines(spec, baseline)
    curves = np.full((len(names), window.sizes["storm"], len(SHARES)), np.nan)
    size = nothing[0].numel()
    counts = torch.from_numpy(np.round(SHARES * size)).view(-1, *[1] * nothing[0].ndim)
    # Ties, which coarse methods are full of, are broken at random.
    chance = torch.randperm(size, generator=torch.Generator().manual_seed(0))

    def curve(batch: Batch, storm: int, importance: torch.Tensor) -> np.ndarray:
        rank = torch.empty(size)
        rank[chance[importance.flatten()[chance].argsort(descending=True, stable=True)]] = (
            torch.arange(size).float()
        )
        radar, *others = (x[storm] for x in batch.tensors)
        deleted = torch.where(rank.view_as(radar) < counts, nothing[0], radar)
        inputs = [deleted, *(x.expand(len(SHARES), *x.shape) for x in others)]
        return model.engine.logit(inputs).sigmoid().numpy()

    def work(rows: slice, batch: Batch) -> None:
        for k, explain in enumerate([*explainers, None]):
            try:
                maps = (
                    explain(model.engine, batch.tensors, nothing)[1]
                    if explain
                    else [0 * batch.tensors[0]]
                )
            except HookechoError:
                continue
            for storm in np.flatnonzero(batch.readable).tolist():
                curves[k, rows.start + storm] = curve(batch, storm, maps[0][storm])

    over_batches(spec, window, work, progress)
    coords = {"attribution": names, "deleted": SHARES}
    mean = xr.DataArray(curves, coords, ("attribution", "storm", "deleted")).mean("storm")
    attrs = model.provenance(storms, "deletion") | {"baseline": baseline, "storms": curves.shape[1]}
    return xr.Dataset({"probability": mean, "area": mean.mean("deleted")}, attrs=attrs)
