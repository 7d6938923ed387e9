"""Saliency maps (Simonyan et al. 2014), signed and per standard deviation of each field."""

from typing import Literal

import numpy as np
import xarray as xr
from scipy.special import expit

from hookecho.core.blocks import Progress, silent
from hookecho.core.errors import HookechoError
from hookecho.core.explain.maps import predictor_maps
from hookecho.core.model.inputs import Batch, model_window, over_batches
from hookecho.core.model.model import Model

Output = Literal["logit", "probability"]


def saliency(
    model: Model, storms: xr.Dataset, of: Output = "logit", progress: Progress = silent
) -> xr.Dataset:
    """How fast the forecast changes with each predictor.

    `of="probability"` gives the paper's dp/dx: the logit's gradient times p(1 - p). It is held in
    float64, since the factor vanishes in float32 for a confident forecast.

    The result has the predictors' names and dimensions, on the model's grid, with the forecast as
    the coordinate `probability`. A sounding that the forecast didn't use has NaN.
    """
    if of not in ("logit", "probability"):
        raise HookechoError(f"saliency is of the 'logit' or the 'probability', not {of!r}")
    spec = model.spec
    window = model_window(spec, storms)
    count = window.sizes["storm"]
    precision = np.float32 if of == "logit" else np.float64
    maps = [np.empty((len(s.fields), count, *s.shape[1:]), precision) for s in spec.inputs]
    logit, used = np.empty(count), np.empty(count, bool)

    def work(rows: slice, batch: Batch) -> None:
        logits, gradients = model.frozen.gradient(batch.tensors)
        logit[rows], used[rows] = logits.numpy(), batch.has_sounding
        for values, gradient in zip(maps, gradients, strict=True):
            values[:, rows] = gradient.numpy().swapaxes(0, 1)

    over_batches(spec, window, work, progress)
    if spec.sounding:
        maps[1][:, ~used] = np.nan
    if of == "probability":
        for values in maps:
            values *= (expit(logit) * expit(-logit)).reshape(-1, *[1] * (values.ndim - 2))

    units = {"units": f"{of} per standard deviation"}
    forecast = {"probability": expit(logit), "sounding_used": used}
    attrs = model.provenance(storms, "saliency") | {"of": of}
    return predictor_maps(spec, window, maps, units, forecast, attrs)
