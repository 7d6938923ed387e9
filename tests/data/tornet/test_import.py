import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from hookecho import core, data
from hookecho.core.dataset.values import clean_storms
from hookecho.data.tornet import staging
from hookecho.data.tornet.sample import FIELDS
from tests import tornet_files


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Two files for training and then one for testing."""
    root = tmp_path_factory.mktemp("tornet")
    return [
        tornet_files.write(root / "train" / "2015", 0),
        tornet_files.write(root / "train" / "2015", 1, labels=(0, 0, 0, 0), azimuth=-25),
        tornet_files.write(root / "test" / "2015", 2, labels=(0, 1)),
    ]


def copies(paths, folder):
    folder.mkdir(exist_ok=True)
    return [folder / shutil.copy(path, folder) for path in paths]


def assert_holds(storms, path):
    with xr.open_dataset(path) as file:
        scans = clean_storms(storms.isel(storm=storms["track"].values == path.stem).sortby("time"))
        for ours, theirs in FIELDS.items():
            expected = file[theirs].transpose("time", "sweep", "azimuth", "range")
            np.testing.assert_array_equal(scans[ours], expected)
        np.testing.assert_array_equal(scans["time"], file["time"])
        np.testing.assert_array_equal(scans["label"], file["frame_labels"])
        np.testing.assert_allclose(scans["centre_range"][0] + scans["range"], file["range"])
        azimuth = scans["centre_azimuth"][0] + scans["azimuth"]
        np.testing.assert_allclose(azimuth % 360, file["azimuth"] % 360)


def test_real_files_keep_their_values_and_agree_with_their_catalogue(real, command, tmp_path):
    catalogue = real("tornet/catalog.csv")
    status, said = command("import", catalogue, "--out", tmp_path / "t.zarr")
    assert (status, said.count("\n")) == (0, 1)
    storms = data.open_storms(tmp_path / "t.zarr")
    assert storms.sizes == {"storm": 16, "tilt": 2, "azimuth": 120, "range": 240}
    for row in pd.read_csv(catalogue).itertuples():
        path = catalogue.parent / row.filename
        assert_holds(storms, path)
        last = storms.sel(storm=f"{path.stem}_3")
        assert last["time"] == np.datetime64(row.end_time)
        # The catalogue has the storm's own position, to which the sector is centred within a ray.
        assert abs(last["latitude"] - row.lat) + abs(last["longitude"] - row.lon) < 0.03
        kept = [last[name].item() for name in ("split", "category", "ef_number", "site")]
        assert kept == [row.type, row.category, row.ef_number, row.site_name]


def test_a_folder_gives_the_split_and_a_catalogue_overrules_it(made, tmp_path):
    storms = data.import_radar(made[0].parents[2])
    splits = dict(zip(storms["track"].values, storms["split"].values, strict=True))
    assert [splits[path.stem] for path in made] == ["train", "train", "test"]
    assert storms["ef_number"].sel(storm=f"{made[0].stem}_0") == 2

    loose = copies(made[:2], tmp_path / "loose")
    assert "split of 2 of TorNet's files is unknown" in data.import_radar(loose).notes
    rows = {"type": ["test", "train"], "filename": [loose[0].name, "train\\2013\\absent.nc"]}
    pd.DataFrame(rows).to_csv(tmp_path / "loose" / "catalog.csv", encoding="utf-8-sig")
    assert data.import_radar(loose)["split"].values.tolist() == ["test"] * 4 + [""] * 4
    listed = data.import_radar(tmp_path / "loose" / "catalog.csv")
    assert listed.sizes["storm"] == 4
    assert "lists 1 more files" in listed.notes


@pytest.mark.parametrize("name", ["t.zarr", "t.nc"])
def test_adding_skips_copies_but_not_other_samples_of_the_same_name(made, tmp_path, name):
    out = tmp_path / name
    data.import_to_store(made[0], out)
    renamed = shutil.copy(made[0], tmp_path / "mine.nc")
    namesake = shutil.copy(made[2], tmp_path / made[0].name)
    outcome = data.import_to_store([renamed, namesake, made[1]], out)
    assert (outcome.repeated, outcome.read, outcome.added, outcome.tornadic) == (1, 2, 6, 1)
    with data.open_storms(out) as storms:
        assert len(set(storms["track"].values)) == 3
        assert storms.attrs["event"] == "tornado on the ground"
        assert_holds(storms, made[0])
        assert_holds(storms, made[1])


def test_damaged_files_are_named_and_the_others_are_whole(made, tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "BLOCK", 6)
    torn, sound, last = copies(made, tmp_path / "files")
    with h5py.File(torn, "r+") as file:
        file["VEL"].id.write_direct_chunk((0, 0, 0, 0), b"not deflated")
    short = tmp_path / "files" / "TOR_150101_000000_KTLX_9_A0.nc"
    short.write_bytes(sound.read_bytes()[:5000])
    cropped = tmp_path / "files" / "cropped.nc"
    tornet_files.sample(7, labels=(1,)).isel(range=slice(100)).to_netcdf(cropped)
    outcome = data.import_to_store([torn, short, cropped, sound, last], tmp_path / "t.zarr")
    causes = {short: "is cut short", cropped: "has the shape (1, 120, 100, 2)", torn: "is damaged"}
    for failure, (path, cause) in zip(outcome.failures, causes.items(), strict=True):
        assert failure.startswith(f"{path}: ")
        assert cause in failure
    storms = data.open_storms(tmp_path / "t.zarr")
    assert storms.sizes["storm"] == outcome.added == 6
    assert_holds(storms, sound)
    assert_holds(storms, last)


def test_a_stopped_import_reads_only_the_files_that_are_left(made, tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "BLOCK", 4)
    read = []
    read_frames = staging.read_frames
    monkeypatch.setattr(staging, "read_frames", lambda path: read.append(path) or read_frames(path))

    def stop(done, total):
        if len(read) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        data.import_to_store(made, tmp_path / "t.zarr", progress=stop)
    assert not (tmp_path / "t.zarr").exists()
    outcome = data.import_to_store(made, tmp_path / "t.zarr")
    assert read == made
    assert outcome.notes[0].startswith("Resumed")
    assert [path.name for path in tmp_path.iterdir()] == ["t.zarr"]
    for path in made:
        assert_holds(data.open_storms(tmp_path / "t.zarr"), path)


def test_workers_write_the_same_store(made, tmp_path, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(staging, "BLOCK", 4)
    options = {"processes": False, "dashboard_address": None, "threads_per_worker": 2}
    with LocalCluster(n_workers=1, host="127.0.0.1", protocol="tcp", **options) as cluster:
        data.import_to_store(made, tmp_path / "t.zarr", scheduler=cluster.scheduler_address)
    for path in made:
        assert_holds(data.open_storms(tmp_path / "t.zarr"), path)


def test_a_file_that_is_opened_as_a_store_says_to_import_it(made):
    with pytest.raises(core.HookechoError, match=r"one of TorNet's files; .* hookecho import"):
        data.open_storms(made[0])


def test_a_store_on_another_grid_is_refused_before_anything_is_read(made, tmp_path):
    images = (("storm", "y", "x"), np.zeros((1, 4, 4)), {"units": "m/s"})
    data.save_storms(xr.Dataset({"u10": images}), tmp_path / "winds.zarr")
    with pytest.raises(core.HookechoError, match=r"winds\.zarr: .* over tilt, azimuth, range"):
        data.import_to_store(made, tmp_path / "winds.zarr")
