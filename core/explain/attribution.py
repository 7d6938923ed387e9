"""Signed maps of what a forecast owes to each predictor."""

from typing import Any, Literal

import numpy as np
import xarray as xr

from hookecho.core.explain.layers import chosen_layer
from hookecho.core.explain.maps import predictor_maps
from hookecho.core.explain.method import Method
from hookecho.core.explain.method import baselines as baselines
from hookecho.core.explain.methods import METHODS
from hookecho.core.model.inputs import Batch, model_window
from hookecho.core.model.model import Model
from hookecho.core.model.predict import Forecasts
from hookecho.core.model.region import Place
from hookecho.core.model.withholding import over_judged
from hookecho.core.support.blocks import Progress, silent
from hookecho.core.support.errors import HookechoError


def attribute(
    model: Model,
    storms: xr.Dataset,
    method: str | Method = "saliency",
    *,
    at: Place | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> xr.Dataset:
    """Explain each forecast by one of `METHODS`.

    Parameters
    ----------
    model
        The model whose forecasts are explained.
    storms
        Storms, or one scan, that have the model's fields.
    method
        The method's name, or a `Method`.
    at
        For a network that gives a map, the point or region to explain, as for `Model.at`. The
        default is the whole map. The result records it as the attribute `at`.
    progress
        Called with the storms done and the storms in all. It cancels by raising.
    **settings
        Any of the settings of `Method` that this method takes. They replace those of `method`.

    Returns
    -------
    xarray.Dataset
        A variable for each predictor, on the model's grid and in `METHODS[name].units`. Positive
        values raise the forecast, which is the coordinate `probability`. A storm without a
        forecast has NaN, and so has a sounding that the forecast didn't use. A model that resamples
        gives its maps on the storms' own grid. Grad-CAM's layer is the attribute `layer`.

    Raises
    ------
    HookechoError
        If the method doesn't take a setting or doesn't suit the model, or if the storms don't.

    References
    ----------
    .. [1] Sundararajan et al. (2017), for integrated gradients.
    .. [2] Smilkov et al. (2017), for SmoothGrad.
    .. [3] Bach et al. (2015), for layer-wise relevance propagation.
    .. [4] Selvaraju et al. (2017), for Grad-CAM.
    .. [5] Zeiler and Fergus (2014), for occlusion.

    Examples
    --------
    >>> from hookecho import data
    >>> storm = data.simulate_storms(1, seed=1)
    >>> maps = attribute(data.teaching_model(), storm, "integrated-gradients", samples=5)
    >>> maps["vorticity"].shape, maps["vorticity"].attrs["units"]
    ((1, 12, 32, 32), 'logit')
    """
    explain = Method.of(method, **settings)
    recorded = explain.model_dump(exclude={"name", "layer"})
    if at is not None:
        model = model.at(at)
    if "layer" in METHODS[explain.name].settings:
        recorded["layer"], path = chosen_layer(model, explain.layer)
        explain = explain.model_copy(update={"layer": path})
    window = model_window(model.spec, storms)
    spec = model.spec.on_grid_of(window)
    nothing = explain.baselines_for(spec)
    count = window.sizes["storm"]
    units = METHODS[explain.name].units
    # A confident forecast's probability changes by less than float32 can hold.
    precision = np.float64 if units.startswith("probability") else np.float32
    maps = [np.empty((len(each.fields), count, *each.shape[1:]), precision) for each in spec.inputs]
    forecasts = Forecasts(count)

    def work(rows: slice, batch: Batch) -> None:
        logits, found = explain(model.engine, batch.tensors, nothing)
        forecasts.note(rows, batch, logits.numpy())
        for values, each in zip(maps, found, strict=True):
            values[:, rows] = each.numpy().swapaxes(0, 1)

    over_judged(model, window, work, progress, model.engine.block)
    columns = forecasts.columns()
    if spec.sounding:
        maps[1][:, ~forecasts.sounding_used] = np.nan
    for values in maps:
        values[:, np.isnan(columns["probability"])] = np.nan
    attrs = model.provenance(storms, explain.name, columns) | recorded
    return predictor_maps(spec, window, maps, {"units": units}, columns, attrs)


def saliency(
    model: Model,
    storms: xr.Dataset,
    of: Literal["logit", "probability"] = "logit",
    progress: Progress = silent,
) -> xr.Dataset:
    """Return how fast the forecast changes with each predictor.

    Parameters
    ----------
    model
        The model whose forecasts are explained.
    storms
        Storms, or one scan, that have the model's fields.
    of
        "probability" gives the paper's dp/dx: the logit's gradient times p(1 - p), in float64.
    progress
        Called with the storms done and the storms in all. It cancels by raising.

    Returns
    -------
    xarray.Dataset
        As from `attribute`, in logit or in probability per standard deviation of each field.

    Raises
    ------
    HookechoError
        If `of` is unknown, or the storms don't suit the model.

    References
    ----------
    .. [1] Simonyan et al. (2014), "Deep inside convolutional networks".
    .. [2] McGovern, Lagerquist and Gagne (2020).

    Examples
    --------
    >>> from hookecho import data
    >>> maps = saliency(data.teaching_model(), data.simulate_storms(1, seed=1))
    >>> maps["reflectivity"].attrs["units"]
    'logit per standard deviation'
    """
    if of not in ("logit", "probability"):
        raise HookechoError(f"saliency is of the 'logit' or the 'probability', not {of!r}")
    return attribute(model, storms, "saliency" if of == "logit" else "dp/dx", progress=progress)
