import metpy.calc as mpcalc
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from metpy.units import units

from benchmarks import plain
from hookecho import core, data
from hookecho.core.explain.optimize.run import Optimisation
from hookecho.core.explain.optimize.seeds import seeded
from hookecho.core.explain.optimize.settings import Settings
from hookecho.core.weather.profile import without_sounding
from tests.core.model.test_network import at_logit

PUBLISHED = core.PRESETS["as-published"]


@pytest.fixture(scope="module")
def weakened(model, hits):
    return core.optimize(model, hits)


def assert_in_bounds(storms):
    for name in ("reflectivity", "spectrum_width", "relative_humidity", "specific_humidity"):
        assert storms[name].min() >= 0
    assert storms.relative_humidity.max() <= 1


def assert_physical(before, after):
    for row in range(after.sizes["storm"]):
        old, new = (core.storm_profile(storms.isel(storm=row)) for storms in (before, after))
        assert (new.dewpoint <= new.temperature + 1e-3).all()
        implied = mpcalc.relative_humidity_from_dewpoint(
            new.temperature.values * units.K, new.dewpoint.values * units.K
        )
        np.testing.assert_allclose(implied.m, after.relative_humidity[row], atol=1e-3)
        old_rise, new_rise = (np.diff(p.temperature / p.pressure**0.285714) for p in (old, new))
        assert (new_rise >= np.minimum(old_rise, 0) * 1.2 - 1e-5).all()
    assert not core.realism(data.teaching_model(), before, after).new_superadiabatic_layers.any()


def test_best_hits_fall_as_far_as_the_papers(model, hits, weakened):
    assert weakened.probability.mean() <= 0.069
    np.testing.assert_allclose(core.predict(model, weakened), weakened.probability, atol=1e-4)
    assert_in_bounds(weakened)
    assert_physical(hits, weakened)
    assert (weakened.label == -1).all()


def test_best_nulls_can_be_raised(model, cases):
    raised = core.optimize(model, cases("best-nulls", slice(0, 100, 25)), target=1.0)
    assert raised.probability.min() > 0.9
    assert_in_bounds(raised)


@pytest.mark.parametrize("settings", [{}, {"authors_descent": True, "l2": 3.0}, {"target": 0.4}])
def test_it_follows_a_plain_autograd_loop(model, hits, settings):
    storms, settings = hits.isel(storm=[0, 3]), Settings(steps=8, physical=False, **settings)
    expected, losses = plain.optimise(model, plain.z_scores(model, storms), settings)
    found = core.optimize(model, storms, **dict(settings))
    np.testing.assert_allclose(found.loss_history, losses, rtol=1e-3)
    if settings.authors_descent:
        for ours, theirs in zip(plain.z_scores(model, found), expected, strict=True):
            assert (ours - theirs).square().mean().sqrt() < 1e-4


@pytest.mark.parametrize(("start", "target"), [(20, 0.0), (-20, 1.0), (2, 0.0)])
def test_it_escapes_saturation_and_does_no_worse_than_the_authors(model, hits, start, target):
    storm = hits.isel(storm=[1])
    shifted = at_logit(model, storm, start)
    ours = core.optimize(shifted, storm, target, **PUBLISHED)
    theirs = core.optimize(shifted, storm, target, **PUBLISHED, authors_descent=True)
    assert abs(ours.probability.item() - target) < 0.25
    assert ours.loss.item() <= theirs.loss.item()


def test_the_lambdas_do_what_they_say(model, hits):
    storm = hits.isel(storm=[0])

    def change(**settings):
        result = core.optimize(model, storm, steps=60, **settings)
        return result, (result.vorticity - storm.vorticity).values

    free, loose = change(**core.PRESETS["unconstrained"])
    (_, tight), (_, smooth) = change(l2=30, roughness=0), change(roughness=30)
    assert np.linalg.norm(tight) < 0.5 * np.linalg.norm(loose)
    assert np.diff(smooth).std() / smooth.std() < 0.8 * np.diff(tight).std() / tight.std()
    assert (
        core.realism(model, storm, free).violations.item()
        == (
            sum(
                (free[name] < 0).sum()
                for name in ("reflectivity", "spectrum_width", "specific_humidity")
            )
            + ((free.relative_humidity < 0) | (free.relative_humidity > 1)).sum()
        )
        > 0
    )


@given(
    seed=st.sampled_from(["storm", "zeros", "noise", "climatology"]),
    steps=st.integers(1, 5),
    rate=st.sampled_from([0.001, 0.03, 0.3]),
    target=st.floats(0, 1),
)
def test_any_start_and_rate_ends_in_bounds_and_physical(model, hits, seed, steps, rate, target):
    settings = Settings(seed=seed, steps=steps, rate=rate, target=target)
    storm = hits.isel(storm=[steps - 1])
    result = core.optimize(model, storm, **dict(settings))
    assert_in_bounds(result)
    assert np.isfinite(result.loss_history).all()
    if seed in ("storm", "climatology"):
        assert_physical(seeded(model, storm, settings), result)


def test_what_was_not_observed_stays_so(model, hits):
    model = model.trusted_on_gaps()
    storm = without_sounding(hits.isel(storm=[0]))
    storm["vorticity"] = storm.vorticity.where(storm.height > 1000)
    result = core.optimize(model, storm, steps=20)
    assert (result.vorticity.isnull() == storm.vorticity.isnull()).all()
    assert "u_wind" not in result
    assert core.predict(model, result).item() == pytest.approx(result.probability.item(), abs=1e-4)


def test_a_result_is_a_store_with_its_settings(weakened, model, tmp_path):
    core.save_result(weakened, tmp_path / "run.nc")
    again = data.open_storms(tmp_path / "run.nc")
    assert (again.l2, again.steps, again.model_hash) == (1.0, 200, model.hash)
    assert (again.steps_run, again.finished) == (200, 1)
    assert set(Settings.model_fields) <= set(again.attrs)
    assert again.probability_history.shape == (5, 201)


@pytest.mark.parametrize(
    "bad", [{"target": 90}, {"l2": -1}, {"stpes": 3}, {"rate": np.nan}, {"noise_seed": 3}]
)
def test_bad_settings_are_named(model, hits, bad):
    with pytest.raises(core.HookechoError, match=next(iter(bad))):
        core.optimize(model, hits, **bad)


def test_a_result_says_how_far_it_has_run(model, hits):
    run = Optimisation(model, hits.isel(storm=[0]), Settings(steps=3))
    found = [run.result().attrs for _ in run]
    assert [(each["steps_run"], each["finished"]) for each in found] == [
        (0, 0),
        (1, 0),
        (2, 0),
        (3, 1),
    ]


def test_a_poorly_observed_scan_is_left_as_it_is(model, hits):
    storms = hits.copy(deep=True)
    storms["vorticity"][[1, 4], 3:] = np.nan  # The last is alone in its block.
    result = core.optimize(model, storms, steps=3)
    assert result.probability.isnull().values.tolist() == [False, True, False, False, True]
    xr.testing.assert_equal(result.vorticity[[1, 4]].variable, storms.vorticity[[1, 4]].variable)
    others = core.optimize(model, hits.isel(storm=[0, 2, 3]), steps=3)
    xr.testing.assert_allclose(result.isel(storm=[0, 2, 3]), others)
    with pytest.raises(core.HookechoError, match="only 25% of the storm's vorticity"):
        core.optimize(model, storms.isel(storm=[1, 4]))
