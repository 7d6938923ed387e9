import metpy.calc as mpcalc
import numpy as np
import pytest
import xarray as xr
from metpy.units import units

from hookecho import core, data
from hookecho.core.dataset.schema import HEIGHTS, centred_axis
from hookecho.core.weather.profile import without_sounding
from tests import any_fields


@pytest.fixture(scope="module")
def hit(hits):
    return hits.isel(storm=[1])


@pytest.fixture(scope="module")
def cone():
    """Reflectivity that falls by 6 dBZ a km, to 18 dBZ at 7 km, and one vortex of 0.005/s."""
    axis = centred_axis(32)
    z, y, x = np.meshgrid(HEIGHTS, axis, axis, indexing="ij")
    vorticity = 0.005 * np.exp(-((x - axis[12]) ** 2 + (y - axis[17]) ** 2) / 3000**2)
    vorticity[:, 0, 0] = 0.02  # A neighbour's, at the corner.
    fields = {"reflectivity": (60 - 0.006 * z).clip(0), "vorticity": vorticity}
    dims = ("storm", "height", "y", "x")
    variables = {name: (dims, values[None]) for name, values in fields.items()}
    return xr.Dataset(variables, {"height": HEIGHTS, "y": axis, "x": axis})


def test_the_summary_and_the_radar_dials_give_the_analytic_values(cone):
    def terms(**settings):
        return core.storm_summary(core.turn_dials(cone, **settings)).to_array().values.ravel()

    np.testing.assert_allclose(terms(), [0.005, 7000, 2500], rtol=1e-5)
    np.testing.assert_allclose(terms(rotation=0.4), [0.002, 7000, 2500], rtol=1e-5)
    np.testing.assert_allclose(terms(depth=1.4), [0.005, 9000, 2700], rtol=1e-5)
    np.testing.assert_allclose(terms(depth=0.6), [0.005, 5000, 2300], rtol=1e-5)
    turned = core.turn_dials(cone.transpose("x", "height", "storm", "y"), rotation=2)
    assert turned.vorticity[0, 0, 0, 0] == pytest.approx(0.02)
    np.testing.assert_allclose(turned.vorticity[0, 4:], cone.vorticity[0, 4:], atol=1e-9)


@pytest.mark.parametrize("grams", [-4, 4])
def test_moisture_leaves_a_sounding_that_could_exist(hit, grams):
    turned = core.turn_dials(hit, moisture=grams)
    profile = core.storm_profile(turned)
    implied = mpcalc.relative_humidity_from_dewpoint(
        profile.temperature.values * units.K, profile.dewpoint.values * units.K
    )
    np.testing.assert_allclose(implied.m, turned.relative_humidity[0], atol=1e-3)
    assert turned.relative_humidity.max() <= 1
    before, after = map(core.storm_summary, (hit, turned))
    assert np.sign(after.cape - before.cape) == np.sign(grams)
    assert np.sign(after.lcl_height - before.lcl_height) == -np.sign(grams)


def test_shear_scales_the_lowest_kilometre_and_keeps_the_deep_layer(hit):
    before, after = map(core.storm_summary, (hit, core.turn_dials(hit, shear=1.5)))
    assert after.shear_1km.item() == pytest.approx(1.5 * before.shear_1km.item(), 1e-3)
    assert after.shear_6km.item() == pytest.approx(before.shear_6km.item(), 1e-3)
    assert after.helicity_1km > before.helicity_1km


def test_a_turned_storm_keeps_no_truth_and_no_gap_is_filled(hit):
    storm = hit.assign(vorticity=hit.vorticity.where(hit.x < 15000))
    turned = core.turn_dials(storm, rotation=2, depth=1.3)
    assert (turned.label.item(), turned.what_if_depth) == (-1, 1.3)
    assert "true_probability" not in turned
    assert (turned.vorticity.isnull() == storm.vorticity.isnull()).all()
    assert (turned.spectrum_width[0, 0] >= hit.spectrum_width[0, 0] - 1e-6).all()


def test_a_curve_is_the_forecast_of_the_turned_storm(model, hit):
    curves = core.what_if(model, hit)
    np.testing.assert_allclose(curves.probability[0, :, 4], core.predict(model, hit).item(), 1e-5)
    for dial in curves.dial.values:
        point = curves.sel(dial=dial).isel(notch=1)
        turned = core.turn_dials(hit, **{dial: point.setting.item()})
        assert point.probability.item() == pytest.approx(core.predict(model, turned).item(), 1e-4)
    assert (curves.probability.sel(dial="rotation").diff("notch") > 0).all()


def test_dials_that_dont_apply_say_why(model, hit):
    curves = core.what_if(model, without_sounding(hit))
    assert curves.dial.values.tolist() == ["rotation", "depth"]
    assert "No shear dial: the storms have no u_wind." in curves.left_out
    with pytest.raises(core.HookechoError, match="No rotation dial: the storms have no vort"):
        core.what_if(any_fields.image_model(), any_fields.image_storms(4))
    high = data.simulate_storms(1, heights=[3000, 6000])
    for bad, message in [
        ({"rotation": 2}, "no height up to 2 km"),
        ({"spin": 1}, "no dial 'spin'"),
    ]:
        with pytest.raises(core.HookechoError, match=message):
            core.turn_dials(high, **bad)
    with pytest.raises(core.HookechoError, match=r"depth must be from 0.6 to 1.4, not nan"):
        core.turn_dials(hit, depth=np.nan)


def test_a_fifth_field_is_stretched_with_the_rest():
    turned = core.turn_dials(any_fields.five_field_storms(3), depth=1.4)
    np.testing.assert_allclose(turned.zdr, turned.reflectivity / 20, atol=1e-5)
