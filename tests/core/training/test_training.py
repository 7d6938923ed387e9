from itertools import pairwise

import numpy as np
import pytest
import torch
import xarray as xr
from sklearn.metrics import roc_auc_score

from hookecho import core
from hookecho.core.model.network import TornadoNet
from hookecho.core.support.errors import checked
from hookecho.core.training import assess, augment
from hookecho.core.training.splits import split
from hookecho.core.weather.profile import without_sounding
from tests.any_fields import QUICK, image_model, image_storms


@pytest.fixture(scope="module")
def in_memory(small):
    return small.compute()


def test_periods_share_no_track_and_are_a_week_apart(small):
    *parts, method = split(small, core.Recipe())
    assert method == "by period"
    for early, late in pairwise(parts):
        assert small.time[late].min() - small.time[early].max() >= np.timedelta64(7, "D")
    assert len(parts[0]) / 3000 == pytest.approx(0.7, abs=0.02)


def test_without_times_whole_tracks_are_dealt_and_unknowns_left_out(small):
    storms = small.drop_vars("time").assign(label=small.label.where(np.arange(3000) % 7 > 0, -1))
    *parts, method = split(storms, core.Recipe())
    tracks = [set(storms.track.values[rows]) for rows in parts]
    assert method == "by track"
    assert sum(map(len, tracks)) == len(set.union(*tracks))
    assert all(set(storms.label.values[rows]) == {0, 1} for rows in parts)


@pytest.mark.parametrize(("label", "message"), [(-1, "no storm has a label"), (0, "0 tracks with")])
def test_a_store_that_cannot_teach_is_refused(small, label, message):
    with pytest.raises(core.HookechoError, match=message):
        core.train(small.assign(label=xr.full_like(small.label, label)))


def test_the_eighteen_versions():
    image, rng = torch.full((1, 1, 21, 31), -1.0), np.random.default_rng(0)
    image[0, 0, 10, 23] = 9  # 8 cells ahead of the centre
    versions = [
        augment.augmented(image, k, torch.tensor(-1.0), rng) for k in range(augment.VERSIONS)
    ]
    peaks = [tuple(np.subtract(divmod(v.argmax().item(), 31), (10, 15))) for v in versions]
    assert len(versions) == 18
    assert set(peaks[:9]) == {(dy, 8 + dx) for dy in (-3, 0, 3) for dx in (-3, 0, 3)}
    assert peaks[9:13] == [(-4, 7), (-2, 8), (2, 8), (4, 7)]
    assert all(v.min() == -1 and v[0, 0, 0, 0] == -1 for v in versions[:13])
    assert (versions[17] - image).std() == pytest.approx(0.1, abs=0.01)


def test_calibration_recovers_a_known_map_from_a_thinned_sample():
    rng = np.random.default_rng(0)
    raw = rng.normal(0, 2, 200_000)
    labels = (rng.random(len(raw)) < 1 / (1 + np.exp(5 - 0.8 * raw))).astype(int)
    scans = assess.sample(labels, np.arange(len(raw)), 4000)
    fitted = assess.calibration(raw[None, scans.rows], scans)
    assert (fitted.slope, fitted.intercept) == pytest.approx((0.8, -5), rel=0.06)


def test_an_interrupted_run_resumes_to_the_same_model(in_memory, quick_recipe, tmp_path):
    small = in_memory
    whole = core.train(small, quick_recipe, device="cpu")
    options, steps = {"checkpoint": tmp_path / "run", "device": "cpu"}, []

    def interrupt(done, total):
        if done == 12:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        core.train(small, quick_recipe, progress=interrupt, **options)
    with pytest.raises(core.HookechoError, match="other storms or settings"):
        core.train(small, quick_recipe.model_copy(update={"l2": 0.1}), **options)
    resumed = core.train(
        small, quick_recipe, progress=lambda done, _: steps.append(done), **options
    )
    assert steps[0] == 9
    assert resumed.hash == whole.hash


