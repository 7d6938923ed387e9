"""Importing into, and from, stores that users made themselves."""

import re
import shutil
import stat

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr

from hookecho import core, data
from tests.any_fields import five_field_storms
from tests.data.radar.helpers import write_gridrad

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated|Object at|The data type")


def images(count, seed, scale=1.0):
    """Return storms with one flat field, and no ids or coordinates."""
    values = np.random.default_rng(seed).uniform(0, scale, (count, 4, 5)).astype("float32")
    return xr.Dataset({"vil": (("storm", "y", "x"), values, {"units": "kg/m2"})})


def write(storms, path, **options):
    (storms.to_zarr if path.suffix == ".zarr" else storms.to_netcdf)(path, **options)
    return path


def as_stored(path, **options):
    with xr.open_dataset(path, engine="zarr" if path.is_dir() else "netcdf4", **options) as file:
        return file.load()


@pytest.fixture(scope="module")
def volume(tmp_path_factory):
    return write_gridrad(tmp_path_factory.mktemp("volume") / "a.nc")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.zarr", {}),
        ("a.zarr", {"zarr_format": 2}),
        ("a.nc", {"unlimited_dims": ["storm"]}),
        ("a.nc", {"format": "NETCDF3_64BIT"}),
    ],
)
def test_a_store_gains_a_scan_and_keeps_all_else(tmp_path, volume, name, options):
    new = data.import_radar(volume, motion="240/25")
    mine = new[["reflectivity"]].isel(storm=[0, 0], y=slice(None, None, -1)).fillna(0)
    mine = mine.transpose("y", "x", "storm", "height").assign_coords(storm=["a", "b"])
    mine = mine.assign(
        note=("storm", ["hook", "café"], {"long_name": "Notes"}),
        rating=("storm", np.array([3, 0], "int8")),
        label=("storm", [True, False]),
        time=("storm", pd.to_datetime(["2001-05-01", "2001-05-02"])),
        author="Ann",
        weights=("height", np.arange(12, dtype="int16")),
    )
    mine.attrs = {"title": "My storms", "source": "my own work"}
    packing = {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -32768}
    out = write(mine, tmp_path / name, encoding={"reflectivity": packing}, **options)
    has_groups = "format" not in options
    if has_groups:
        checks = xr.Dataset({"score": ("check", [1.5, 2.5])}, attrs={"by": "Bo"})
        write(checks, out, mode="a", group="qc/deep", **(options if out.is_dir() else {}))
    if out.is_dir():
        (out / "README").write_text("Mine.")
        for entry in out.rglob("*"):
            entry.chmod(0o700 if entry.is_dir() else 0o600)
    out.chmod(0o700)
    before = as_stored(out)

    assert data.import_to_store(volume, out, motion="240/25").added == 1

    after = as_stored(out)
    assert after.attrs == before.attrs
    for key in ("reflectivity", "note", "author", "weights", "time"):
        old = after[key].isel(storm=[0, 1], missing_dims="ignore")
        assert old.variable.identical(before[key].variable), key
    assert packing.items() <= after["reflectivity"].encoding.items()
    assert after["note"].values[2] == ""
    np.testing.assert_array_equal(after["rating"], [3, 0, np.nan])
    stored = data.open_storms(out).load()
    assert stored["label"].values.tolist() == [1, 0, -1]
    assert stored["storm"].values.tolist() == ["a", "b", new["storm"].item()]
    assert stored["time"][2] == new["time"][0]
    np.testing.assert_allclose(stored["reflectivity"][2], new["reflectivity"][0], atol=0.006)
    np.testing.assert_array_equal(stored["vorticity"][2], new["vorticity"][0])
    assert stored["vorticity"][:2].isnull().all()
    assert stat.S_IMODE(out.stat().st_mode) == 0o700
    if has_groups:
        xr.testing.assert_identical(as_stored(out, group="qc/deep"), checks)
    if out.is_dir():
        assert (out / "README").read_text() == "Mine."
        assert not any(entry.stat().st_mode & 0o077 for entry in out.rglob("*"))
        assert zarr.open_group(out).metadata.zarr_format == options.get("zarr_format", 3)
        assert zarr.open_group(out, use_consolidated=True)["note"].shape == (3,)
    else:
        with netCDF4.Dataset(out) as file:
            assert file.data_model.startswith(options.get("format", "NETCDF4"))
            assert file.dimensions["storm"].isunlimited() == ("unlimited_dims" in options)


@pytest.mark.parametrize("name", ["a.zarr", "a.nc"])
def test_packing_that_cannot_hold_the_new_values_is_widened(tmp_path, name):
    packing = {"vil": {"dtype": "uint8", "scale_factor": 0.01, "_FillValue": 255}}
    out = write(images(2, 0), tmp_path / name, encoding=packing)
    before = as_stored(out)["vil"]
    large = images(3, 1, scale=50)
    data.import_to_store(write(large, tmp_path / "large.nc"), out)
    np.testing.assert_allclose(data.open_storms(out)["vil"], [*before, *large["vil"]], rtol=1e-6)


