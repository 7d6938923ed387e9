import gzip
import hashlib
import shutil

import h5py
import numpy as np
import pyart
import pytest

from hookecho import core, data
from hookecho.data.download.samples import SAMPLES
from hookecho.data.radar import exchange, level2
from tests.radar.helpers import apart, real


def nearest(storms, latitude, longitude):
    away = apart(latitude, longitude, storms["latitude"].values, storms["longitude"].values)
    assert away.min() < 15_000
    return storms.isel(storm=away.argmin())


def test_the_three_tornadic_storms_of_3_may_are_labelled_and_no_other(may3):
    for place in [(35.245, -97.685), (35.1, -98.3), (35.75, -98.0)]:
        assert nearest(may3, *place)["label"] == 1
    assert sorted(may3["label"].values) == [-1, -1, -1, 1, 1, 1]
    assert set(may3["motion_source"].values) == {"bunkers"}
    assert "99050323f0.okc" in may3.attrs["sounding_source"]
    assert np.isfinite(core.predict(data.teaching_model(), may3)).all()


def test_the_f5_has_a_rotating_hook_on_its_right_rear(may3):
    storm = nearest(may3, 35.245, -97.685)
    low = storm.sel(height=1000)
    tip = low.isel(low["vorticity"].argmax(...))
    assert -14_000 < tip["x"] < -5000
    assert -6000 < tip["y"] < 0
    assert tip["reflectivity"] > 40
    near = np.hypot(storm["x"] - float(tip["x"]), storm["y"] - float(tip["y"])) < 6000
    column = storm["vorticity"].sel(height=slice(1000, 6000)).where(near)
    assert (column.max(["x", "y"]) > 0.004).all()
    # Just right of the tip, going forward: the hook, the inflow notch, then the forward flank.
    across = low["reflectivity"].sel(y=float(tip["y"]) - 1500)
    hook, notch, flank = (
        across.sel(x=slice(float(tip["x"]) + a, float(tip["x"]) + b))
        for a, b in [(-3000, 3000), (3000, 9000), (9000, 18_000)]
    )
    assert min(hook.max(), flank.max()) > notch.min() + 15


def test_the_f5_is_on_the_scale_of_a_real_gridrad_supercell(may3):
    ours, theirs = nearest(may3, 35.245, -97.685), data.open_storms(real("storm")).squeeze()
    for name in ("reflectivity", "spectrum_width", "vorticity", "divergence"):
        strong = [abs(s[name]).where(s["reflectivity"] > 20).quantile(0.99) for s in (ours, theirs)]
        assert 0.5 < strong[0] / strong[1] < 3, name


def test_the_cone_of_silence_is_unobserved_rather_than_empty(may3):
    storm = nearest(may3, 35.245, -97.685)
    top = storm["reflectivity"].sel(height=12_000)
    assert top.sel(x=20_000, y=-8000, method="nearest").isnull()
    assert storm["reflectivity"].sel(height=2000, x=-22_000, y=-22_000, method="nearest") == 0
    assert storm["observed"] == pytest.approx(storm["reflectivity"].notnull().mean())


def test_klbb_has_no_tornadic_label(spc):
    storms = data.import_radar(real("klbb"), reports=spc, motion="240/20")
    assert storms.sizes["storm"] > 0
    assert (storms["label"] != 1).all()


def test_australian_storms_are_tracked_mirrored_and_beyond_an_american_table(spc):
    storms = data.import_radar([real("australia-2"), real("australia-1")], reports=spc)
    assert (storms["motion_source"] == "track").sum() >= 12
    speed = np.hypot(storms["motion_u"], storms["motion_v"])
    heading = np.degrees(np.arctan2(storms["motion_u"], storms["motion_v"]))
    assert ((speed > 15) & (speed < 32) & (heading > 55) & (heading < 100)).all()
    assert (storms["mirrored"] == 1).all()
    assert (storms["label"] == -1).all()
    # The day's strongest supercell turns clockwise, which mirrored is positive.
    core_ = nearest(storms, -34.33, 150.04)["vorticity"].sel(height=slice(2000, 5000))
    assert core_.max() > 1.5 * -core_.min()


def test_three_sweeps_give_nothing_above_their_beams():
    storms = data.import_radar(real("kdmx"), motion="230/40")
    assert storms["reflectivity"].sel(height=4000).max() > 40
    for name in ("reflectivity", "spectrum_width", "vorticity", "divergence"):
        assert storms[name].sel(height=slice(10_000, None)).isnull().all()
    assert (storms["observed"] < 0.5).all()


def test_level2_values_match_metpys_decoder():
    from metpy.io import Level2File

    ours = level2.read_level2(real("kdmx").read_bytes(), "", None).sweeps[1]
    rays = Level2File(str(real("kdmx"))).sweeps[1]
    np.testing.assert_allclose(ours.azimuth, [ray[0].az_angle for ray in rays])
    np.testing.assert_array_equal(ours.moments["velocity"].values, [r[4][b"VEL"][1] for r in rays])


@pytest.mark.filterwarnings("ignore:Py-ART's ODIM")
def test_odim_values_match_py_arts_whatever_each_sweeps_layout(tmp_path):
    theirs = pyart.aux_io.read_odim_h5(str(real("australia-1")), file_field_names=True)
    with h5py.File(shutil.copyfile(real("australia-1"), tmp_path / "a.h5"), "r+") as file:
        file["dataset2"].move("data1", "data9")
        file["dataset2"].move("data2", "data1")
        file["dataset2/where"].attrs["rscale"] = 250.0
        file["dataset3/data1/what"].attrs["nodata"] = 100.0
    first, moved, blanked, *_ = exchange.read_odim(tmp_path / "a.h5", None).sweeps
    for moment, name, empty in [("reflectivity", "DBZH", 0), ("velocity", "VRADH", np.nan)]:
        expected = theirs.get_field(1, name).filled(empty)
        np.testing.assert_allclose(moved.moments[moment].values, expected, atol=1e-4)
    assert [np.diff(s.moments["velocity"].ranges)[0] for s in (first, moved)] == [500, 250]
    assert (first.nyquist == 39).all()
    unseen = np.isnan(blanked.moments["reflectivity"].values)
    np.testing.assert_array_equal(unseen, theirs.get_field(2, "DBZH").filled(0) == 18)


def test_an_old_volume_needs_its_site_from_somewhere(tmp_path, may3):
    (path := tmp_path / "volume").write_bytes(gzip.decompress(real("ktlx").read_bytes()))
    with pytest.raises(core.HookechoError, match=r"volume: .* add --site"):
        data.import_radar(path, motion="240/25")
    storms = data.import_radar(path, motion="240/25", site="ktlx")
    np.testing.assert_array_equal(storms["latitude"], may3["latitude"])


@pytest.mark.parametrize("name", ["ktlx", "klbb", "australia-1"])
def test_half_a_download_is_refused(tmp_path, name):
    content = real(name).read_bytes()
    (path := tmp_path / real(name).name).write_bytes(content[: len(content) // 20])
    with pytest.raises(core.HookechoError, match=f"{path.name}: .*download it again"):
        data.import_radar(path, motion="240/25")


def test_the_listed_hashes_are_those_of_the_files():
    for name, sample in SAMPLES.items():
        assert hashlib.sha256(real(name).read_bytes()).hexdigest() == sample.sha256
