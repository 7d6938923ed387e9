"""One storm gives one result, however its volume was written."""

import gzip
import io
import shutil
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
import xradar

from hookecho import core, data
from hookecho.core.dataset.fields import RADAR_FIELDS
from hookecho.data.radar import odim, sites
from hookecho.data.radar.terrain import ground_height
from tests.data.radar.helpers import apart, moved
from tests.data.radar.odim_files import QUANTITIES, SPIN, TILTS, write_odim, write_sweeps

pytestmark = pytest.mark.filterwarnings("ignore:xradar. Equal ODIM")
MOTION = {"motion": "240/25"}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return data.import_radar(write_odim(tmp_path_factory.mktemp("odim") / "a.h5"), **MOTION)


def assert_same(storms, clean):
    for name in (*RADAR_FIELDS, "latitude", "longitude"):
        np.testing.assert_allclose(storms[name], clean[name], rtol=2e-3, atol=1e-5, err_msg=name)
    np.testing.assert_array_equal(storms["time"], clean["time"])


def assert_is_the_storm(storms, latitude, longitude):
    assert storms.sizes["storm"] == 1
    place = moved(latitude, longitude, 60e3, 0)
    assert apart(*place, storms["latitude"].item(), storms["longitude"].item()) < 400
    middle = storms["vorticity"].sel(height=3000, x=slice(-3000, 3000), y=slice(-3000, 3000))
    np.testing.assert_allclose(middle, SPIN, atol=3e-4)


def by_quantity(folder):
    for name in QUANTITIES:
        write_odim(folder / f"{name}.h5", [(tilt, [name]) for tilt in TILTS])


