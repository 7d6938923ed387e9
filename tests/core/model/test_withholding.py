"""Forecasts that hang on unobserved air. The network reads only 1 km, and gives 50% for 40 dBZ."""

import pickle

import numpy as np
import pytest
import torch
from scipy.special import expit

from hookecho import core, data
from tests.any_fields import image_storms
from tests.gaps import low_model, low_storms

NAN = np.nan


@pytest.fixture(scope="module")
def model():
    return low_model()


@pytest.fixture(scope="module")
def storms():
    """Whole; blind below an echo; blind below clear air; blind where it isn't read; one stray NaN."""
    storms = low_storms([40] * 4, [NAN, NAN, 40, 0], [NAN, 0, 40, 40], [40, 40, 40, NAN], [40] * 4)
    storms["reflectivity"][4, 0, 3, 3] = NAN
    return storms.assign(label=("storm", np.int8([1, 1, 0, 0, 1])))


def test_only_the_forecast_that_hangs_on_its_gaps_is_withheld(model, storms):
    found = core.predict(model, storms)
    np.testing.assert_allclose(found, expit([0, NAN, -4, 0, -4 / 64]), rtol=1e-5)
    assert list(found.refusal.values != "") == [False, True, False, False, False]
    assert "(1-2 km), and this model wasn't trained on gaps" in found.refusal.values[1]
    assert "set `trained_on_gaps`" in found.refusal.values[1]


def test_a_gap_that_could_hide_a_stronger_storm_withholds_a_low_forecast(model):
    # Filling with 30 dBZ moves the forecast by under 0.002, and with 60 dBZ by over 0.05.
    steep = model.revised(output=model.spec.output.model_copy(update={"slope": 3, "intercept": -4}))
    found = core.predict(steep, low_storms([NAN, 30, 0, 0], [NAN, 10, 0, 0]))
    assert list(found.isnull()) == [True, False]


def test_everything_leaves_out_the_same_storm(model, storms):
    withheld = [False, True, False, False, False]
    neuron = pickle.loads(pickle.dumps(model.aimed_at("1", 0, deviation=1e6)))
    optimised = core.optimize(model, storms, target=1.0, steps=2)
    for probability in (
        core.saliency(model, storms)["probability"],
        core.predict(neuron, storms),
        optimised["probability"],
        core.partway(model, storms, optimised, 0.5)["probability"],
        core.what_if(model, storms)["probability"].max(["dial", "notch"]),
        core.activations(model, storms).values[:, 0],
    ):
        assert list(np.isnan(probability)) == withheld
    assert core.composite_set(model, storms)[0].attrs["storms"] == 4
    assert core.deletion_curves(model, storms, ["saliency"]).attrs["storms"] == 4
    with pytest.raises(core.HookechoError, match=r"1-2 km.*set `trained_on_gaps`"):
        core.optimize(model, storms.isel(storm=[1]))


def test_an_optimised_storm_keeps_its_forecast_once_its_gap_has_come_to_matter(model):
    optimised = core.optimize(model, low_storms([NAN, 0, 0, 0]), steps=1)
    optimised["reflectivity"][0, 1] = 40
    assert core.predict(model, optimised).item() == pytest.approx(expit(-4))


def test_a_model_trained_on_gaps_keeps_its_hash_but_not_its_cached_forecasts(
    model, storms, tmp_path
):
    trained = low_model(trained_on_gaps=True)
    assert trained.hash == model.hash
    assert core.predict(trained, storms)[1] == pytest.approx(expit(-4))
    data.save_storms(storms, tmp_path / "storms.nc")
    stored = data.open_storms(tmp_path / "storms.nc")
    for _ in range(2):
        assert "1-2 km" in core.score(model, stored).refusal.values[1]
    assert core.score(model.trusted_on_gaps(), stored).notnull().all()


def test_coverage_is_by_height_and_its_gaps_are_named(model):
    storms = low_storms([NAN, 40, 40, 40])
    storms["reflectivity"][0, 1, :6] = NAN
    storms["reflectivity"][0, 3, :1] = NAN
    shares = core.coverage(model, storms)
    assert shares.sel(height=[1000, 2000, 3000, 4000]).values.tolist() == [[0, 0.25, 1, 0.875]]
    found = core.predict(model, storms)
    assert found["coverage_2km"].item() == 0.25
    assert "(1 km, most of 2 km and part of 4 km)" in found.refusal.item()


def test_without_heights_a_gap_is_filled_from_beside_it():
    storms = image_storms(2)[["u10"]].isel(y=slice(4), x=slice(4))
    storms["u10"][:] = np.float32([8, 0])[:, None, None]
    storms["u10"][:, 0] = NAN
    network = torch.nn.Sequential(torch.nn.AvgPool2d(4), torch.nn.Flatten())
    radar = {"size": 4, "axes": ["field", "y", "x"], "fields": [{"name": "u10", "units": "m/s"}]}
    model = core.wrap(network, radar=radar, output={"kind": "logit"})
    model = model.revised(output=model.spec.output.model_copy(update={"intercept": -7}))
    assert core.coverage(model, storms).values.tolist() == [0.75, 0.75]
    found = core.predict(model, storms)
    assert list(found.isnull()) == [True, False]
    assert "(25% of the grid)" in found.refusal.values[0]
