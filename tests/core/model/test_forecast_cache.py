import importlib
import sys

import numpy as np
import pytest
import safetensors.torch
import torch
import xarray as xr
import zarr

from hookecho import core, data
from hookecho.core.model import forecast_cache
from hookecho.core.support.fingerprint import fingerprint
from tests.any_fields import image_model, image_storms


@pytest.fixture
def store(tmp_path):
    data.save_storms(image_storms(90), tmp_path / "storms.zarr")
    return tmp_path / "storms.zarr"


def blocks_scored(model, storms, stop_after=None):
    """Check that `score` gives what `predict` does, and return how many blocks it computed."""
    seen = []

    def progress(done, total):
        seen.append(done)
        if len(seen) == stop_after:
            raise KeyboardInterrupt

    found = core.score(model, storms, progress=progress)
    expected = core.predict(model, storms)
    xr.testing.assert_allclose(found, expected)
    assert found.attrs == expected.attrs
    return len(seen)


def test_scores_resume_and_are_reused_until_the_model_or_the_store_changes(store, monkeypatch):
    monkeypatch.setattr(forecast_cache, "_BLOCK", 25)
    model = image_model()
    with pytest.raises(KeyboardInterrupt):
        blocks_scored(model, data.open_storms(store), stop_after=2)
    storms = data.open_storms(store)
    assert blocks_scored(model, storms) == 3
    assert blocks_scored(model, data.open_storms(store)) == 0
    shifted = model.revised(output=model.spec.output.model_copy(update={"intercept": 1.0}))
    assert blocks_scored(shifted, storms) == 5
    zarr.open(store)["vil"][43] = np.float32(30)
    assert blocks_scored(model, storms) == 5
    assert blocks_scored(model, data.open_storms(store)) == 5


def assigned(storms):
    storms["vil"][43] = 30


def computed_with_dask(storms):
    storms["vil"] = storms.vil.chunk().where(storms.storm != "43", 30)


def reordered(storms):
    order = np.arange(90)
    order[[43, 44]] = [44, 43]
    storms["vil"] = storms.vil.variable[order]


def transposed(storms):
    storms["vil"] = storms.vil.rename(x="y", y="x").variable


@pytest.mark.parametrize("edit", [assigned, computed_with_dask, reordered, transposed])
def test_a_lazy_edit_is_scored_again(store, edit):
    model = image_model()
    storms = data.open_storms(store)
    before = core.score(model, storms)
    edit(storms)
    assert not storms.vil.variable._in_memory
    assert blocks_scored(model, storms) > 0
    assert core.score(model, storms)[43] != before[43]


def test_an_unedited_store_is_fingerprinted_without_being_read(store):
    storms = data.open_storms(store).isel(x=slice(2, 8)).transpose("x", ...)
    (store / "vil/c/0/0/0").write_bytes(b"not a chunk")
    assert fingerprint(storms) == fingerprint(storms.copy())


def test_simulated_storms_are_told_apart_by_every_row():
    storms = data.simulate_storms(200, seed=1, size=4)
    swapped = np.r_[0:43, 44, 43, 45:200]
    assert fingerprint(storms) == fingerprint(data.simulate_storms(200, seed=1, size=4))
    assert fingerprint(storms) != fingerprint(
        storms.assign(vorticity=storms.vorticity.variable[swapped])
    )


NETWORK = """
import torch
from helpers_of_mine import limit

class Net(torch.nn.Linear):
    def forward(self, x):
        return super().forward(limit(x.flatten(1)))
"""
SPEC = """
name = "mine"
module = "package_of_mine:Net"
arguments = { in_features = 144, out_features = 1 }
weights = "weights.safetensors"
radar = { size = 12, axes = ["y", "x"], fields = [{ name = "vil", units = "kg/m2" }] }
output = { kind = "logit" }
"""


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("package_of_mine.py", "limit(x", "limit(-x"),
        ("helpers_of_mine.py", "max=100", "max=9"),  # Only large values show this edit.
    ],
)
def test_edited_code_is_scored_again_under_the_same_hash(store, monkeypatch, file, old, new):
    folder = store.parent
    (folder / "package_of_mine.py").write_text(NETWORK)
    (folder / "helpers_of_mine.py").write_text("def limit(x):\n    return x.clamp(max=100)\n")
    (folder / "mine.toml").write_text(SPEC)
    weights = {"weight": torch.full((1, 144), 0.002), "bias": torch.zeros(1)}
    safetensors.torch.save_file(weights, folder / "weights.safetensors")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load_afresh():
        importlib.invalidate_caches()
        try:
            return core.load_model(folder / "mine.toml")
        finally:
            del sys.modules["package_of_mine"], sys.modules["helpers_of_mine"]

    storms = data.open_storms(store)
    first = load_afresh()
    before = core.score(first, storms)
    assert blocks_scored(load_afresh(), storms) == 0
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    second = load_afresh()
    assert second.hash == first.hash
    assert blocks_scored(second, storms) > 0
    assert abs(core.score(second, storms) - before).max() > 0.05
