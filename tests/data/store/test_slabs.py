import pickle

import numpy as np
import pytest
import xarray as xr
import zarr
from torch import manual_seed, nn
from zarr.storage import LocalStore

from hookecho import core, data
from hookecho.core.support import blocks
from hookecho.data.store import slabs

COUNT = 700


@pytest.fixture(autouse=True)
def _small_chunks_count_as_long(monkeypatch):
    monkeypatch.setattr(blocks, "_LONG_CHUNK_BYTES", 10_000)


@pytest.fixture(scope="module")
def storms():
    values = np.random.default_rng(0).normal(size=(COUNT, 4, 5)).astype("float32")
    labels = (np.arange(COUNT) % 3 == 0).astype("int8")
    return xr.Dataset(
        {"u10": (("storm", "y", "x"), values, {"units": "m/s"}), "label": ("storm", labels)}
    )


@pytest.fixture
def path(storms, tmp_path):
    storms.chunk(storm=150).to_zarr(tmp_path / "plain.zarr", consolidated=False)
    return tmp_path / "plain.zarr"


@pytest.fixture(scope="module")
def summing():
    manual_seed(0)
    radar = {"size": (4, 5), "axes": ["y", "x"], "fields": [{"name": "u10", "units": "m/s"}]}
    network = nn.Sequential(nn.Flatten(), nn.Linear(20, 1))
    return core.wrap(network, name="sum", radar=radar, output={"kind": "logit"})


def test_scoring_reads_each_long_chunk_once(storms, path, summing, monkeypatch):
    opened = data.open_storms(path)
    read = []
    get = LocalStore.get

    def noting(store, key, *others, **options):
        read.append(key)
        return get(store, key, *others, **options)

    monkeypatch.setattr(LocalStore, "get", noting)
    found = core.score(summing, opened)
    assert read == [f"u10/c/{k}/0/0" for k in range(5)]
    expected = core.predict(summing, opened.assign(u10=storms.u10.variable))
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize("name", ["last.zarr", "last.nc"])
def test_any_indexing_gives_the_stored_values(storms, tmp_path, monkeypatch, name):
    monkeypatch.setattr(slabs, "_SLAB_BYTES", 5000)
    turned = storms.transpose("x", "storm", "y")
    if name.endswith("zarr"):
        turned.chunk(storm=150).to_zarr(tmp_path / name, consolidated=False)
    else:
        turned.to_netcdf(tmp_path / name, encoding={"u10": {"chunksizes": (5, 150, 4)}})
    opened = pickle.loads(pickle.dumps(data.open_storms(tmp_path / name)))
    assert blocks.longest_chunk(opened) == 150
    for storm in (149, slice(140, 460, 7), slice(0), [699, 3, 150, 3]):
        for others in ({}, {"y": 2}, {"x": [4, 0], "y": slice(1, 3)}):
            found, expected = (each.u10.isel(storm=storm, **others) for each in (opened, storms))
            np.testing.assert_array_equal(found, expected)


def test_forecasts_follow_an_edit_of_a_chunk_that_was_kept(path, summing):
    opened = data.open_storms(path)
    before = core.score(summing, opened.isel(storm=slice(3))).values
    zarr.open_array(path / "u10")[0] = 5
    after = core.score(summing, opened.isel(storm=slice(3))).values
    assert after[0] != before[0]
    np.testing.assert_array_equal(after[1:], before[1:])
