"""Stores and models that hookecho 0.1.0 (commit b0e89b4) wrote, with the answers that it gave."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from hookecho import core, data
from hookecho.data import bundled

STORES = ["nulls.zarr", "unsounded.zarr", "optimised.zarr"]


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("written_by_0.1.0.zip"), tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", ["model", "wrapped.toml"])
def test_a_released_model_keeps_its_hash_and_its_forecasts(released, name):
    expected = json.loads((released / "expected.json").read_text())
    model = core.load_model(released / name)
    assert model.hash == expected["hashes"][name]
    for store in STORES:
        found = core.predict(model, data.open_storms(released / store))
        np.testing.assert_allclose(found, expected["forecasts"][name][store], rtol=1e-5)


def test_one_line_in_a_released_models_spec_says_that_it_was_trained_on_gaps(released):
    before = core.load_model(released / "model")
    file = released / "model/spec.json"
    file.write_text(file.read_text().replace("{", '{"trained_on_gaps": true,', 1))
    after = core.load_model(released / "model")
    assert (before.spec.trained_on_gaps, after.spec.trained_on_gaps) == (None, True)
    assert after.hash == before.hash


def test_the_released_spec_of_the_keras_sample_keeps_its_hash(real, tmp_path):
    real("models/initialrun_model2.h5")
    spec = (bundled.FOLDER / "ai2es.toml").read_text()
    as_released = spec.replace('frame = "north-up"\nspacing = 2000', 'descending = ["y"]')
    (tmp_path / "ai2es.toml").write_text(as_released)
    sample = data.open_model(tmp_path / "ai2es.toml")
    assert sample.hash == "6277e3544c33269c327ccc8ef37203f00b842c5058cd87ec72873da74d0d04b4"


def test_a_released_model_is_saved_again_as_it_was(released):
    core.load_model(released / "model").save(released / "again")
    for file in (released / "model").iterdir():
        assert (released / "again" / file.name).read_bytes() == file.read_bytes()


def test_chunks_that_a_released_store_rightly_lacks_are_no_damage(released):
    assert not (released / "nulls.zarr/label/c").exists()
    assert not (released / "unsounded.zarr/u_wind/c").exists()
    storms = data.open_storms(released / "unsounded.zarr")
    assert storms.label.values.tolist() == [0] * 6
    assert storms.track.values.tolist() == [""] * 6
    assert storms.u_wind.isnull().all()
    assert (storms.divergence == 0).all()


@pytest.mark.parametrize("lost", ["x/c/0", "storm/c/0", "time/c/0", "vorticity/c/0/0/0/0"])
def test_a_released_store_that_lost_a_chunk_is_refused(released, lost):
    (released / "nulls.zarr" / lost).unlink()
    with pytest.raises(core.HookechoError, match=rf"nulls\.zarr: is damaged: .*{lost}"):
        data.open_storms(released / "nulls.zarr")
