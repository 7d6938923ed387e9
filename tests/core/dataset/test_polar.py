"""What the core does differently on a polar grid."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from hookecho import core
from hookecho.core.dataset.conform import conform
from hookecho.core.training.splits import split

AXES = ("storm", "tilt", "azimuth", "range")


@pytest.fixture(scope="module")
def storms():
    """Small sectors, each with one patch of echo. Every fourth is for testing."""
    count = 48
    rng = np.random.default_rng(0)
    echo = np.full((count, 2, 8, 12), np.nan, np.float32)
    for scan, start in zip(echo, rng.integers(2, 7, count), strict=True):
        scan[:, 2:6, start : start + 4] = rng.uniform(-10, 60, (2, 4, 4))
    variables = {
        "reflectivity": (AXES, echo, {"units": "dBZ", "minimum": -33.0}),
        "differential_reflectivity": (AXES, np.nan_to_num(echo / 20, nan=-8)),
        "range_folded": (AXES, (echo > 55).astype(np.int8)),
        "label": ("storm", np.arange(count) // 4 % 2),
        "split": ("storm", np.where(np.arange(count) % 4, "train", "test")),
        "time": ("storm", pd.date_range("2015-01-01", periods=count, freq="10D")),
        "centre_range": ("storm", np.full(count, 5e4)),
    }
    coords = {"tilt": [0.5, 0.9], "azimuth": np.arange(8) - 3.5, "range": np.arange(12) - 5.5}
    return conform(xr.Dataset(variables, coords))


@pytest.fixture(scope="module")
def model(storms, quick_recipe):
    return core.train(storms, quick_recipe.model_copy(update={"epochs": 1, "epoch_size": 16}))


def test_training_keeps_the_stores_own_test_scans(storms, model):
    splits = split(storms, core.Recipe())
    assert splits.test.tolist() == list(range(0, 48, 4))
    assert set(storms["split"].values[np.r_[splits.training, splits.validation]]) == {"train"}
    assert model.spec.training["scans"]["test"] == 12
    with pytest.raises(core.HookechoError, match="all its labelled scans are in the split 'test'"):
        split(storms.isel(storm=splits.test), core.Recipe())


def test_a_scan_of_no_split_is_not_learned_from_on_a_test_day(storms):
    mixed = storms.copy(deep=True)
    mixed["split"][[1, 2]] = ""
    mixed["time"][1] = mixed["time"].values[0] + np.timedelta64(1, "h")
    training = split(mixed, core.Recipe()).training
    assert 1 not in training
    assert 2 in training


def test_clear_air_counts_as_observed_and_weak_echo_stays_negative(storms, model):
    assert np.isfinite(core.predict(model, storms)).all()
    learned_from = storms["reflectivity"][split(storms, core.Recipe(seed=1)).training]
    assert model.spec.radar.fields[0].mean == pytest.approx(learned_from.fillna(0).mean().item())


def test_a_composite_has_its_members_area_and_peak(storms):
    mean = core.composite(storms)
    echo = mean["reflectivity"].notnull()
    assert echo.sum() == 32
    peaks = storms["reflectivity"].max(AXES[1:])
    assert mean["reflectivity"].max() == pytest.approx(peaks.mean().item())
    assert ((mean["differential_reflectivity"] == -8) == ~echo).all()
    assert mean["differential_reflectivity"].where(echo).min() > -0.5
    one = storms.isel(storm=[3])
    for name in ("reflectivity", "differential_reflectivity", "range_folded"):
        np.testing.assert_allclose(core.composite(one)[name], one[name])


def test_optimisation_moves_only_what_was_measured(storms, model):
    storm = storms.isel(storm=[1])
    result = core.optimize(model, storm, steps=3, rate=0.1, l2=0, roughness=0)
    is_clear = storm["reflectivity"].isnull().values
    assert (result["differential_reflectivity"].values[is_clear] == -8).all()
    assert (result["differential_reflectivity"] != storm["differential_reflectivity"]).any()
    assert (result["range_folded"] == storm["range_folded"]).all()
    assert result["centre_range"] == 5e4


def test_a_sector_that_crosses_north_is_not_torn(storms):
    crossing = conform(storms.assign_coords(azimuth=(np.arange(8) - 4) % 360))
    assert crossing["azimuth"].values.tolist() == list(range(356, 364))
    np.testing.assert_array_equal(crossing["reflectivity"], storms["reflectivity"])
