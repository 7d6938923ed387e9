"""The map of a network that gives a probability for each pixel."""

import numpy as np
import torch
import xarray as xr
from scipy.special import expit

from hookecho.core.model.inputs import Batch, model_window
from hookecho.core.model.model import Model
from hookecho.core.model.predict import Forecasts
from hookecho.core.model.resample import in_window
from hookecho.core.model.withholding import over_judged
from hookecho.core.support.blocks import Progress, silent


def predict_map(model: Model, storms: xr.Dataset, progress: Progress = silent) -> xr.DataArray:
    """Return the probability of the event at each cell, for a network that gives a map.

    Parameters
    ----------
    model : Model
        A wrapped network for which `model.spec.gives_map` is true.
    storms : xarray.Dataset
        Storms, or one scan, that have the model's fields.
    progress : callable
        Called with the number of storms done and the number in all. It cancels by raising.

    Returns
    -------
    xarray.DataArray
        `probability_map` over `storm` and the two horizontal axes, on the grid of the model's
        attributions. Each cell has the value of the network's nearest pixel. It is NaN for a storm
        without a forecast, and outside the window of a network that resamples.

    Raises
    ------
    HookechoError
        If the network gives no map, or the storms don't suit it.

    Examples
    --------
    >>> from hookecho import core, data
    >>> radar = {"axes": ["height", "y", "x"], "fields": [{"name": "vorticity", "units": "1/s"}]}
    >>> output = {"kind": "logit", "reduce": "max"}
    >>> model = core.wrap(torch.nn.Conv2d(12, 1, 1), radar=radar, output=output)
    >>> predict_map(model, data.simulate_storms(2, seed=1)).shape
    (2, 32, 32)
    """
    model.require_map()
    spec = model.spec
    window = model_window(spec, storms)
    axes = list(spec.radar.axes)[-2:]
    size = tuple(window.sizes[axis] for axis in axes)
    values = np.empty((window.sizes["storm"], *size))
    forecasts = Forecasts(len(values))

    def work(rows: slice, batch: Batch) -> None:
        logits = model.logit_map(batch.tensors)
        forecasts.note(rows, batch, logits.amax(dim=(1, 2)).numpy())
        if spec.resampling:
            placement = batch.tensors[-2 if spec.at else -1]
            logits = torch.where(in_window(placement, size), logits, torch.nan)
        values[rows] = expit(logits.double().numpy())

    over_judged(model, window, work, progress)
    columns = forecasts.columns()
    values[np.isnan(columns["probability"])] = np.nan
    dims = ("storm", *axes)
    attrs = model.provenance(window, "predict_map", columns) | {"units": "1"}
    coords = {dim: window[dim].variable for dim in dims}
    return xr.DataArray(values, coords, dims, "probability_map", attrs)
