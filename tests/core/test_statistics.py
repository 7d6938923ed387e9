import numpy as np
import pytest
import torch
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from benchmarks import plain_statistics as plain
from benchmarks.plain import z_scores
from hookecho import core, data
from hookecho.core.explain.sanity import dummies
from hookecho.core.explain.sanity.monte_carlo import shuffled
from hookecho.data import bundled


@pytest.mark.parametrize(
    "name", ["clipped", "quantised", "ranks", "single", "smooth", "sounding", "tiny"]
)
@pytest.mark.parametrize("percentile", [99, 100, 90])
def test_pmm_is_the_authors(oracle, name, percentile):
    file = np.load(oracle(f"pmm_{name}.npz"))
    values, tied, expected = file["input"], file["mean_is_tied"], file[f"pmm_{percentile}"]
    dims = ["storm", *"abc"[: values.ndim - 2], "field"]
    found = core.pmm(xr.DataArray(values, dims=dims), max_percentile=percentile).values
    np.testing.assert_allclose(found[~tied], expected[~tied], atol=1e-10)
    for field in range(values.shape[-1]):
        means = values[..., field].mean(axis=0)
        for mean in np.unique(means[tied[..., field]]):
            group = means == mean
            assert found[..., field][group] == pytest.approx(expected[..., field][group].mean())


def test_pmm_ignores_nan():
    values = xr.DataArray([[1, np.nan, 7, np.nan], [3, 5, np.nan, np.nan]], dims=("storm", "x"))
    np.testing.assert_array_equal(core.pmm(values, max_percentile=100), [1, 4, 7, np.nan])


def maps(values):
    return xr.DataArray(values, dims=("storm", "point"))


@given(
    storms=st.integers(1, 9),
    points=st.integers(2, 60),
    kinds=st.sampled_from([1, 2, 5, 10**6]),
    paired=st.booleans(),
)
def test_the_monte_carlo_test_is_the_plain_one_exactly(storms, points, kinds, paired):
    actual, dummy = (
        np.random.default_rng(points).integers(kinds, size=(2, storms, points)).astype(float)
    )
    found = core.monte_carlo_test(
        maps(actual), maps(dummy), 30, preset="default" if paired else "as-published"
    )
    ranked, chosen = plain.ranks(actual, dummy), shuffled(storms, paired, 0, slice(0, 30))
    observed = plain.difference(ranked, np.arange(2 * storms) < storms)
    null = np.array(
        [plain.difference(ranked, np.r_[row, ~row] if paired else row) for row in chosen]
    )
    tail = np.minimum((null >= observed - 1e-9).sum(0), (null <= observed + 1e-9).sum(0))
    np.testing.assert_allclose(found.difference, observed, atol=1e-9)
    np.testing.assert_allclose(found.p_value, np.minimum(2 * (tail + paired) / (30 + paired), 1))


def test_it_holds_its_error_rate_and_finds_a_planted_difference():
    rng, nulls = np.random.default_rng(0), []
    for _ in range(40):
        storm = rng.normal(size=(20, 100))  # what a pair has in common
        nulls.append(core.monte_carlo_test(*map(maps, storm + rng.normal(size=(2, 20, 100))), 2000))
    assert np.mean([(each.p_value < 0.05).mean() for each in nulls]) == pytest.approx(
        0.05, abs=0.015
    )
    assert sum(each.significant.any().item() for each in nulls) <= 5
    actual, dummy = rng.normal(size=(2, 40, 200))
    actual[:, :10] += 2
    found = core.monte_carlo_test(maps(actual), maps(dummy), 2000).significant
    assert found[:10].all()
    assert found[10:].mean() < 0.03


def test_the_result_is_the_same_on_any_number_of_threads():
    pair, results, usual = (
        list(map(maps, np.random.default_rng(1).normal(size=(2, 12, 50)))),
        [],
        torch.get_num_threads(),
    )
    for threads in (1, 3, usual):
        torch.set_num_threads(threads)
        results.append(core.monte_carlo_test(*pair, 1100, seed=4))
    xr.testing.assert_identical(*results[:2])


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
    assert ((core.predict(twin, storms.isel(storm=rows[:150])) > 0.5) == labels[:150]).mean() > 0.97


