"""The observation step, against Py-ART's beam geometry and winds whose derivatives are known."""

import numpy as np
import pytest
import torch
from pyart.core import antenna_to_cartesian

from hookecho import core, data
from hookecho.core.dataset.conform import conform
from hookecho.core.training.describe import describe
from hookecho.core.training.observe import Radar, observed, through_one_radar, unseen
from tests.any_fields import image_storms

NEAR = 1000.0


@pytest.fixture(scope="module")
def source(model):
    return model.spec.radar


def volume(source, **fields):
    """A volume full of echo, with these fields at every height."""
    image = np.zeros(source.shape, np.float32)
    for name, values in ({"reflectivity": 40} | fields).items():
        image[source.names.index(name)] = values
    return torch.from_numpy(image)


@pytest.mark.parametrize("distance", [15e3, 30e3, 90e3, 150e3, 200e3, 228e3])
def test_the_gaps_are_where_pyart_puts_the_edges_of_the_beams(source, distance):
    heights = np.array(source.axes["height"])
    ranges = np.linspace(1, 300, 600)
    edges = []
    for elevation in (0.5 - 0.475, 19.5 + 0.475):
        _, ground, height = antenna_to_cartesian(ranges, 0.0, elevation)
        edges.append(np.interp(distance + source.axes["x"][16], ground, height))
    gaps = unseen(Radar(distance, direction=0.0), source)[:, 16, 16]
    np.testing.assert_array_equal(gaps, (heights < edges[0]) | (heights > edges[1]))


@pytest.mark.parametrize("direction", [0.0, 0.7, 2.0, 4.5])
def test_one_radar_sees_the_derivatives_of_the_wind_along_its_beam(source, direction):
    x, y = np.meshgrid(source.axes["x"], source.axes["y"])
    size = 4000.0
    step = 1.0

    def wind(x, y):
        """A vortex, with a source of outflow beside it."""
        vortex = 5e-3 * np.exp(-(x**2 + y**2) / (2 * size**2))
        outflow = 3e-3 * np.exp(-((x - 3000) ** 2 + y**2) / (2 * size**2))
        return np.array([-y * vortex + (x - 3000) * outflow, x * vortex + y * outflow])

    def derivative(dx, dy):
        return (wind(x + step * dx, y + step * dy) - wind(x, y)) / step

    by_x = derivative(1, 0)
    by_y = derivative(0, 1)
    image = volume(source, vorticity=by_x[1] - by_y[0], divergence=by_x[0] + by_y[1])
    seen = through_one_radar(image, Radar(NEAR, direction), source, np.random.default_rng(0))
    beam = np.array([np.cos(direction), np.sin(direction)])
    shear = np.tensordot(beam, derivative(beam[1], -beam[0]), 1)
    spreading = np.tensordot(beam, derivative(*beam), 1)
    np.testing.assert_allclose(seen[source.names.index("vorticity"), 0], shear, atol=2e-5)
    np.testing.assert_allclose(seen[source.names.index("divergence"), 0], spreading, atol=2e-5)


def test_a_point_spreads_to_the_beams_width_across_it_and_in_height(source):
    point = np.zeros(source.shape[1:])
    point[6, 16, 16] = 60
    image = volume(source, reflectivity=point)
    seen = through_one_radar(image, Radar(150e3, 0.0), source, np.random.default_rng(0))[0].numpy()
    half_power_width = 150e3 * np.radians(0.95)
    for axis, (name, places) in enumerate(source.axes.items()):
        weights = seen.sum(axis=tuple({0, 1, 2} - {axis}))
        offsets = np.array(places) - places[(6, 16, 16)[axis]]
        width = 2.355 * np.sqrt(abs(np.average(offsets**2, weights=weights)))
        assert width == pytest.approx(0 if name == "x" else half_power_width, abs=200), name


def test_real_storms_get_gaps_and_are_otherwise_unchanged(model):
    spec = model.spec.model_copy(update={"simulated": False})
    rng = np.random.default_rng(0)
    image = torch.from_numpy(rng.normal(2, 0.1, spec.radar.shape).astype(np.float32))
    seen = np.stack([observed(image, spec, rng) for _ in range(40)])
    is_gap = np.isclose(seen, spec.radar.standardise(spec.radar.nothing()))
    assert (is_gap | np.isclose(seen, image)).all()
    assert is_gap[:, :, 0].any()
    assert is_gap[:, :, -1].any()
    assert not is_gap[:, :, 3].all()


def test_only_a_model_that_was_shown_gaps_says_so():
    storms = data.simulate_storms(900, seed=3, size=8, heights=[1000, 2000]).load()
    recipe = {"epochs": 1, "epoch_size": 16, "check_size": 8, "architecture": {"radar_maps": [2]}}
    shown, plain = (core.train(storms, core.Recipe(**recipe, observe=on)) for on in (True, False))
    flat = core.train(storms.isel(height=0, drop=True), core.Recipe(**recipe))
    assert [each.spec.trained_on_gaps for each in (shown, plain, flat)] == [True, None, None]
    assert (
        core.predict(shown, storms.head(storm=5)) != core.predict(plain, storms.head(storm=5))
    ).all()


@pytest.mark.parametrize(
    ("missing", "expected"),
    [
        pytest.param(np.s_[:, :3], True, id="a land mask"),
        pytest.param(np.s_[::3, :3], True, id="a third of the scans"),
        pytest.param(np.s_[::10, :3], None, id="a tenth of the scans"),
        pytest.param(np.s_[:, 0, 0], None, id="a stray cell"),
        pytest.param(np.s_[::3, :9], None, id="scans that are left out of training"),
    ],
)
def test_a_store_whose_own_gaps_are_common_trains_a_model_on_gaps(missing, expected):
    storms = image_storms(60)
    storms["u10"].values[missing] = np.nan
    spec = describe(conform(storms), np.arange(60), np.zeros(60, bool), core.Recipe(), "")
    assert spec.trained_on_gaps is expected
