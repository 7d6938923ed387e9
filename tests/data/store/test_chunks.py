import shutil

import numpy as np
import pytest
import xarray as xr
import zarr

from hookecho import core, data
from hookecho.data.store import storms as store_module
from tests.any_fields import image_storms


@pytest.fixture(scope="module")
def blank():
    """Storms in which each array holds only what Zarr would take for its fill value."""
    storms = image_storms(6, size=4)
    return storms.assign(label=storms.label * np.int8(0), u10=storms.u10.where(False))


@pytest.fixture(scope="module")
def written(blank, tmp_path_factory):
    path = tmp_path_factory.mktemp("chunks") / "blank.zarr"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(store_module, "_SHARD_SCANS", 2)
        data.save_storms(blank, path)
    return path


@pytest.fixture
def store(written, tmp_path):
    return shutil.copytree(written, tmp_path / "blank.zarr")


def test_the_loss_of_any_file_of_a_store_is_refused(store):
    files = [path for path in store.glob("*/**/*") if path.is_file()]
    assert {"label/c/1", "u10/c/2/0/0", "track/c/0", "time/c/0", "x/zarr.json"} <= {
        path.relative_to(store).as_posix() for path in files
    }
    for file in files:
        content = file.read_bytes()
        file.unlink()
        name = file.relative_to(store).parts[0]
        with pytest.raises(core.HookechoError, match=f"is damaged: {name} has lost"):
            data.open_storms(store)
        file.write_bytes(content)


def test_a_chunk_that_goes_after_opening_is_refused_when_read(store):
    storms = data.open_storms(store)
    (store / "vil/c/1/0/0").unlink()
    with pytest.raises(core.HookechoError, match="is damaged"):
        storms.vil.load()


def test_edits_and_copies_by_other_programs_are_no_damage(blank, store, tmp_path):
    zarr.open(store)["vil"][:] = np.nan
    zarr.open(store)["label"][:] = 0
    assert data.open_storms(store).vil.isnull().all()
    edited = xr.open_zarr(store, consolidated=False)
    edited.to_zarr(tmp_path / "copy.zarr", consolidated=False)
    edited.drop_encoding().to_zarr(tmp_path / "plain.zarr", consolidated=False)
    for name in ("copy.zarr", "plain.zarr"):
        opened = data.open_storms(tmp_path / name)
        np.testing.assert_array_equal(opened.u10, blank.u10)
        np.testing.assert_array_equal(opened.label, blank.label)


def test_whole_numbers_that_equal_the_fill_value_are_still_written(tmp_path):
    storms = image_storms(4, size=4)
    storms["u10"] = xr.full_like(storms.u10, -32767, "int16")
    data.save_storms(storms, tmp_path / "short.zarr")
    assert (data.open_storms(tmp_path / "short.zarr").u10 == -32767).all()


@pytest.mark.parametrize(("version", "lost"), [(2, "vil/1.0.1"), (3, "vil/c/1/0/1")])
def test_another_programs_store_that_lost_a_part_of_its_scans_is_refused(tmp_path, version, lost):
    storms = image_storms(6, size=4)
    storms["vil"][:2] = np.nan  # Whole scans may be absent, and so may a part of every field.
    storms["vil"][4:, :, :2] = np.nan
    storms["u10"][4:, :, :2] = np.nan
    path = tmp_path / "plain.zarr"
    storms.chunk(storm=2, x=2).to_zarr(path, zarr_format=version, consolidated=False)
    np.testing.assert_array_equal(data.open_storms(path).vil, storms.vil)
    (path / lost).unlink()
    with pytest.raises(core.HookechoError, match=f"is damaged: vil alone lacks its file {lost}"):
        data.open_storms(path)


def test_another_programs_store_that_lost_its_labels_is_refused(tmp_path):
    image_storms(6, size=4).to_zarr(tmp_path / "plain.zarr", consolidated=False)
    (tmp_path / "plain.zarr/label/c/0").unlink()
    with pytest.raises(core.HookechoError, match="is damaged: label has lost"):
        data.open_storms(tmp_path / "plain.zarr")
