"""Forecasts."""

import numpy as np
import xarray as xr
from scipy.special import expit

from hookecho.core.model.heights import coverage_names
from hookecho.core.model.inputs import Batch, level_count, model_window
from hookecho.core.model.model import Model
from hookecho.core.model.withholding import over_judged, refusal
from hookecho.core.support.blocks import Progress, silent
from hookecho.core.support.errors import HookechoError


class Forecasts:
    """Gathers each storm's forecast and what it rests on, a batch at a time."""

    def __init__(self, count: int) -> None:
        self.logit = np.empty(count)
        self.observed = np.empty(count)
        self.sounding_used = np.empty(count, bool)

    def note(self, rows: slice, batch: Batch, logit: np.ndarray) -> None:
        """Record the logits of a batch, which holds these rows."""
        if np.isnan(logit).any() and np.isnan(logit[batch.readable]).any():
            raise HookechoError(
                "the network gives NaN for a storm that was observed; check its weights, and the "
                "`mean` and `deviation` of its fields"
            )
        self.logit[rows] = np.where(batch.readable, logit, np.nan)
        self.observed[rows] = batch.observed
        self.sounding_used[rows] = batch.has_sounding

    def columns(self) -> dict[str, np.ndarray]:
        """Return each storm's `probability`, `sounding_used` and `observed`."""
        return {
            "probability": expit(self.logit),
            "sounding_used": self.sounding_used,
            "observed": self.observed,
        }


def forecast_columns(
    model: Model, window: xr.Dataset, progress: Progress = silent
) -> dict[str, np.ndarray]:
    """Return `Forecasts.columns`, `worst_field` and each height's coverage, for a `model_window`."""
    count = window.sizes["storm"]
    found = Forecasts(count)
    worst_field = np.empty(count, int)
    coverage = np.empty((level_count(model.spec.radar), count))

    def work(rows: slice, batch: Batch) -> None:
        found.note(rows, batch, model.engine.logit(batch.tensors).numpy())
        worst_field[rows] = batch.worst_field
        coverage[:, rows] = batch.coverage.T

    over_judged(model, window, work, progress, model.engine.block)
    by_height = dict(zip(coverage_names(model.spec.radar), coverage, strict=True))
    return found.columns() | {"worst_field": worst_field} | by_height


def _refusals(model: Model, columns: dict[str, np.ndarray]) -> np.ndarray:
    """Return why each storm has no forecast, or "" if it has one or is still to be scored."""
    observed = columns["observed"]
    by_height = [columns[name] for name in coverage_names(model.spec.radar)]
    reasons = np.full(len(observed), "", object)
    for row in np.flatnonzero(np.isnan(columns["probability"]) & np.isfinite(observed)):
        coverage = np.array([shares[row] for shares in by_height])
        reasons[row] = refusal(
            model.spec, observed[row], int(columns["worst_field"][row]), coverage
        )
    return reasons


def as_forecasts(model: Model, storms: xr.Dataset, columns: dict[str, np.ndarray]) -> xr.DataArray:
    """Return the probabilities in `forecast_columns`, with what they rest on as coordinates."""
    coords = {
        "storm": storms["storm"].variable,
        "sounding_used": ("storm", columns["sounding_used"].astype(bool)),
        "observed": ("storm", columns["observed"]),
        "refusal": ("storm", _refusals(model, columns)),
    }
    coords |= {name: ("storm", columns[name]) for name in coverage_names(model.spec.radar)}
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
        `refusal` says why. So it is if the forecast hangs on gaps, and the model wasn't trained on
        any. `coverage_1km` and so on have each height's `coverage`. `sounding_used` is false where
        there was no sounding; for a model that takes one, the attribute `radar_alone` counts those
        forecasts and `caveat` mentions them.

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