def test_it_learns_from_any_fields_with_statistics_from_training_alone(in_memory, quick_recipe):
    storms = without_sounding(in_memory).drop_vars("divergence")
    training, _, test, _ = split(storms, quick_recipe)
    trained = core.train(storms, quick_recipe.model_copy(update={"epoch_size": 800}))
    assert (trained.spec.sounding, len(trained.spec.radar.fields)) == (None, 3)
    mean = storms.reflectivity[training[:: -(-len(training) // 2048)]].mean().item()
    assert trained.spec.radar.fields[0].mean == pytest.approx(mean, rel=1e-4)
    assert roc_auc_score(storms.label[test], core.predict(trained, storms.isel(storm=test))) > 0.8


def test_codes_and_blank_scans_reach_neither_the_scaling_nor_the_batches(monkeypatch):
    storms = image_storms()
    blank = np.arange(0, 240, 3)
    storms["u10"][blank] = np.nan
    storms["vil"][blank] = 1000
    storms["u10"][1::3, 0] = -9999
    seen = []
    forward = TornadoNet.forward

    def recording(network, x):
        if network.training:  # The engine also runs the network, on inputs of its own.
            seen.append(x)
        return forward(network, x)

    monkeypatch.setattr(TornadoNet, "forward", recording)
    trained = core.train(storms, core.Recipe(architecture=QUICK, epochs=1, epoch_size=256))
    rows = np.setdiff1d(split(storms, core.Recipe()).training, blank)
    for field in trained.spec.radar.fields:
        values = storms[field.name].values[rows]
        values = values[values != -9999]
        assert (field.mean, field.deviation) == pytest.approx((values.mean(), values.std()), 1e-4)
    shown = trained.spec.radar.physical(torch.cat(seen).numpy())
    assert len(shown) == 256
    assert shown[:, 0].max() < 45
    assert shown[:, 1].min() > -15


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda s: s.assign(u10=s.u10.where(False)), "u10 is missing .* in every storm"),
        (lambda s: s.assign(u10=s.u10.where(s.label == 0)), "label 1 is mostly missing"),
        (lambda s: s.assign(mask=s.u10.drop_attrs()), "mask has no `units`"),
        (lambda s: s.assign(u10=s.u10.expand_dims(member=2)), "u10 has dimensions"),
        (lambda s: s.assign(label=s.label + 1), "has the label 2"),
        (lambda s: s.assign(label=1), "and 0 without"),
    ],
)
def test_what_training_cannot_use_is_refused_by_name(spoil, message):
    with pytest.raises(core.HookechoError, match=message):
        core.train(spoil(image_storms(60)), core.Recipe(architecture=QUICK, epoch_size=16))


@pytest.mark.parametrize(
    "values",
    [{"seed": 2**32}, {"epoch_size": 10**12}, {"architecture": {"dense": 10**6}}, {"l2": np.nan}],
)
def test_a_recipe_past_its_limits_is_refused(values):
    with pytest.raises(core.HookechoError, match=next(iter(values))):
        checked(core.Recipe, values)


def test_training_neither_uses_nor_changes_the_global_generator():
    storms = image_storms(60)
    recipe = core.Recipe(architecture=QUICK, epochs=2, epoch_size=32)
    before = torch.get_rng_state()
    calm = core.train(storms, recipe, device="cpu")
    assert torch.equal(torch.get_rng_state(), before)
    with torch.random.fork_rng([]):
        disturbed = core.train(
            storms, recipe, device="cpu", progress=lambda done, _: torch.manual_seed(done)
        )
    assert disturbed.hash == calm.hash
    assert core.train(storms, recipe.model_copy(update={"seed": 1})).hash != calm.hash


def test_first_weights_are_those_that_pytorch_would_draw():
    spec = image_model().spec
    with torch.random.fork_rng([]):
        torch.manual_seed(7)
        expected = TornadoNet(spec).state_dict()
    found = TornadoNet.initialised(spec, torch.Generator().manual_seed(7)).state_dict()
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
