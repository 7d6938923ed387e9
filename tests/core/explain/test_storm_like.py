import numpy as np
import pytest
import xarray as xr
from scipy import ndimage
from torch import nn

from hookecho import core, data
from hookecho.core.dataset.cases import sample_rows
from hookecho.core.weather.profile import without_sounding
from tests import any_fields
from tests.core.explain.test_optimize import assert_in_bounds, assert_physical


@pytest.fixture(scope="module")
def like(model, archive):
    return core.SimilarStorms(model, archive.isel(storm=sample_rows(archive, 200)), "the archive")


@pytest.fixture(scope="module")
def hit(hits):
    return hits.isel(storm=[1])


@pytest.fixture(scope="module")
def weakened(model, hit, like):
    return core.optimize(model, hit, like=like)


def test_a_hit_falls_as_a_forecaster_would_expect(model, hit, weakened, archive):
    assert weakened.probability.item() <= 0.069
    assert core.predict(model, weakened).item() == pytest.approx(weakened.probability.item(), 1e-3)
    assert_in_bounds(weakened)
    assert_physical(hit, weakened)
    before, after = map(core.storm_summary, (hit, weakened))
    assert after.low_level_rotation.item() < 0.85 * before.low_level_rotation.item()
    assert after.helicity_1km.item() < before.helicity_1km.item()
    assert archive.track.sel(storm=weakened.nearest_storm.item()) != hit.track.item()


def test_a_null_rises_without_any_echo_far_from_it(model, cases, like):
    null = cases("best-nulls", [0])
    raised = core.optimize(model, null, 1.0, like=like)
    assert raised.probability.item() > 0.85  # A sample of 200 has few strong storms to draw on.
    assert_physical(null, raised)
    is_far = ndimage.distance_transform_edt(null.reflectivity.values[0] < 5) >= 6
    assert is_far.sum() > 1000
    for name in model.spec.radar.names:
        np.testing.assert_array_equal(raised[name].values[0, is_far], null[name].values[0, is_far])


def test_a_saved_result_says_how_it_was_made(model, weakened, tmp_path):
    core.save_result(weakened, tmp_path / "run.nc")
    again = data.open_storms(tmp_path / "run.nc")
    assert (again.optimised, again.like, again.steps) == (1, "the archive", 30)
    assert "Optimised, not observed" in again.caveat
    assert "“the archive”, which are simulated" in again.caveat
    assert "like" not in core.optimize(model, again, steps=1).attrs


@pytest.mark.parametrize("is_storm_like", [False, True])
def test_what_is_held_stays_exactly(model, hit, like, is_storm_like):
    hold = {"hold": ["vorticity", "specific_humidity"], "hold_heights": 1000, "steps": 4}
    result = core.optimize(model, hit, like=like if is_storm_like else None, **hold)
    for name in ("vorticity", "specific_humidity", "relative_humidity"):
        np.testing.assert_array_equal(result[name], hit[name])
    moved = (result.reflectivity != hit.reflectivity).any(["storm", "y", "x"])
    assert moved.values.tolist() == [False] + [True] * 11
    assert (result.u_wind != hit.u_wind).any()
    assert core.predict(model, result).item() == pytest.approx(result.probability.item(), 1e-3)
    assert (result.hold, result.hold_heights) == ("vorticity, specific_humidity", "1000")


def test_gaps_stay_and_a_storm_needs_no_sounding(model, hit, like):
    storm = without_sounding(hit)
    storm["vorticity"] = storm.vorticity.where(storm.height > 1000)
    result = core.optimize(model, storm, like=like, steps=4)
    assert (result.vorticity.isnull() == storm.vorticity.isnull()).all()
    assert result.probability < result.probability_history[0, 0]


def test_partway_runs_from_the_original_to_the_result(model, hit, weakened):
    start, middle, end = (core.partway(model, hit, weakened, share) for share in (0, 0.5, 1))
    assert start.probability.item() == pytest.approx(core.predict(model, hit).item(), 1e-4)
    assert end.probability.item() == pytest.approx(weakened.probability.item(), 1e-3)
    np.testing.assert_allclose(middle.u_wind, (hit.u_wind + weakened.u_wind) / 2, atol=1e-5)


class FirstField(nn.Module):
    def forward(self, x):
        return x[:, 0].mean(dim=(1, 2))


def test_a_field_that_the_network_ignores_follows_by_regression():
    """The network reads `a` alone. In the store `b` is -2a, and `c` has nothing to do with it."""
    a, c = np.random.default_rng(0).normal(size=(2, 200, 1, 1)) * np.ones((4, 4))
    fields = {"a": a, "b": -2 * a, "c": c}
    store = xr.Dataset({k: (("storm", "y", "x"), v, {"units": "1"}) for k, v in fields.items()})
    entries = [{"name": name, "units": "1", "mean": 0, "deviation": 1} for name in fields]
    radar = {"size": 4, "axes": ["field", "y", "x"], "fields": entries}
    model = core.wrap(FirstField(), name="first field", radar=radar, output={"kind": "logit"})
    storm = store.isel(storm=[np.abs(a[:, 0, 0]).argmin()])
    result = core.optimize(model, storm, 0.6, like=store)
    change = {name: (result[name].values - storm[name].values).mean() for name in fields}
    assert change["a"] + storm.a.values.mean() == pytest.approx(np.log(0.6 / 0.4), 0.02)
    assert change["b"] == pytest.approx(-2 * change["a"], 0.02)
    assert abs(change["c"]) < 0.2 * change["a"]
    assert result.change_size.item() == pytest.approx(change["a"] / a.std(), 0.05)
    plain = core.optimize(model, storm, 0.6, steps=5)
    np.testing.assert_allclose(plain.b, storm.b, atol=1e-6)


def test_images_work_too():
    storms = any_fields.image_storms()
    result = core.optimize(any_fields.image_model(), storms.isel(storm=[0, 1]), 1.0, like=storms)
    assert (result.probability > result.probability_history[:, 0]).all()
    assert result.vil.min() >= 0
    assert list(core.storm_summary(result)) == ["greatest_vil", "greatest_u10"]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"roughness": 3}, "roughness has no part"),
        ({"seed": "noise"}, "seed has no part"),
        ({"hold": "zdr"}, "no 'zdr' to hold"),
        ({"hold_heights": [2]}, "no height of 2 to hold"),
        ({"hold": "sounding", "hold_heights": range(1000, 13000, 1000)}, "everything is held"),
        ({"like": "storms.zarr"}, "must be a store"),
    ],
)
def test_what_cant_be_done_is_refused(model, hit, like, bad, message):
    with pytest.raises(core.HookechoError, match=message):
        core.optimize(model, hit, **{"like": like} | bad)


def test_a_store_must_have_enough_actual_storms(model, hit, hits, weakened):
    with pytest.raises(core.HookechoError, match=r"need 20 .* has 5"):
        core.optimize(model, hit, like=hits)
    with pytest.raises(core.HookechoError, match="themselves optimised"):
        core.optimize(model, hit, like=weakened)


def test_a_sample_takes_each_track_once_before_any_twice(archive):
    sample = archive[["label", "track"]].isel(storm=sample_rows(archive, 1000))
    assert (sample.sizes["storm"], sample.label.sum()) == (1000, 500)
    assert len(set(sample.track.values[sample.label == 0])) == 500
    assert sample_rows(archive.isel(storm=slice(30)), 50).tolist() == list(range(30))
