import pickle

import metpy.calc as mpcalc
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from metpy.units import units

from benchmarks import evidence
from hookecho import core, data
from hookecho.core.dataset.fields import RADAR_FIELDS
from hookecho.data import bundled
from hookecho.data.simulator import environment


def of_mode(archive, mode, count):
    return archive.isel(storm=np.flatnonzero((archive["mode"] == mode).values)[::7][:count])


def test_a_scan_depends_only_on_its_seed_and_position():
    short, long = data.simulate_storms(12, seed=4), data.simulate_storms(500, seed=4, size=(36, 40))
    same = long.isel(storm=slice(12), y=slice(2, -2), x=slice(4, -4))
    xr.testing.assert_allclose(pickle.loads(pickle.dumps(short)), same, atol=1e-5)
    xr.testing.assert_equal(short.isel(storm=[7, 2]).vorticity, short.load().vorticity[[7, 2]])
    assert not np.allclose(short.reflectivity, data.simulate_storms(12, seed=5).reflectivity)


def test_labels_follow_the_documented_function(archive):
    z = (
        -5.25
        + (archive.low_level_rotation * 1000 - 3)
        + 0.3 * (archive.echo_top / 1000 - 12)
        + 1.5 * (archive.discreteness - 0.5)
        + 1.4 * archive.environment
    )
    np.testing.assert_allclose(archive.true_probability, 1 / (1 + np.exp(-z)), rtol=1e-6)
    assert archive.label.mean() == pytest.approx(0.03, abs=0.005)
    likely = (archive.true_probability > 0.3).values
    assert archive.label[likely].mean() == pytest.approx(
        archive.true_probability[likely].mean().item(), abs=0.06
    )
    assert archive.latitude.isnull().all()


def test_supercells_have_their_anatomy(archive):
    storms = of_mode(archive, "supercell", 40).load()
    low = storms.vorticity.sel(height=[1000, 2000]).mean("height").rolling(x=2, y=2).mean()
    spin = low.sel(x=slice(-14000, 2000), y=slice(-9000, 9000)).argmax(["x", "y"])
    x, y = (
        storms.x.sel(x=slice(-14000, 2000))[spin["x"]],
        storms.y.sel(y=slice(-9000, 9000))[spin["y"]],
    )
    x, y = x.drop_vars("x"), y.drop_vars("y")
    core_weight = (storms.reflectivity.sel(height=1000) - 50).clip(0)
    assert (
        storms.x.weighted(core_weight).mean(["x", "y"]) > x
    ).mean() > 0.85  # rotation at the rear
    assert (storms.y.weighted(core_weight).mean(["x", "y"]) > y).mean() > 0.75  # and on the right
    inflow = storms.reflectivity.sel(x=x + 1500, y=y - 1500, method="nearest")
    assert (inflow.sel(height=7000) - inflow.sel(height=1000)).median() > 8  # weak-echo region
    area = (storms.reflectivity > 10).sum(["x", "y"]).mean("storm")
    assert area.sel(height=8000) > area.sel(height=1000)  # anvil


def test_supercells_have_the_real_storms_statistics(archive, real):
    observed = data.open_storms(real("storms/lagerquist_storm_example.nc"))
    simulated = of_mode(archive, "supercell", 30).load()
    for name in RADAR_FIELDS:
        for measure in (lambda f: f.std(), lambda f: f.diff("x").std()):
            assert 0.6 < measure(simulated[name]) / measure(observed[name]) < 1.6, name


def test_soundings_are_hydrostatic_consistent_and_like_sars(archive):
    storms = of_mode(archive.drop_vars(list(RADAR_FIELDS)), "supercell", 80).load()
    profiles = [core.storm_profile(storms.isel(storm=row)) for row in range(80)]
    for row, profile in enumerate(profiles[:10]):
        p, t = profile.pressure.values * units.Pa, profile.temperature.values * units.K
        q = storms.specific_humidity.values[row] * units("kg/kg")
        depth = mpcalc.thickness_hydrostatic(p, t, mpcalc.mixing_ratio_from_specific_humidity(q))
        assert depth.m_as("m") == pytest.approx(12000, abs=5)
        relative = mpcalc.relative_humidity_from_specific_humidity(p, t, q)
        np.testing.assert_allclose(relative.m, storms.relative_humidity[row], atol=1e-3)
    indices = pd.DataFrame(
        core.sounding_indices(p).drop_dims("level").to_pandas() for p in profiles
    )
    names = {"cape": "cape", "lcl": "lcl_height", "helicity": "helicity_1km", "shear": "shear_6km"}
    for key, name in names.items():
        low, median, high = environment.PERCENTILES[key][0]
        assert indices[name].median() == pytest.approx(median, abs=0.2 * (high - low)), name


def test_the_teaching_model_is_skilful_on_an_unseen_seed_even_without_the_lowest_2_km(model):
    storms = evidence.class_weighted(data.simulate_storms(12_000, seed=31), 24)
    whole = evidence.skill(model, storms)
    blanked = evidence.skill(model, evidence.blanked(storms, storms.height <= 2000))
    assert whole["auc"] >= 0.96
    assert blanked["auc"] >= 0.95
    assert blanked["mean"] == pytest.approx(whole["mean"], rel=0.2)


def test_the_bundled_files_come_from_the_live_code(model, archive):
    assert core.Recipe(**model.spec.training["recipe"]) == bundled.TEACHING_RECIPE
    forecasts, rows = bundled.archive_forecasts(), np.arange(0, 40_000, 401)
    assert (forecasts.model_hash, forecasts.size) == (model.hash, archive.sizes["storm"])
    np.testing.assert_allclose(
        forecasts[rows], core.predict(model, archive.isel(storm=rows)), rtol=1e-2
    )


def test_the_teaching_model_was_trained_on_todays_simulator(model):
    from hookecho.core.training.describe import describe
    from hookecho.core.training.splits import split

    storms, recipe = bundled.teaching_storms(), bundled.TEACHING_RECIPE
    spec = describe(
        storms, split(storms, recipe).training, np.ones(storms.sizes["storm"], bool), recipe, ""
    )
    for live, stored in zip(spec.inputs, model.spec.inputs, strict=True):
        np.testing.assert_allclose(live.column("deviation"), stored.column("deviation"), rtol=1e-5)
