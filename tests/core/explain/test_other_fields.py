"""Everything that explains, on fields other than the usual four, with and without heights."""

import numpy as np
import pytest
from scipy.special import logit

from hookecho import core
from hookecho.core.explain.sanity.dummies import edges
from tests import any_fields


@pytest.fixture(scope="module", params=["images", "five fields"])
def subject(request):
    if request.param == "images":
        return any_fields.image_model(), any_fields.image_storms(40), "vil"
    return any_fields.five_field_model(), any_fields.five_field_storms(), "zdr"


def test_every_method_works_or_says_what_it_needs(subject):
    model, storms, field = subject
    storms = storms.isel(storm=[0, 1])
    refused = [name for name in core.METHODS if core.Method(name=name).refusal(model)]
    assert refused == ([] if "height" in storms.dims else ["occlusion-height"])
    for name in core.METHODS:
        if name in refused:
            with pytest.raises(core.HookechoError, match="needs a vertical axis"):
                core.attribute(model, storms, name)
            continue
        maps = core.attribute(model, storms, core.Method.taking(name, samples=4))
        assert maps[field].shape == storms[field].shape
        net = core.net_attribution(maps).radar.sel(field=field)
        assert net.shape == storms[field].shape[:-2]
        assert np.isfinite(net).all()
        assert net.any()
    area = core.deletion_curves(model, storms, ["lrp", "occlusion-height"]).area
    assert area.isnull().values.tolist() == [False, bool(refused), False]


def test_a_field_with_no_value_for_nothing_is_occluded_by_its_mean():
    model, storm = any_fields.image_model(), any_fields.image_storms(1)
    net = core.net_attribution(core.attribute(model, storm, "occlusion-field")).by_field
    for field in model.spec.radar.fields:
        nothing = np.full(storm[field.name].shape, {"vil": 0, "u10": field.mean}[field.name])
        changed = storm.assign({field.name: storm[field.name].copy(data=nothing)})
        before, after = (logit(core.predict(model, each).item()) for each in (storm, changed))
        assert net.sel(field=field.name).item() == pytest.approx(before - after, abs=1e-4)


@pytest.mark.parametrize("seed", ["storm", "noise", "climatology"])
def test_an_optimised_storm_is_a_storm_of_the_same_fields(subject, seed):
    model, storms, field = subject
    storms = storms.isel(storm=[0, 1])
    result = core.optimize(model, storms, 1.0, steps=6, rate=0.02, l2=0, roughness=0, seed=seed)
    assert result[field].attrs == storms[field].attrs
    np.testing.assert_allclose(core.predict(model, result), result.probability, rtol=1e-3)
    assert (result.probability > result.probability_history[:, 0]).all()
    assert not core.realism(model, storms, result).violations.any()


def test_a_field_without_heights_stays_so():
    storms = any_fields.five_field_storms()
    storms["zdr"] = storms.zdr.isel(height=0, drop=True)
    recipe = core.Recipe(architecture=any_fields.QUICK, epochs=1, epoch_size=32, check_size=5)
    model = core.train(storms, recipe)
    result = core.optimize(model, storms.isel(storm=[0]), 1.0, steps=5, rate=0.05)
    assert result.zdr.dims == ("storm", "y", "x")
    assert not result.zdr.variable.equals(storms.zdr[:1].variable)
    np.testing.assert_allclose(core.predict(model, result), result.probability, rtol=1e-4)


def test_composites_checks_and_neurons(subject):
    model, storms, field = subject
    some = storms.isel(storm=slice(8))
    typical, maps = core.composite_set(model, some)
    assert typical[field].max() == pytest.approx(some[field].values.reshape(8, -1).max(1).mean())
    assert maps[field].shape == typical[field].shape
    for check, settings in (
        ("untrained", {}),
        ("edge", {"iterations": 5}),
        ("parameters", {"iterations": 5}),
    ):
        result = core.sanity_check(model, some, check, **settings)
        assert result.dummy.sel(field=field).dims == storms[field].dims[1:]
        assert "tornad" not in result.verdict
    ranking = core.rank_neurons(model, storms, count=1)
    assert ranking[field].dims[1:] == storms[field].dims[1:]
    assert ranking.event == model.spec.output.event


def test_the_edge_detector_of_an_image_has_five_points():
    model, storm = any_fields.image_model(), any_fields.image_storms(1)
    field = model.spec.radar.fields[0]
    storm[field.name][:] = field.mean
    storm[field.name][0, 5, 5] += field.deviation
    found = edges(model, storm)[0, 0]
    np.testing.assert_allclose(found[4:7, 4:7], [[0, 1, 0], [1, -4, 1], [0, 1, 0]], atol=1e-5)


def test_messages_use_the_models_words():
    storms = any_fields.image_storms(4)
    with pytest.raises(core.HookechoError, match=r"label 1 \(lightning\)"):
        core.rank_neurons(any_fields.image_model(), storms.assign(label=0))


def test_a_keras_network_with_dropout_can_be_checked_and_its_neurons_ranked(real, tmp_path):
    spec = any_fields.sevir_spec(tmp_path, real("models/sub-sevir-cnn-class-1d.h5"))
    model = core.load_model(spec)
    storms = any_fields.sevir_storms(6)
    result = core.sanity_check(model, storms, "untrained")
    assert result.sizes["network"] == 20
    assert result["field_units"].values.tolist() == list(any_fields.SEVIR_FIELDS.values())
    assert np.ptp(result["distance"].values) > 0
    assert core.rank_neurons(model, storms, count=1)["auc"].max() > 0.5
