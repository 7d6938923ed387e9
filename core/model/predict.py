"""Forecasts."""

import numpy as np
import xarray as xr
from scipy.special import expit

from hookecho.core.model.inputs import LEAST_OBSERVED, Batch, model_window, over_batches, refusals
from hookecho.core.model.model import Model
from hookecho.core.support.blocks import Progress, silent
from hookecho.core.support.errors import HookechoError


class Forecasts:
    """Gathers each storm's forecast and what it rests on, a batch at a time."""

    def __init__(self, count: int) -> None:
        self.logit = np.empty(count)
        self.observed = np.empty(count)
        self.worst_field = np.empty(count, int)
        self.sounding_used = np.empty(count, bool)

    def note(self, rows: slice, batch: Batch, logit: np.ndarray) -> None:
        """Record the logits of a batch, which holds these rows."""
        if np.isnan(logit).any() and np.isnan(logit[batch.readable]).any():
            raise HookechoError(
                "the network gives NaN for a storm that was observed; check its weights, and the "
                "`mean` and `deviation` of its fields"
            )
        self.logit[rows] = logit
        self.observed[rows] = batch.observed
        self.worst_field[rows] = batch.worst_field
        self.sounding_used[rows] = batch.has_sounding

    def columns(self) -> dict[str, np.ndarray]:
        """Return each storm's `probability`, `sounding_used` and `observed`."""
        return {
            "probability": np.where(self.observed >= LEAST_OBSERVED, expit(self.logit), np.nan),
            "sounding_used": self.sounding_used,
            "observed": self.observed,
        }


def forecast_columns(
    model: Model, window: xr.Dataset, progress: Progress = silent
) -> dict[str, np.ndarray]:
    """Return `Forecasts.columns` and `worst_field` for the storms of a `model_window`."""
    found = Forecasts(window.sizes["storm"])

    def work(rows: slice, batch: Batch) -> None:
        found.note(rows, batch, model.engine.logit(batch.tensors).numpy())

    over_batches(model.spec, window, work, progress, model.engine.block)
    return found.columns() | {"worst_field": found.worst_field}


def as_forecasts(model: Model, storms: xr.Dataset, columns: dict[str, np.ndarray]) -> xr.DataArray:
    """Return the probabilities in `forecast_columns`, with what they rest on as coordinates."""
    coords = {
        "storm": storms["storm"].variable,
        "sounding_used": ("storm", columns["sounding_used"].astype(bool)),
        "observed": ("storm", columns["observed"]),
        "refusal": ("storm", refusals(model.spec, columns["observed"], columns["worst_field"])),
    }
    attrs = model.provenance(storms, "predict", columns)
    return xr.DataArray(columns["probability"], coords, "storm", "probability", attrs)


def predict(model: Model, storms: xr.Dataset, progress: Progress = silent) -> xr.DataArray:
    """Forecast the model's event for each storm.

    Parameters
    ----------
    model : Model
        A model from `load_model`, `wrap` or `train`.
    storms : xarray.Dataset
        Storms, or one scan, that have the model's fields on a grid that covers the model's.
    progress : callable
        Called with the number of storms done and the number in all. It cancels by raising.

    Returns
    -------
    xarray.DataArray
        The calibrated probability over `storm`, from 0 to 1. The coordinate `observed` is the share
        of the worst-observed field that isn't missing. Under a half, the probability is NaN and
        `refusal` says why. `sounding_used` is false where there was no sounding; for a model that
        takes one, the attribute `radar_alone` counts those forecasts and `caveat` mentions them.

    Raises
    ------
    HookechoError
        If a field, its units or the grid isn't the model's, or a scan has an impossible value.

    Examples
    --------
    >>> from hookecho import data
    >>> found = predict(data.teaching_model(), data.simulate_storms(2, seed=1))
    >>> found.sizes["storm"], found.attrs["radar_alone"]
    (2, 0)
    """
    window = model_window(model.spec, storms)
    return as_forecasts(model, window, forecast_columns(model, window, progress))
