"""What ships with hookecho: the teaching model, its forecasts, and some finished studies.

`python -m hookecho.data.bundled` rebuilds them.
"""

from functools import cache
from pathlib import Path

import xarray as xr

from hookecho import core
from hookecho.core.model.model import Model
from hookecho.core.model.native import NativeModel, load_folder
from hookecho.core.model.spec import Architecture
from hookecho.core.support.blocks import Progress, silent
from hookecho.core.training.recipe import Recipe
from hookecho.core.variants.run import load_study
from hookecho.data.simulator.archive import simulate_storms
from hookecho.data.simulator.leaks import balanced_storms, leaky_storms

FOLDER = Path(__file__).parent
MODEL_FOLDER = FOLDER / "teaching_model"
SHUFFLED_FOLDER = FOLDER / "shuffled_model"
LEAKY_FOLDER = FOLDER / "leaky_model"
FORECASTS_FILE = FOLDER / "archive_forecasts.nc"

LEAKS = {
    "rain-leak": "A planted leak: rain",
    "river-leak": "A planted leak: a branching river",
    "tornado-leak": "A planted leak: tornadoes",
}
STUDIES = {
    "rain-cnn1": "Rain, CNN1",
    "rain-resnet18": "Rain, ResNet-18",
    "rain-logistic": "Rain, logistic regression",
    "river-linear": "River, linear regression",
    "river-mlp": "River, MLP",
    "tornado": "Tornado, teaching model",
}
TEACHING_RECIPE = Recipe(epochs=8, epoch_size=5120)
LEAKY_RECIPE = Recipe(
    architecture=Architecture(radar_maps=(8, 16, 16), dense=16),
    epochs=6,
    epoch_size=2048,
    batch_size=32,
    learning_rate=0.003,
    observe=False,
    check_size=150,
    calibrate=False,
)


def teaching_storms(margin: int = 0) -> xr.Dataset:
    """Return the teaching model's simulated training store, with `margin` more cells on each side."""
    return simulate_storms(300_000, seed=2020, size=32 + 2 * margin)


def default_archive() -> xr.Dataset:
    """Return the simulated storms that the dashboard opens with.

    Returns
    -------
    xarray.Dataset
        40,000 labelled scans, none of which the teaching model has seen. A scan's fields are
        computed only when it is indexed.

    Examples
    --------
    >>> default_archive().sizes["storm"]
    40000
    """
    return simulate_storms(40_000, seed=1999)


@cache
def teaching_model() -> NativeModel:
    """Return the bundled tornado network. It learned on simulated storms, so it is no forecast.

    Returns
    -------
    Model
        It takes four radar fields on 12 heights of 32 by 32 cells and, if there is one, a sounding.

    References
    ----------
    The architecture is that of McGovern, Lagerquist and Gagne (2020), "Using machine learning and
    model interpretation and visualization techniques to gain physical insights in atmospheric
    science".

    Examples
    --------
    >>> teaching_model().spec.output.event
    'tornado within the hour'
    """
    return load_folder(MODEL_FOLDER)


@cache
def leaky_model() -> NativeModel:
    """Return a small network that learned on simulated storms with a planted mark."""
    return load_folder(LEAKY_FOLDER)


def leaky_training_storms(margin: int = 0) -> xr.Dataset:
    """Return that network's training storms before they were marked, with `margin` more cells."""
    return balanced_storms(25_000, seed=2021, margin=margin)


def leaky_archive() -> xr.Dataset:
    """Return marked storms that the leaky network hasn't seen."""
    return leaky_storms(3000, seed=2022)


def shuffled_twin(model: Model, storms: xr.Dataset, progress: Progress = silent) -> Model:
    """Return a model's network fitted to random labels. That of the teaching model is bundled."""
    if model.hash == teaching_model().hash:
        return load_folder(SHUFFLED_FOLDER)
    return core.fit_shuffled(model, storms, progress=progress)


def archive_forecasts() -> xr.DataArray:
    """Return the teaching model's probability for each scan of the default archive, in order."""
    return xr.load_dataarray(FORECASTS_FILE, engine="netcdf4")


def bundled_study(name: str) -> xr.Dataset:
    """Return the finished result of one of `LEAKS` or `STUDIES`."""
    return load_study(FOLDER / f"{name}.nc")
