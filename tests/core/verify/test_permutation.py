import numpy as np
import pytest
import torch
import xarray as xr
from sklearn.metrics import roc_auc_score
from torch import nn

from hookecho import core
from hookecho.core.dataset.cases import sample_rows
from hookecho.core.verify.shuffling import Shuffler
from tests import any_fields

HEIGHTS = [1000, 2000]


class LowestSum(nn.Module):
    """Adds up the first three fields at the lowest height, and ignores all else."""

    def forward(self, x):
        return x[:, :3, 0].mean(dim=(2, 3)).sum(dim=1)


def planted(tracks=300, scans=1):
    """`a` and `twin` are the same signal, `weak` is a lesser one, and `unused` is never read."""
    rng = np.random.default_rng(0)
    strong, weak, unused, noise = rng.normal(size=(4, tracks)).repeat(scans, axis=1)
    values = {"a": strong, "twin": strong, "weak": 0.5 * weak, "unused": unused}
    dims = ("storm", "height", "y", "x")
    ones = np.ones((2, 2, 2))
    storms = xr.Dataset(
        {name: (dims, x[:, None, None, None] * ones, {"units": "1"}) for name, x in values.items()},
        {"height": ("height", HEIGHTS, {"units": "m"})},
    )
    storms["label"] = "storm", (2 * strong + 0.5 * weak + noise > 1.5).astype("int8")
    storms["track"] = "storm", np.arange(tracks).repeat(scans).astype(str)
    return storms


def wrapped(**others):
    names = ("a", "twin", "weak", "unused")
    fields = [{"name": name, "units": "1", "mean": 0, "deviation": 1} for name in names]
    radar = {"size": 2, "heights": HEIGHTS, "axes": ["field", "height", "y", "x"], "fields": fields}
    return core.wrap(LowestSum(), name="adder", radar=radar | others, output={"kind": "logit"})


@pytest.fixture(scope="module")
def adder():
    return wrapped()


def test_twins_hide_each_other_until_the_second_pass(adder):
    storms = planted()
    found = core.permutation_importance(adder, storms, draws=200)
    expected = roc_auc_score(storms.label, core.predict(adder, storms))
    assert found.auc.item() == pytest.approx(expected)
    assert found.importance_band.sel(predictor="unused").values.tolist() == [0, 0]
    ranked = found.sortby("rank")
    assert set(ranked.predictor.values[:2]) == {"a", "twin"}
    assert ranked.multi_pass[0] == ranked.single_pass[0]
    assert ranked.multi_pass[0] - ranked.multi_pass[1] > 1.5 * ranked.importance[1]
    assert ranked.multi_pass_band[-1, 0] < 0.5 < ranked.multi_pass_band[-1, 1]
    by_height = core.permutation_importance(adder, storms, "height", multi_pass=False, draws=10)
    assert by_height.predictor.values.tolist() == ["1 km", "2 km"]
    assert by_height.importance[0] > 0.4
    assert by_height.importance[1] == 0


def test_repeating_a_tracks_scans_doesnt_narrow_the_interval(adder):
    def width(storms):
        found = core.permutation_importance(adder, storms, multi_pass=False, draws=300)
        return np.ptp(found.auc_band.values)

    repeated = planted(100, scans=6)
    assert width(repeated) == pytest.approx(width(planted(100)))
    assert width(repeated.drop_vars("track")) < 0.6 * width(repeated)


def test_a_balanced_sample_gives_the_whole_stores_answer(adder):
    storms = planted(3000)
    storms["label"] = storms.label.where(storms.a[:, 0, 0, 0] > 1.5, 0)
    whole, part = (
        core.permutation_importance(adder, storms, multi_pass=False, scans=scans, draws=100)
        for scans in (3000, 400)
    )
    assert part.scans == 400
    np.testing.assert_allclose(part.single_pass, whole.single_pass, atol=0.025)


def test_branches_kept_from_earlier_passes_give_the_plain_networks_logits():
    model = any_fields.five_field_model()
    storms = any_fields.five_field_storms()
    storms = storms.isel(storm=sample_rows(storms, 200))
    shuffler = Shuffler(model, storms, "field", storms.label.mean().item(), 0)
    assert (np.sort(shuffler.donors) == np.arange(200)).all()
    for groups in ([], [2], [2, 6], [6], [0, 2, 6, 8]):
        shuffled = storms.copy()
        for k in groups:
            name = shuffler.groups[k].name
            shuffled[name] = storms[name].copy(data=storms[name].values[shuffler.donors[k]])
        found = torch.from_numpy(shuffler.logit(groups)).sigmoid()
        np.testing.assert_allclose(found, core.predict(model, shuffled), rtol=1e-3)


def test_gaps_are_shuffled_with_their_field():
    model = wrapped(missing=-3)
    storms = planted(40)
    storms["a"][::3, :, 0] = np.nan
    shuffler = Shuffler(model, storms, "field", storms.label.mean().item(), 0)
    shuffled = storms.assign(a=storms.a.copy(data=storms.a.values[shuffler.donors[0]]))
    found = torch.from_numpy(shuffler.logit([0])).sigmoid()
    np.testing.assert_allclose(found, core.predict(model, shuffled), rtol=1e-4)


def test_images_rank_by_field_and_refuse_heights():
    model = any_fields.image_model()
    storms = any_fields.image_storms()
    found = core.permutation_importance(model, storms, draws=10)
    assert found.sortby("rank").title.values.tolist() == ["Liquid water", "u10"]
    with pytest.raises(core.HookechoError, match="no heights"):
        core.permutation_importance(model, storms, "height")
    with pytest.raises(core.HookechoError, match="no storm has a known outcome"):
        core.permutation_importance(model, storms.drop_vars("label"))