@pytest.mark.parametrize("name", ["all.zarr", "all.nc"])
def test_stores_without_ids_are_all_imported_and_only_once(command, tmp_path, name):
    (folder := tmp_path / "months" / "2011").mkdir(parents=True)
    april = images(8, 0).assign(track=("storm", ["1"] * 8))
    may = images(12, 1).assign(track=("storm", ["1"] * 12))
    write(april, folder / "april.nc")
    write(may, folder / "may.zarr")
    out = tmp_path / name
    status, said = command("import", folder.parent, "--out", out)
    assert (status, "2 files. Added 20 scans" in said) == (0, True)
    stored = data.open_storms(out).load()
    np.testing.assert_array_equal(stored["vil"], [*april["vil"], *may["vil"]])
    assert set(stored["track"].values) == {"1", "may-1"}

    renamed = shutil.copytree(folder / "may.zarr", tmp_path / "copy.zarr")
    assert "3 imported before" in command("import", folder, renamed, "--out", out)[1]
    grown = xr.concat([may[["vil"]], images(2, 2)], "storm")
    assert data.import_to_store(write(grown, tmp_path / "may.nc"), out).added == 2
    assert data.import_to_store(write(images(3, 3), tmp_path / "may.nc"), out).added == 3
    assert data.open_storms(out).sizes["storm"] == 25


@pytest.mark.parametrize("name", ["a.zarr", "a.nc"])
def test_a_constant_that_differs_is_kept_for_each_scan(tmp_path, name):
    out = write(images(2, 0).assign(lead=30, unit="min"), tmp_path / name)
    data.import_to_store(write(images(1, 1).assign(lead=60, unit="min"), tmp_path / "b.nc"), out)
    stored = as_stored(out)
    assert (stored["lead"].values.tolist(), stored["unit"].item()) == ([30, 30, 60], "min")


def test_long_whole_numbers_are_not_rounded_to_make_room_for_a_gap(tmp_path):
    out = write(images(1, 0).assign(key=("storm", [2**60 + 1])), tmp_path / "a.nc")
    data.import_to_store(write(images(1, 1), tmp_path / "b.nc"), out)
    assert as_stored(out)["key"].values.tolist() == [str(2**60 + 1), ""]


def test_stores_of_other_fields_keep_each_field(tmp_path):
    first = five_field_storms(2).drop_attrs(deep=False)
    second = five_field_storms(3).drop_vars("zdr").drop_attrs(deep=False).isel(storm=[2])
    data.save_storms(first, out := tmp_path / "a.zarr")
    data.save_storms(second.assign_coords(storm=["new"]), tmp_path / "b.nc")
    data.import_to_store(tmp_path / "b.nc", out)
    stored = data.open_storms(out).load()
    np.testing.assert_array_equal(stored["zdr"][:2], first["zdr"])
    assert stored["zdr"][2].isnull().all()
    np.testing.assert_array_equal(stored["u_wind"], [*first["u_wind"], *second["u_wind"]])


def test_a_file_with_one_impossible_scan_stays_out_of_the_store(tmp_path, volume):
    data.import_to_store(volume, out := tmp_path / "a.zarr", motion="240/25")
    spoilt = data.open_storms(out)[["reflectivity"]].isel(storm=[0] * 5).drop_vars("storm").load()
    spoilt["reflectivity"][1, 3] = 400
    outcome = data.import_to_store(write(spoilt.drop_encoding(), tmp_path / "b.nc"), out)
    assert (outcome.added, "reflectivity" in outcome.failures[0]) == (0, True)


def test_an_example_file_is_not_added_to(tmp_path, real):
    example = shutil.copyfile(real("storms/lagerquist_storm_example.nc"), tmp_path / "a.nc")
    before = example.read_bytes()
    with pytest.raises(core.HookechoError, match="is an example file"):
        data.import_to_store(write_gridrad(tmp_path / "b.nc"), example, motion="240/25")
    assert example.read_bytes() == before


def test_numbered_ids_become_text_when_named_ones_join_them(tmp_path):
    out = write(images(2, 0).assign_coords(storm=[7, 8]), tmp_path / "a.zarr")
    named = images(2, 1).assign_coords(storm=["8", "a long name"])
    data.import_to_store(write(named, tmp_path / "b.nc"), out)
    assert data.open_storms(out)["storm"].values.tolist() == ["7", "8", "b-8", "b-a long name"]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (images(1, 1).assign_attrs(method="optimize"), "holds optimised storms"),
        (images(1, 1).isel(x=[0, 1]), "differ in their x axis"),
        (images(1, 1).expand_dims(height=[1000.0, 2000.0]), "others over height, y, x"),
        (
            images(1, 1).assign(vil=lambda s: s["vil"].assign_attrs(units="g/m2")),
            "vil is in 'g/m2'",
        ),
        (images(1, 1).assign(volume=("storm", [2.5])), "variable volume.*rename it"),
    ],
)
def test_storms_that_do_not_fit_are_named_and_skipped(tmp_path, other, message):
    out = write(images(2, 0), tmp_path / "a.nc")
    before = out.read_bytes()
    (failure,) = data.import_to_store(write(other, tmp_path / "b.nc"), out).failures
    assert failure.startswith(f"{tmp_path / 'b.nc'}: ")
    assert re.search(message, failure)
    assert out.read_bytes() == before


def test_a_store_on_another_grid_is_refused_before_volumes_are_read(tmp_path, volume):
    with pytest.raises(core.HookechoError, match="over y, x and others over height"):
        data.import_to_store(volume, write(images(2, 0), tmp_path / "a.nc"))