def packed_sweeps(folder):
    for path in list(write_sweeps(folder).iterdir()):
        path.with_suffix(".h5.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
        path.unlink()


def by_xradar(write):
    def convert(folder):
        write(xradar.io.open_odim_datatree(write_odim(folder / ".a.h5")), folder / "a.nc")

    return convert


DIALECTS = {
    "2.4": lambda folder: write_odim(folder / "a.h5", Conventions="ODIM_H5/V2_4"),
    "no conventions": lambda folder: write_odim(folder / "a.h5", Conventions=None),
    "array attributes": lambda folder: write_odim(folder / "a.h5", arrays=True),
    "dataset each": lambda folder: write_odim(
        folder / "a.h5", [(tilt, [name]) for name in QUANTITIES for tilt in TILTS]
    ),
    "by sweep": write_sweeps,
    "by sweep, each with its own time": lambda folder: write_sweeps(folder, own_times=True),
    "by sweep, compressed": packed_sweeps,
    "by quantity": by_quantity,
    "CfRadial 1 by xradar": by_xradar(xradar.io.to_cfradial1),
    "CfRadial 2 by xradar": by_xradar(xradar.io.to_cfradial2),
}


def test_the_clean_file_gives_the_storm_that_was_written(clean):
    assert_is_the_storm(clean, 35, -97)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_gives_the_clean_files_result(tmp_path, clean, dialect):
    DIALECTS[dialect](tmp_path)
    assert_same(data.import_radar(tmp_path, **MOTION), clean)


@pytest.mark.parametrize("conventions", ["ODIM_H5/V2_2", "ODIM_H5/V2_4"])
def test_rays_gates_and_values_match_xradars(tmp_path, conventions):
    path = write_odim(tmp_path / "a.h5", Conventions=conventions)
    ours = odim.read_odim([path]).sweeps[0]
    with xr.open_dataset(path, engine="odim", group="sweep_0") as theirs:
        np.testing.assert_allclose(ours.azimuth, theirs["azimuth"])
        np.testing.assert_allclose(ours.ranges, theirs["range"])
        np.testing.assert_allclose(ours.values, theirs["DBZH"].clip(min=0))


@pytest.mark.parametrize("astart", [-0.5, 0.5])
def test_the_first_ray_starts_where_the_file_says(tmp_path, astart):
    assert_is_the_storm(
        data.import_radar(write_odim(tmp_path / "a.h5", astart=astart), **MOTION), 35, -97
    )


@pytest.mark.parametrize("own_times", [False, True])
def test_the_sweeps_of_two_volumes_are_kept_apart(tmp_path, own_times):
    for minute in (0, 5):
        write_sweeps(tmp_path, minute=minute, own_times=own_times)
    ids = data.import_radar(tmp_path, **MOTION)["storm"].values.tolist()
    assert ids == ["xxtst_20200501T200010_1", "xxtst_20200501T200510_1"]


def test_no_site_is_underground(tmp_path):
    for name in ("KDGX", "KFSX", "KLWX", "KRTX", "KSRX", "KVWX"):
        site = sites.nexrad_site(name)
        assert abs(site.altitude - ground_height([site.latitude], [site.longitude])[0]) < 200
    assert min(site.altitude for site in sites._nexrad_sites().values()) >= 0
    unplaced = write_odim(tmp_path / "a.h5", where_lat=0.0, where_lon=0.0, where_height=0.0)
    assert_is_the_storm(data.import_radar(unplaced, site="KVWX", **MOTION), 38.26, -87.7247)
    sunk = write_odim(tmp_path / "b.h5", where_height=-30479.7)
    assert_is_the_storm(data.import_radar(sunk, **MOTION), 35, -97)


@pytest.mark.parametrize("name", ["a.zarr", "a.nc"])
def test_a_fuller_volume_replaces_a_part_and_keeps_what_was_added(tmp_path, clean, name):
    folder = write_sweeps(tmp_path / "radar", TILTS[1:4])
    write_odim(folder / "later.h5", minute=5)
    first = data.import_radar(folder, **MOTION)
    first["label"][0] = 1
    data.save_storms(first.assign(note=("storm", ["hook", "none"])), out := tmp_path / name)
    outcome = data.import_to_store(write_sweeps(folder), out, **MOTION)
    assert (outcome.added, outcome.replaced, outcome.repeated) == (1, 1, 1)
    stored = data.open_storms(out).load()
    assert stored["note"].values.tolist() == ["none", "hook"]
    assert stored["label"].values.tolist() == [-1, 1]
    assert len(set(stored["track"].values)) == 1
    np.testing.assert_array_equal(stored["vorticity"][0], first["vorticity"][1])
    np.testing.assert_array_equal(stored["volume_rays"][1:], clean["volume_rays"])
    assert stored["observed"][1] > first["observed"][0]
    part = write_sweeps(tmp_path / "part", TILTS[2:])
    assert data.import_to_store(part, out, **MOTION).repeated == 3


def test_a_released_store_takes_only_a_fuller_volume(tmp_path, clean):
    by_quantity(tmp_path)
    # hookecho 0.1.0 wrote this store from DBZH.h5 alone.
    out = shutil.copy(Path(__file__).with_name("released_store.nc"), tmp_path / "a.nc")
    same = write_odim(tmp_path / "DBZH.h5", [(tilt, ["DBZH"]) for tilt in TILTS], arrays=True)
    assert data.import_to_store(same, out, **MOTION).repeated == 1
    assert data.import_to_store(tmp_path, out, **MOTION).replaced == 1
    assert_same(data.open_storms(out), clean)


def test_a_volume_with_fewer_sweeps_than_it_planned_is_reported(tmp_path):
    path = write_odim(tmp_path / "a.h5")
    assert not odim.read_odim([path]).is_short
    with h5py.File(path, "r+") as file:
        file["dataset1/how"].attrs["scan_count"] = len(TILTS) + 1
    assert "is cut short" in data.import_radar(path, **MOTION).attrs["notes"]


def tar(path):
    with tarfile.open(path, "w") as archive:
        archive.addfile(tarfile.TarInfo("KTLX"), io.BytesIO())


def netcdf(**variables):
    return lambda path: xr.Dataset(variables).to_netcdf(path, engine="netcdf4")


CAUSES = {
    "is a composite": lambda path: write_odim(path, what_object="COMP"),
    "holds one sweep": lambda path: write_odim(path, [(0.5, QUANTITIES)], what_object="SCAN"),
    "holds no reflectivity": lambda path: write_odim(path, [(t, ["VRADH"]) for t in TILTS]),
    "lacks the ODIM attribute what/date": lambda path: (
        write_odim(path),
        strip(path, "what", "dataset1/what"),
    ),
    "is a sounding": netcdf(pres=("time", [900.0]), lat=("time", [35.0])),
    "is a grid of model output": netcdf(t=(("level", "lat", "lon"), [[[280.0]]])),
    "is a grid or a composite": netcdf(reflectivity=(("z", "y", "x"), [[[40.0]]])),
    "is empty": lambda path: path.touch(),
    "is a tar archive": tar,
    "Level III": lambda path: path.write_bytes(b"SDUS54 KOUN 202016\r\r\nN0QTLX\r\r\n\0\x5e"),
    "in no radar format": lambda path: path.write_bytes(bytes(range(1, 200))),
}


def strip(path, *groups):
    with h5py.File(path, "r+") as file:
        for group in groups:
            del file[group]


@pytest.mark.parametrize("cause", CAUSES)
def test_a_file_that_is_no_volume_is_told_why(tmp_path, cause):
    CAUSES[cause](path := tmp_path / "file")
    with pytest.raises(core.HookechoError, match=f"^{path}: .*{cause}") as refusal:
        data.import_radar(path, **MOTION)
    assert ("download it again" in str(refusal.value)) == (cause == "is empty")
