import gzip
import hashlib
import shutil

import h5py
import numpy as np
import pyart
import pytest

from hookecho import core, data
from hookecho.data.download.samples import SAMPLES
from hookecho.data.radar import level2, odim
from tests.data.radar.helpers import apart, real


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
    assert "cut short" not in storms.attrs["notes"]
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
    assert "is cut short" in storms.attrs["notes"]


def test_level2_values_match_metpys_decoder():
    from metpy.io import Level2File

    ours = level2.read_level2(real("kdmx").read_bytes()).sweeps
    ours = next(sweep for sweep in ours if sweep.moment == "velocity")
    rays = Level2File(str(real("kdmx"))).sweeps[1]
    np.testing.assert_allclose(ours.azimuth, [ray[0].az_angle for ray in rays])
    np.testing.assert_array_equal(ours.values, [r[4][b"VEL"][1] for r in rays])


@pytest.mark.filterwarnings("ignore:Py-ART's ODIM")
def test_odim_values_match_py_arts_whatever_each_sweeps_layout(tmp_path):
    theirs = pyart.aux_io.read_odim_h5(str(real("australia-1")), file_field_names=True)
    with h5py.File(shutil.copyfile(real("australia-1"), tmp_path / "a.h5"), "r+") as file:
        file["dataset2"].move("data1", "data9")
        file["dataset2"].move("data2", "data1")
        file["dataset2/where"].attrs["rscale"] = 250.0
        file["dataset3/data1/what"].attrs["nodata"] = 100.0
    sweeps = odim.read_odim([tmp_path / "a.h5"]).sweeps
    reflectivity = [sweep for sweep in sweeps if sweep.moment == "reflectivity"]
    velocity = [sweep for sweep in sweeps if sweep.moment == "velocity"]
    for ours, name, empty in [(reflectivity, "DBZH", 0), (velocity, "VRADH", np.nan)]:
        expected = theirs.get_field(1, name).filled(empty)
        np.testing.assert_allclose(ours[1].values, expected, atol=1e-4)
    np.testing.assert_allclose(velocity[0].azimuth, theirs.get_azimuth(0))
    np.testing.assert_allclose(velocity[0].ranges, theirs.range["data"])
    assert np.diff(velocity[1].ranges)[0] == 250
    assert (velocity[0].nyquist == 39).all()
    unseen = np.isnan(reflectivity[2].values)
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
    with pytest.raises(core.HookechoError, match=f"{path.name}: is cut short.*download it again"):
        data.import_radar(path, motion="240/25")


def test_a_cut_volume_is_reported_and_the_whole_one_replaces_it(command, tmp_path, may3):
    content = gzip.decompress(real("ktlx").read_bytes())
    volume = tmp_path / "KTLX19990503_235621"
    options = "--out", tmp_path / "a.zarr", "--motion", "240/25"
    volume.write_bytes(content[: int(0.45 * len(content))])
    status, said = command("import", volume, *options)
    assert (status, "is cut short in the middle of a record" in said) == (1, True)

    volume.write_bytes(content[: 24 + 2432 * 2600])
    status, said = command("import", volume, *options)
    assert (status, f"{volume}: the volume is cut short" in said) == (0, True)
    cut = data.open_storms(tmp_path / "a.zarr").load()
    assert apart(35.245, -97.685, cut["latitude"].values, cut["longitude"].values).min() > 15_000

    status, said = command("import", real("ktlx"), *options)
    assert (status, f"Replaced {cut.sizes['storm']} scans" in said) == (0, True)
    stored = data.open_storms(tmp_path / "a.zarr")
    for name in ("latitude", "track", "ground_height"):
        np.testing.assert_array_equal(stored[name], may3[name])
    assert "1 imported before" in command("import", volume, *options)[1]


def test_real_time_chunks_are_joined(tmp_path):
    content = real("kdmx").read_bytes()
    ends = [24]
    while ends[-1] < len(content):
        ends.append(ends[-1] + 4 + abs(int.from_bytes(content[ends[-1] :][:4], signed=True)))
    chunks = []
    for number, (start, end) in enumerate(zip([0, *ends[1:]], ends[1:], strict=False), 1):
        chunks.append(tmp_path / f"20220305-232324-{number:03}-{'S' if number == 1 else 'I'}")
        chunks[-1].write_bytes(content[start:end])
    whole = data.import_radar(real("kdmx"), motion="230/40")
    assert data.import_radar(chunks[::-1], motion="230/40").equals(whole)
    with pytest.raises(core.HookechoError, match="without its first"):
        data.import_radar(chunks[1:], motion="230/40")
    with pytest.raises(core.HookechoError, match="holds no rays yet"):
        data.import_radar(chunks[0], motion="230/40")


def test_a_chunk_missing_from_the_middle_is_noticed():
    content = gzip.decompress(real("ktlx").read_bytes())
    gap = content[: 24 + 2432 * 400] + content[24 + 2432 * 520 :]
    assert level2.read_level2(gap).is_short


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gfs", "grid of model output"),
        ("nam", "in GRIB"),
        ("okc-sounding", "goes after --sounding"),
    ],
)
def test_other_weather_files_are_named_for_what_they_are(name, cause):
    with pytest.raises(core.HookechoError, match=cause):
        data.import_radar(real(name))


def test_the_listed_hashes_are_those_of_the_files():
    for name, sample in SAMPLES.items():
        assert hashlib.sha256(real(name).read_bytes()).hexdigest() == sample.sha256
