"""Forecasts."""

import numpy as np
import xarray as xr
from scipy.special import expit

from hookecho.core.blocks import Progress, silent
from hookecho.core.model.inputs import Batch, model_window, over_batches
from hookecho.core.model.model import Model


def predict(model: Model, storms: xr.Dataset, progress: Progress = silent) -> xr.DataArray:
    """The calibrated probability of each storm.

    The coordinate `sounding_used` is false where the forecast is from radar alone.
    """
    window = model_window(model.spec, storms)
    logit = np.empty(window.sizes["storm"])
    used = np.empty(len(logit), bool)

    def work(rows: slice, batch: Batch) -> None:
        logit[rows], used[rows] = model.engine.logit(batch.tensors).numpy(), batch.has_sounding

    over_batches(model.spec, window, work, progress)
    return xr.DataArray(
        expit(logit),
        coords={"storm": window["storm"].variable, "sounding_used": ("storm", used)},
        dims="storm",
        name="probability",
        attrs=model.provenance(storms, "predict"),
    )
