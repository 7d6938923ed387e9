"""Signed maps of what a forecast owes to each predictor."""

from typing import Any, Literal

import numpy as np
import torch
import xarray as xr

from hookecho.core.explain.maps import predictor_maps
from hookecho.core.explain.method import METHODS, Baseline, Method
from hookecho.core.model.inputs import Batch, model_window, over_batches
from hookecho.core.model.model import Model
from hookecho.core.model.predict import Forecasts
from hookecho.core.model.spec import Spec
from hookecho.core.support.blocks import Progress, silent
from hookecho.core.support.errors import HookechoError, checked


def baselines(spec: Spec, kind: Baseline) -> list[torch.Tensor]:
    """The z-scores of "nothing there". Under a clear sky, the sounding is withheld."""
    scores = [np.zeros(source.shape, np.float32) for source in spec.inputs]
    if kind == "no-echo":
        scores[0] = spec.radar.standardise(scores[0])
    elif kind == "climatology":
        scores = [source.standardise(source.climatology()) for source in spec.inputs]
    return list(map(torch.from_numpy, scores))


def attribute(
    model: Model,
    storms: xr.Dataset,
    method: str | Method = "saliency",
    *,
    progress: Progress = silent,
    **settings: Any,
) -> xr.Dataset:
    """Explain each forecast by one of `METHODS`. `Method` lists the settings.

    The result has the predictors' names and dimensions, on the model's grid, with the forecast as
    the coordinate `probability`. A sounding that the forecast didn't use has NaN.
    """
    explain = (
        method if isinstance(method, Method) else checked(Method, {"name": method, **settings})
    )
    spec, about = model.spec, METHODS[explain.name]
    window = model_window(spec, storms)
    count = window.sizes["storm"]
    precision = np.float64 if explain.name == "dp/dx" else np.float32
    maps = [np.empty((len(s.fields), count, *s.shape[1:]), precision) for s in spec.inputs]
    forecasts = Forecasts(count)
    nothing = baselines(spec, explain.baseline) if about.uses_baseline else []

    def work(rows: slice, batch: Batch) -> None:
        logits, found = explain(model.engine, batch.tensors, nothing)
        forecasts.note(rows, batch, logits.numpy())
        for values, each in zip(maps, found, strict=True):
            values[:, rows] = each.numpy().swapaxes(0, 1)

    over_batches(spec, window, work, progress)
    forecast = forecasts.columns()
    if spec.sounding:
        maps[1][:, ~forecasts.sounding_used] = np.nan
    for values in maps:
        values[:, np.isnan(forecast["probability"])] = np.nan
    attrs = model.provenance(storms, explain.name) | explain.model_dump(exclude={"name"})
    return predictor_maps(spec, window, maps, {"units": about.units}, forecast, attrs)


def saliency(
    model: Model,
    storms: xr.Dataset,
    of: Literal["logit", "probability"] = "logit",
    progress: Progress = silent,
) -> xr.Dataset:
    """How fast the forecast changes with each predictor, per standard deviation.

    `of="probability"` gives the paper's dp/dx: the logit's gradient times p(1 - p), in float64.
    """
    if of not in ("logit", "probability"):
        raise HookechoError(f"saliency is of the 'logit' or the 'probability', not {of!r}")
    return attribute(model, storms, "saliency" if of == "logit" else "dp/dx", progress=progress)
