import numpy as np
import pytest
import xarray as xr

from hookecho import data
from hookecho.cli import main
from hookecho.core.dataset.cases import sample_rows
from tests import any_fields


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiments")
    storms = any_fields.five_field_storms()
    data.save_storms(storms.isel(storm=sample_rows(storms, 30)), folder / "many.nc")
    data.save_storms(storms.isel(storm=[0]), folder / "lone.nc")
    any_fields.five_field_model().save(folder / "model")
    return folder


@pytest.fixture
def run(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)

    def run(line, status=0):
        assert main([*line.split(), "--model", "model"]) == status
        return " ".join("".join(capsys.readouterr()).split())

    return run


def test_a_store_is_optimised_like_itself_a_block_at_a_time(run, folder):
    run("optimize many.nc --preset storm-like --steps 1 --hold zdr --hold-height 1000 --out all.nc")
    before = data.open_storms(folder / "many.nc")
    after = data.open_storms(folder / "all.nc")
    assert (
        "Optimised, not observed, with changes drawn from the storms in “many.nc”" in after.caveat
    )
    assert set(after.nearest_storm.values) <= set(before.storm.values)
    np.testing.assert_array_equal(after.zdr, before.zdr)
    np.testing.assert_array_equal(after.vorticity[:, 0], before.vorticity[:, 0])
    assert (after.vorticity[:, 1].values != before.vorticity[:, 1].values).any()


def test_a_lone_storm_needs_another_store(run):
    assert "lone.nc has 1" in run("optimize lone.nc --preset storm-like --out o.nc", 1)
    assert "drop --preset" in run(
        "optimize lone.nc --like many.nc --preset unconstrained --out o.nc", 1
    )
    assert "many.nc" in run("optimize lone.nc --like many.nc --out many.nc --overwrite", 1)
    printed = run("optimize lone.nc --like many.nc --steps 2 --figure lone.svg")
    assert all(words in printed for words in ("“many.nc”", "Low-level rotation", "MLCAPE"))


def test_what_if_prints_what_it_saves(run, folder):
    printed = run("what-if lone.nc --dial shear --out curves.nc --figure curves.svg")
    curves = xr.load_dataset(folder / "curves.nc")
    assert f"{curves.probability[0, 0, -1].item():.1%} at 2" in printed
    assert "rotation" not in printed


def test_importance_prints_what_it_saves(run, folder):
    printed = run("importance many.nc --by height --draws 20 --out ranks.nc --figure ranks.svg")
    ranks = xr.load_dataset(folder / "ranks.nc").sortby("rank")
    places = [printed.index(name) for name in ranks.predictor.values]
    assert places == sorted(places)
    assert f"AUC {ranks.auc.item():.3f}" in printed