def test_a_network_can_be_fitted_to_shuffled_labels(small, quick_recipe):
    wider = quick_recipe.architecture.model_copy(update={"radar_maps": (16, 16), "dense": 32})
    trained = core.train(
        small, quick_recipe.model_copy(update={"epochs": 1, "architecture": wider})
    )
    result = core.sanity_check(trained, small.isel(storm=slice(0, 240, 10)), "data", iterations=50)
    assert result.training_accuracy >= 0.99
    assert "shuffled labels" in result.verdict
    assert trained.has_seen(small).mean() == pytest.approx(0.7, abs=0.02)
    assert not trained.has_seen(data.simulate_storms(500, seed=6)).any()


@pytest.mark.parametrize("name", ["continuous", "tied"])
def test_scores_are_the_authors(oracle, name):
    file = np.load(oracle(f"scores_{name}.npz"))
    storms = xr.Dataset({"label": ("storm", file["labels"])})
    scores = core.evaluate(file["probabilities"], storms, draws=0, thresholds=file["thresholds"])
    shared = set(scores) & set(file)
    assert len(shared) == 14
    for score in shared:
        np.testing.assert_allclose(scores[score], file[score], atol=1e-12, err_msg=score)
    assert scores.auc == pytest.approx(file["auc_sklearn"])


def test_bands_resample_whole_tracks_and_unknowns_are_counted():
    rng = np.random.default_rng(0)
    probability = np.repeat(rng.random(200), 9)
    label, track = (
        (np.repeat(rng.random(200), 9) < probability).astype(int),
        np.repeat(np.arange(200), 9),
    )
    storms = xr.Dataset({"label": ("storm", label), "track": ("storm", track.astype(str))})
    expected = np.quantile(plain.bootstrap(probability, label, track, 300)[:, 0], [0.025, 0.975])
    band = core.evaluate(probability, storms).auc_band.values
    assert band == pytest.approx(expected, abs=0.015)
    assert (
        np.ptp(core.evaluate(probability, storms.drop_vars("track")).auc_band.values)
        < np.ptp(band) / 2
    )
    storms["label"][:9] = -1
    assert core.evaluate(probability, storms, draws=0).unknown_labels == 9
    with pytest.raises(core.HookechoError, match="all 1,800 labelled storms have the label 0"):
        core.evaluate(probability, storms.assign(label=0 * storms.label))


def test_neurons_are_ranked_aimed_at_and_searched(model, archive):
    storms = archive.isel(storm=np.sort(np.r_[np.flatnonzero(archive.label)[:200:5], 0:1200:10]))
    storms = storms.drop_duplicates("storm").load()
    found = core.activations(model, storms)
    expected = model.network().branches[0](z_scores(model, storms.isel(storm=[3]))[0]).flatten()
    np.testing.assert_allclose(found.values[3], expected.detach(), atol=1e-4)
    ranking = found.ranking(count=3, threshold=0.4, top=8)
    for neuron, auc in ranking.auc.to_series().items():
        assert auc == pytest.approx(roc_auc_score(storms.label, found.values[:, neuron]))
    assert (ranking.auc[0], ranking.auc[3]) == (np.nanmax(found.auc), np.nanmin(found.auc))
    assert np.abs(np.corrcoef(found.values[:, ranking.neuron[:3]].T) - np.eye(3)).max() < 0.4
    assert len(set(storms.track.sel(storm=ranking.top_storms[0].values).values)) == 8

    first, storm = ranking.isel(neuron=0), storms.isel(storm=[100])
    aimed = model.aimed_at(
        "radar 3", *(first[name].item() for name in ("neuron", "mean", "deviation"))
    )
    excited = core.activations(model, core.optimize(aimed, storm, 1.0, steps=20)).values[
        0, first.neuron
    ]
    assert excited > found.values[100, first.neuron] + first.deviation / 2
    rows, cosine = found.similar(storm.assign_coords(storm=["copy"]).drop_vars("track"))
    assert (rows[0], cosine[0]) == (100, pytest.approx(1, abs=1e-4))
    assert storms.track.values[100] not in storms.track.values[found.similar(storm)[0]]
