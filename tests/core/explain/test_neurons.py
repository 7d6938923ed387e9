import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.plain import z_scores
from hookecho import core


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
