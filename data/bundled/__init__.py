"""What ships with hookecho: the teaching model, and its forecasts for the default archive.

`python -m hookecho.data.bundled` rebuilds both.
"""

from functools import cache
from pathlib import Path

import xarray as xr

from hookecho.core.model.model import Model, load_model
from hookecho.core.training.recipe import Recipe
from hookecho.data.simulator.archive import simulate_storms

FOLDER = Path(__file__).parent
MODEL_FOLDER = FOLDER / "teaching_model"
FORECASTS_FILE = FOLDER / "archive_forecasts.nc"

TEACHING_RECIPE = Recipe(epochs=8, epoch_size=5120)


def teaching_storms() -> xr.Dataset:
    """The simulated scans that the teaching model learned from."""
    return simulate_storms(300_000, seed=2020)


def default_archive() -> xr.Dataset:
    """The simulated scans that the dashboard opens with. The teaching model has seen none."""
    return simulate_storms(40_000, seed=1999)


@cache
def teaching_model() -> Model:
    """The paper's network, trained on simulated storms. Its output is not a forecast."""
    return load_model(MODEL_FOLDER)


def archive_forecasts() -> xr.DataArray:
    """The teaching model's probability for each scan of the default archive, in order."""
    return xr.load_dataarray(FORECASTS_FILE)
