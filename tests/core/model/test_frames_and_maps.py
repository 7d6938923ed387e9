"""Networks on another grid than the store's, and networks that give a map."""

import numpy as np
import pytest
import torch
import xarray as xr
from scipy.special import expit, logit
from torch import nn

from hookecho import core

AXIS = (np.arange(16) - 7.5) * 1500
FIELD = [{"name": "reflectivity", "units": "dBZ", "deviation": 10}]
MAP = {"kind": "logit", "reduce": "max"}


def storms_of(values, **details):
    variables = {name: ("storm", each) for name, each in details.items()}
    field = (("storm", "y", "x"), np.float32(values), {"units": "dBZ"})
    return xr.Dataset({"reflectivity": field, **variables}, {"y": AXIS, "x": AXIS})


class Pixel(nn.Module):
    def forward(self, x):
        return x[:, 5, 2]


def test_a_north_up_network_reads_the_right_place_at_its_own_spacing():
    """Its pixel is 3 km west and 3 km north. The field rises by 1 dBZ/km along x and 2 along y."""
    ramp = 40 + (AXIS + 2 * AXIS[:, None]) / 1000
    storms = storms_of(
        [ramp] * 4, motion_u=[9, 0, 0, np.nan], motion_v=[0, 9, 9, np.nan], mirrored=[0, 0, 1, 0]
    )
    radar = {"size": 8, "spacing": 2000, "frame": "north-up", "axes": ["y", "x"], "fields": FIELD}
    model = core.wrap(Pixel(), radar=radar, output={"kind": "logit"})
    places = np.array([(-3, 3), (3, 3), (-3, -3), (-3, 3)])
    for store in (storms, storms.isel(y=slice(None, None, -1))):
        found = core.saliency(model, store)
        np.testing.assert_allclose(10 * logit(found.probability), 40 + places @ [1, 2], rtol=1e-4)
        np.testing.assert_array_equal(found.y, AXIS)
        for k, axis in enumerate("xy"):
            centre = (found.reflectivity * found[axis]).sum(["y", "x"])
            np.testing.assert_allclose(centre, 1000 * places[:, k], rtol=1e-4)
    assert "motion is unknown" in found.caveat
    north_up = core.predict(model, storms.assign_attrs(frame="north-up"))
    np.testing.assert_allclose(10 * logit(north_up), 43, rtol=1e-4)
    with pytest.raises(core.HookechoError, match="cover 38% of the network's window"):
        core.predict(model, storms.isel(x=slice(6, 10)))


def test_a_coarse_cell_is_the_mean_of_those_that_it_covers():
    values = np.random.default_rng(0).uniform(0, 20, (1, 16, 16))
    radar = {"size": 4, "spacing": 6000, "axes": ["y", "x"], "fields": FIELD}
    model = core.wrap(nn.Identity(), radar=radar, output=MAP)
    means = values.reshape(4, 4, 4, 4).mean(axis=(1, 3))
    found = core.predict_map(model, storms_of(values))[0]
    np.testing.assert_allclose(10 * logit(found), np.kron(means, np.ones((4, 4))), rtol=1e-4)


@pytest.mark.parametrize(
    "layout",
    [
        {"axes": ["field", "y", "x"]},
        {"axes": ["field", "x", "y"], "descending": ["y"]},
        {"axes": ["field", "y", "x"], "frame": "north-up"},
    ],
)
@pytest.mark.parametrize("network", [nn.Identity(), nn.AvgPool2d(3, 1)])
def test_a_map_and_its_explanations_lie_where_the_echo_is(layout, network):
    values = np.zeros((1, 16, 16))
    values[0, 2:5, 10:13] = 30
    storms = storms_of(values, motion_u=[0], motion_v=[9])
    model = core.wrap(network, radar={"size": 16, "fields": FIELD} | layout, output=MAP)
    found = core.predict_map(model, storms)[0]
    assert found[3, 11] == pytest.approx(expit(3)) == core.predict(model, storms).item()
    assert found[11, 3] == pytest.approx(0.5)

    point = core.attribute(model, storms, at={"x": AXIS[4] + 600, "y": AXIS[9]})
    assert point.attrs["at"] == "x=-4650,y=2250"
    assert "for x=-4650,y=2250 of the map" in point.caveat
    assert point.attrs["model_hash"] == model.hash
    assert point.probability == pytest.approx(0.5)
    assert point.reflectivity[0, 8:11, 3:6].sum() == pytest.approx(1, abs=1e-4)
    region = core.attribute(model, storms, "occlusion-patch", patch=8, at="x=0:9000,y=-9000:0")
    assert region.probability == pytest.approx(expit(3))
    assert region.reflectivity[0, 3, 11] == pytest.approx(3, abs=1e-4)


def test_everything_works_on_a_resampled_map_aimed_at_a_region():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.ReLU(), nn.Conv2d(4, 1, 1))
    radar = {"size": 8, "spacing": 2000, "frame": "north-up", "axes": ["field", "y", "x"]}
    whole = core.wrap(network, radar=radar | {"fields": FIELD}, output=MAP | {"reduce": "mean"})
    values = np.random.default_rng(0).uniform(0, 50, (3, 16, 16))
    storms = storms_of(values, motion_u=[5, 0, -3], motion_v=[5, 9, 1])
    model = whole.at({"x": (0, 3000), "y": (-3000, 3000)})
    expected = core.predict_map(whole, storms).sel(x=slice(0, 3000), y=slice(-3000, 3000))
    np.testing.assert_allclose(core.predict(model, storms), expected.mean(["y", "x"]), rtol=1e-5)
    for method in core.METHODS.keys() - {"occlusion-height"}:
        found = core.attribute(model, storms.isel(storm=[0]), method).reflectivity
        assert found.shape == (1, 16, 16)
        assert np.abs(found).max() > 0
    changed = core.optimize(model, storms, steps=4)
    assert changed.attrs["at"] == "x=0:3000,y=-3000:3000"
    assert (changed.probability < changed.probability_history[:, 0]).all()
    np.testing.assert_allclose(core.predict(model, changed), changed.probability, rtol=1e-4)
    assert np.isfinite(core.deletion_curves(model, storms, ["saliency"]).area).all()
    assert core.composite_set(model, storms)[1].reflectivity.shape[-2:] == (16, 16)
    assert core.sanity_check(model, storms, "parameters", iterations=5).actual.shape[-1] == 16
    for at, message in [
        ("x=0", "no point or region"),
        ("x=a,y=0", "no point or region"),
        ("x=50000,y=0", "map runs from x=-11250 to 11250"),
        ("x=11000,y=11000", "doesn't see"),
    ]:
        with pytest.raises(core.HookechoError, match=message):
            core.attribute(whole, storms, at=at)


def test_a_network_without_a_map_says_so(model, hits):
    with pytest.raises(core.HookechoError, match="no map"):
        core.predict_map(model, hits)
    with pytest.raises(core.HookechoError, match="no map"):
        core.attribute(model, hits, at="x=0,y=0")
