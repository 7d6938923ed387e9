import errno
import os
import stat
from pathlib import Path

import pytest
import xarray as xr

from hookecho import core, data
from hookecho.core.support.files import writing


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def storms():
    return data.simulate_storms(6, size=8, heights=[1000, 2000]).load()


def test_a_model_replaces_only_its_own_files_in_the_current_folder(model, tmp_path, monkeypatch):
    model.save(tmp_path)
    (tmp_path / "trained_on.safetensors").write_text("of the old model")
    (tmp_path / "storms.zarr").mkdir()
    (tmp_path / "storms.zarr" / "zarr.json").write_text("my storms")
    (tmp_path / "weights.safetensors").chmod(0o640)
    tmp_path.chmod(0o750)
    monkeypatch.chdir(tmp_path)
    type(model)(model.spec.model_copy(update={"name": "new"}), model.network()).save(".", True)
    names = sorted(path.name for path in Path().iterdir())
    assert names == ["spec.json", "storms.zarr", "weights.safetensors"]
    assert Path.cwd() == tmp_path
    assert Path("storms.zarr/zarr.json").read_text() == "my storms"
    assert (mode(tmp_path), mode(Path("weights.safetensors"))) == (0o750, 0o640)
    assert core.load_model(".").spec.name == "new"


def test_a_folder_with_another_programs_spec_is_no_model(model, tmp_path):
    (tmp_path / "spec.json").write_text('{"openapi": "3.1.0"}')
    with pytest.raises(core.HookechoError, match="folder of other things"):
        model.save(tmp_path, overwrite=True)


def test_a_store_keeps_notes_subgroups_and_mode_but_no_old_array(storms, tmp_path):
    path = tmp_path / "s.zarr"
    data.save_storms(storms.assign(old=storms["label"]), path)
    xr.Dataset({"a": ("b", [1, 2])}).to_zarr(path, group="mine", consolidated=False)
    (path / "README").write_text("notes")
    path.chmod(0o700)
    subgroup = contents(path / "mine")
    data.save_storms(storms.isel(storm=[0, 1]), path, overwrite=True)
    assert (contents(path / "mine"), (path / "README").read_text()) == (subgroup, "notes")
    assert mode(path) == 0o700
    assert not (path / "old").exists()
    (path / "README").unlink()
    assert data.open_storms(path).sizes["storm"] == 2


def test_a_subgroup_in_the_way_of_an_array_is_not_replaced(storms, tmp_path):
    path = tmp_path / "s.zarr"
    data.save_storms(storms, path)
    xr.Dataset({"a": ("b", [1, 2])}).to_zarr(path, group="mine", consolidated=False)
    before = contents(tmp_path)
    with pytest.raises(core.HookechoError, match="mine: is in the way"):
        data.save_storms(storms.assign(mine=storms["label"]), path, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("failing", range(4))
def test_a_failure_between_two_moves_leaves_the_old_model(model, tmp_path, monkeypatch, failing):
    model.save(tmp_path / "m")
    before = contents(tmp_path)
    calls = iter(range(100))
    rename = Path.rename

    def fail_once(source, target):
        if next(calls) == failing:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", fail_once)
    with pytest.raises(core.HookechoError, match="the disk is full"):
        model.revised(name="new").save(tmp_path / "m", overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("name", ["s.nc", "s.zarr"])
def test_a_link_is_written_through(storms, tmp_path, name, exists):
    target = tmp_path / "far" / name
    target.parent.mkdir()
    if exists:
        data.save_storms(storms, target)
        target.chmod(0o700)
    (tmp_path / name).symlink_to(Path("far", name))
    data.save_storms(storms.isel(storm=[0]), tmp_path / name, overwrite=exists)
    assert (tmp_path / name).is_symlink()
    assert data.open_storms(target).sizes["storm"] == 1
    assert not exists or mode(target) == 0o700


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (os.mkfifo, "is a device or a pipe"),
        (Path.mkdir, "is a folder"),
        (lambda path: path.symlink_to(path.name), "leads back to itself"),
        (lambda path: path.symlink_to("gone/r.nc"), "there is no folder .*gone"),
    ],
)
def test_what_is_no_file_is_refused_before_any_work(tmp_path, make, message):
    make(tmp_path / "r.nc")
    with pytest.raises(core.HookechoError, match=message), writing(tmp_path / "r.nc", True):
        pytest.fail("the work was started")


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    def race():
        with writing(tmp_path / "r.csv", False) as draft:
            draft.write_text("ours")
            (tmp_path / "r.csv").write_text("theirs")

    with pytest.raises(core.HookechoError, match="already exists"):
        race()
    assert list(contents(tmp_path).values()) == [b"theirs"]
