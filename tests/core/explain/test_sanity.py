from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import xarray as xr
from torch import nn

from benchmarks.error_rate import outcomes, tiny_model
from hookecho import core, data
from hookecho.core.explain.sanity import dummies, verdicts
from hookecho.data import bundled


def test_the_dummies(model, hits):
    spike = hits.isel(storm=[0]).copy(deep=True)
    field = model.spec.radar.fields[2]
    spike["vorticity"][:] = field.mean
    spike["vorticity"][0, 5, 9, 9] += field.deviation
    edges = dummies.edges(model, spike)[0, 2]
    assert (edges[5, 9, 9], edges[4, 9, 9], np.abs(edges).sum()) == pytest.approx(
        (-6, 1, 12), abs=0.01
    )

    def changed(**options):
        old, new = (m.network().state_dict() for m in (model, dummies.randomised(model, **options)))
        return {name for name in old if not torch.equal(old[name], new[name])}

    assert changed() == {"branches.0.2.0.weight"}
    assert changed(layer="radar 3", cascade=True) == {
        "branches.0.2.0.weight",
        "head.0.weight",
        "head.4.weight",
    }


def test_the_bundled_shuffled_network_knows_its_random_labels(model):
    twin, storms, rng = (
        bundled.shuffled_twin(model, None),
        bundled.teaching_storms(),
        np.random.default_rng(0),
    )
    rows, labels = np.sort(rng.permutation(storms.sizes["storm"])[:512]), rng.permutation(512) % 2
    assert ((core.predict(twin, storms.isel(storm=rows[:60])) > 0.5) == labels[:60]).mean() > 0.97


@pytest.fixture(scope="module")
def storms(small):
    return small.isel(storm=slice(0, 240, 10)).load()


@pytest.fixture(scope="module")
def tiny(small):
    return tiny_model(small)


def test_a_network_can_be_fitted_to_shuffled_labels(tiny, storms):
    result = core.sanity_check(tiny, storms, "data", iterations=50)
    assert result.training_accuracy >= 0.99
    assert result.dummy_title == "Shuffled labels, 100% memorised"


def test_a_trained_network_passes(model, hits):
    result = core.sanity_check(model, hits)
    assert (result.check, result.outcome, result.p_value) == ("untrained", "passed", 0.05)
    assert "learned" in result.verdict
    peak = core.saliency(model, hits).vorticity.max(["height", "y", "x"]).mean()
    assert result.actual.sel(field="vorticity").max() == pytest.approx(peak.item(), rel=1e-5)


def test_a_trained_keras_network_passes_and_an_untrained_one_does_not(real, cases):
    real("models/initialrun_model2.h5")
    hits = cases("best-hits", slice(0, 100, 10))  # On five storms this network may not stand out.
    keras = data.open_model("ai2es")
    assert core.sanity_check(keras, hits, "untrained").outcome == "passed"
    network = keras.network()
    generator = torch.Generator().manual_seed(3)
    for layer in dummies.parts(network).values():
        dummies.reinitialise(layer, generator)
    assert core.sanity_check(keras.with_network(network), hits).outcome != "passed"


def test_untrained_networks_pass_no_more_often_than_is_claimed(tiny, small):
    found = outcomes(tiny, small.isel(storm=slice(200)).load(), trials=24)
    assert (found.outcome == "passed").sum() <= 2
    # The ranks are uniform, so their mean is 0.525, with a standard error of 0.06.
    assert found.p_value.mean() == pytest.approx(0.525, abs=0.15)


def test_the_papers_checks_never_speak_of_learning(tiny, storms):
    result = core.sanity_check(tiny, storms, "edge", iterations=1000)
    assert result.outcome == "passed"
    assert "learn" not in result.verdict


def blank(model):
    network = model.network()
    for weight in network.parameters():
        nn.init.zeros_(weight)
    return model.with_network(network)


@pytest.mark.parametrize("check", core.CHECKS)
@pytest.mark.parametrize("count", [1, 3])
def test_too_few_storms_are_inconclusive(tiny, storms, check, count):
    settings = {} if check == "untrained" else {"iterations": 300}
    result = core.sanity_check(tiny, storms.isel(storm=slice(count)), check, **settings)
    assert result.outcome == "inconclusive"
    assert f"{count} storm" in result.verdict


def test_what_cannot_tell_is_inconclusive_with_the_reason(tiny, storms):
    def reason(model, check, **settings):
        result = core.sanity_check(model, storms, check, **settings)
        assert result.outcome == "inconclusive"
        return result.verdict

    assert "shuffles are too few" in reason(tiny, "edge", iterations=20)
    assert "too few" in reason(tiny, "edge", iterations=1, preset="as-published")
    assert "model's map is blank" in reason(blank(tiny), "untrained")
    assert "model's map is blank" in reason(blank(tiny), "edge", iterations=99)
    assert "all over each field" in reason(tiny, "edge", method="occlusion-field", iterations=99)
    for accuracy, words in ((0.56, "memorised only 56%"), (1.0, "shuffled labels is blank")):
        twin = blank(tiny).revised(scores={"training_accuracy": accuracy})
        assert words in reason(tiny, "data", shuffled=twin, iterations=99)


@pytest.mark.parametrize("preset", ["default", "as-published"])
def test_maps_that_are_alike_fail(preset):
    pair = xr.DataArray(
        np.random.default_rng(0).normal(size=(2, 20, 500)), dims=("of", "storm", "x")
    )
    test = core.monte_carlo_test(*pair, 2000, preset=preset)
    assert verdicts.against_dummy(test, 20, "a dummy").outcome == "failed"


def test_concurrent_checks_equal_serial_ones_and_leave_the_global_generator(tiny, storms):
    def run(check):
        settings = {} if check == "untrained" else {"iterations": 20}
        return core.sanity_check(tiny, storms.isel(storm=slice(8)), check, **settings)

    checks = ["untrained", "parameters", "data"]
    state = torch.get_rng_state()
    serial = list(map(run, checks))
    assert torch.equal(torch.get_rng_state(), state)
    with ThreadPoolExecutor(6) as pool:
        futures = [pool.submit(run, check) for check in 2 * checks]
        for future, expected in zip(futures, 2 * serial, strict=True):
            torch.rand(1)  # Other work uses the global generator meanwhile.
            xr.testing.assert_identical(future.result(), expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"check": "edge", "layer": "dense"}, "edge check takes no layer"),
        ({"check": "untrained", "iterations": 50}, "untrained check takes no iterations"),
        ({"copies": 3}, "copies must be from 19"),
        ({"check": "edgy"}, "no check 'edgy'"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_a_setting_is_used_or_refused(tiny, storms, settings, message):
    with pytest.raises(core.HookechoError, match=message):
        core.sanity_check(tiny, storms, **settings)


def test_the_default_check_is_the_first_that_takes_the_settings(tiny, storms):
    assert core.sanity_check(tiny, storms, iterations=5).check == "edge"
    assert core.sanity_check(tiny, storms, iterations=5, cascade=True).check == "parameters"
