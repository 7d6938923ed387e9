import numpy as np
import pytest
import xarray as xr

from benchmarks import plain_statistics as plain
from hookecho import core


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


def labelled(*labels):
    return xr.Dataset({"label": ("storm", list(labels))}, {"storm": list("abcd")[: len(labels)]})


@pytest.mark.parametrize(
    ("probability", "storms", "message"),
    [
        ([20, 90], labelled(0, 1), "a forecast is 20; give probabilities from 0 to 1"),
        ([0.2], labelled(0, 1), "there are 2 storms"),
        ([0.2, 0.9], labelled(-1, -1), "no storm has a known outcome"),
        ([0.2, 0.9], labelled(0, 1).drop_vars("label"), "no storm has a known outcome"),
        ([0.2, 0.9], labelled(0, 1).assign(label=1), "all 2 labelled storms have the label 1"),
        ([0.2, np.nan], labelled(0, 1), "no storm with the label 1 has a forecast"),
        (xr.DataArray([0.2, 0.9], {"storm": ["a", "z"]}), labelled(0, 1), "for 'z', but no such"),
    ],
)
def test_what_cannot_be_scored_is_refused_with_its_cause(probability, storms, message):
    with pytest.raises(core.HookechoError, match=message):
        core.evaluate(probability, storms)


def test_forecasts_are_matched_to_storms_by_id():
    backwards = xr.DataArray([0.9, 0.2], {"storm": ["b", "a"]})
    assert core.evaluate(backwards, labelled(0, 1, 1), draws=0).auc == 1


def test_one_track_gives_no_interval():
    storms = labelled(0, 1, 1).assign(track=("storm", ["t"] * 3))
    scores = core.evaluate(np.array([0.3, 0.2, 0.9]), storms, draws=10)
    assert scores.auc == 0.5
    assert scores.auc_band.isnull().all()
