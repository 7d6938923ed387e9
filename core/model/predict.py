"""Forecasts."""

import numpy as np
import xarray as xr
from scipy.special import expit

from hookecho.core.model.inputs import LEAST_OBSERVED, Batch, model_window, over_batches
from hookecho.core.model.model import Model
from hookecho.core.support.blocks import Progress, silent


class Forecasts:
    """Gathers each storm's forecast and what it rests on, a batch at a time."""

    def __init__(self, count: int) -> None:
        self.logit, self.observed = np.empty((2, count))
        self.sounding_used = np.empty(count, bool)

    def note(self, rows: slice, batch: Batch, logit: np.ndarray) -> None:
        self.logit[rows], self.observed[rows] = logit, batch.observed
        self.sounding_used[rows] = batch.has_sounding

    def columns(self) -> dict[str, np.ndarray]:
        probability = np.where(self.observed >= LEAST_OBSERVED, expit(self.logit), np.nan)
        return {
            "probability": probability,
            "sounding_used": self.sounding_used,
            "observed": self.observed,
        }


def as_forecasts(model: Model, storms: xr.Dataset, columns: dict[str, np.ndarray]) -> xr.DataArray:
    """The probabilities, with the other columns as coordinates."""
    others = {name: ("storm", values) for name, values in columns.items() if name != "probability"}
    coords, attrs = (
        {"storm": storms["storm"].variable, **others},
        model.provenance(storms, "predict"),
    )
    return xr.DataArray(columns["probability"], coords, "storm", "probability", attrs)


def predict(model: Model, storms: xr.Dataset, progress: Progress = silent) -> xr.DataArray:
    """The calibrated probability of each storm.

    The coordinate `sounding_used` is false where the forecast is from radar alone. `observed` is
    the share of the model's window that the radar saw; under a half, the probability is NaN.
    """
    window = model_window(model.spec, storms)
    found = Forecasts(window.sizes["storm"])

    def work(rows: slice, batch: Batch) -> None:
        found.note(rows, batch, model.engine.logit(batch.tensors).numpy())

    over_batches(model.spec, window, work, progress)
    return as_forecasts(model, window, found.columns())
