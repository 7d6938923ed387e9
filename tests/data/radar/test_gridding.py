import bz2
import gzip

import numpy as np
import pytest
from scipy import ndimage

from hookecho import core, data
from hookecho.core.weather import geo
from hookecho.core.weather.indices import sounding_indices
from hookecho.data.radar import formats, kernels, level2
from hookecho.data.radar.terrain import ground_height
from tests.data.radar.helpers import (
    START,
    apart,
    moved,
    real,
    storm_dbz,
    write_cfradial,
    write_gridrad,
)


@pytest.fixture(scope="module")
def volume(tmp_path_factory):
    return write_cfradial(tmp_path_factory.mktemp("cfradial") / "vortex.nc")


def middle(storms, name):
    return storms[name].sel(height=slice(1000, 6000), x=slice(-3000, 3000), y=slice(-3000, 3000))


def marker(storms):
    """Where the shallow marker is, in km, at the height where the core is narrowest beside it."""
    layer = storms["reflectivity"].sel(height=5000).squeeze()
    weight = (layer > 34) & (np.hypot(layer["x"], layer["y"]) > 9500)
    return [float((weight * layer[axis]).sum() / weight.sum()) / 1000 for axis in "xy"]


def test_a_folded_vortex_gives_its_own_shear_and_divergence(volume):
    storms = data.import_radar(volume, motion="270/20")
    assert apart(*moved(27, -90, 60e3, 0), storms["latitude"], storms["longitude"]) < 500
    np.testing.assert_allclose(middle(storms, "vorticity"), 0.004, atol=3e-4)
    np.testing.assert_allclose(middle(storms, "divergence"), 0.001, atol=3e-4)
    np.testing.assert_allclose(middle(storms, "spectrum_width"), 3, atol=0.01)
    found = middle(storms, "reflectivity")
    assert abs(found - storm_dbz(found["x"], found["y"], found["height"] + 0 * found)).max() < 1


def test_an_unstated_nyquist_velocity_is_inferred(tmp_path):
    storms = data.import_radar(write_cfradial(tmp_path / "a.nc", stated=0), motion="270/20")
    np.testing.assert_allclose(middle(storms, "vorticity"), 0.004, atol=4e-4)


@pytest.mark.parametrize(
    ("motion", "north"), [("270/20", (0, 12)), ("180/20", (12, 0)), ("045/20", (-8.5, -8.5))]
)
def test_x_points_along_the_motion_and_y_to_its_left(volume, motion, north):
    assert marker(data.import_radar(volume, motion=motion)) == pytest.approx(north, abs=1)


def test_a_margin_surrounds_the_same_window(volume):
    plain, wide = (data.import_radar(volume, motion="240/20", margin=m) for m in (0, 4))
    assert wide.sizes["x"] == 40
    inner = wide.sel(x=plain["x"], y=plain["y"])
    np.testing.assert_allclose(inner["reflectivity"], plain["reflectivity"], atol=0.05)
    np.testing.assert_allclose(wide["observed"], plain["observed"])


def test_a_southern_storm_is_stored_as_its_northern_twin(tmp_path):
    profile = data.read_sounding(real("okc-sounding"))
    path = write_cfradial(tmp_path / "south.nc", site=(-27.0, -90.0), spin=-0.004)
    southern = profile.assign(v_wind=-profile["v_wind"])
    storms = data.import_radar(path, sounding=southern)
    right = sounding_indices(profile)
    assert storms["mirrored"] == 1
    assert storms["latitude"] < 0
    np.testing.assert_allclose(storms["motion_u"], right["bunkers_u"])
    np.testing.assert_allclose(storms["motion_v"], -right["bunkers_v"])
    northern = core.with_sounding(storms.drop_vars("mirrored"), profile)
    for same in (northern, core.with_sounding(storms, southern)):
        np.testing.assert_allclose(storms["v_wind"], same["v_wind"])
    np.testing.assert_allclose(middle(storms, "vorticity"), 0.004, atol=3e-4)
    assert marker(data.import_radar(path, motion="270/20")) == pytest.approx((0, -12), abs=1)


def test_nothing_is_interpolated_across_missing_tilts(tmp_path):
    path = write_cfradial(tmp_path / "a.nc", tilts=[0.5, 2, 3.5, 5, 19], fields=["reflectivity"])
    storms = data.import_radar(path, motion="270/20")
    assert middle(storms, "reflectivity").sel(height=slice(5000)).notnull().all()
    assert storms["reflectivity"].sel(height=slice(9000, 11_000)).isnull().all()
    assert "vorticity" not in storms


def test_a_compressed_volume_reads_the_same(volume, tmp_path):
    (packed := tmp_path / "vortex.nc.gz").write_bytes(gzip.compress(volume.read_bytes(), 1))
    plain, unpacked = (data.import_radar(path, motion="240/20") for path in (volume, packed))
    np.testing.assert_array_equal(plain["vorticity"], unpacked["vorticity"])


def test_files_that_unpack_past_the_limit_are_refused(volume, tmp_path, monkeypatch):
    for module in (formats, level2):
        monkeypatch.setattr(module, "LARGEST_VOLUME", 1_000_000)
    record = bz2.compress(bytes(2_000_000))
    (inner := tmp_path / "a").write_bytes(b"AR2V".ljust(24) + len(record).to_bytes(4) + record)
    (outer := tmp_path / "b").write_bytes(bz2.compress(b"AR2V" + bytes(2_000_000)))
    for path in (volume, inner, outer):
        with pytest.raises(core.HookechoError, match="over 1 MB"):
            data.import_radar(path)


def test_gridrad_is_read_in_place_and_in_its_own_units(tmp_path):
    storms = data.import_radar(write_gridrad(tmp_path / "a.nc"), motion="180/20")
    assert apart(27, -90, storms["latitude"], storms["longitude"]) < 500
    assert storms["time"] == np.datetime64("2011-04-27T20:00")
    assert marker(storms) == pytest.approx((12, 0), abs=1)
    for name, value in {"vorticity": 0.004, "divergence": -0.002, "spectrum_width": 3}.items():
        np.testing.assert_allclose(middle(storms, name), value, rtol=1e-3)


def test_gridrad_3_1_gives_reflectivity_alone(tmp_path):
    storms = data.import_radar(write_gridrad(tmp_path / "a.nc", version="3.1"), motion="270/20")
    assert {"reflectivity", "vorticity"} & set(storms) == {"reflectivity"}


def test_heights_are_above_the_ground_under_the_storm(tmp_path, monkeypatch):
    assert ground_height([39.74, 27.0], [-104.99, -90.0]) == pytest.approx([1609, 0], abs=60)
    path = write_gridrad(tmp_path / "a.nc")
    at_sea = middle(data.import_radar(path, motion="270/20"), "reflectivity")
    monkeypatch.setattr("hookecho.data.radar.survey.ground_height", lambda *_: 2000.0)
    on_plateau = middle(data.import_radar(path, motion="270/20"), "reflectivity")
    np.testing.assert_allclose(at_sea - on_plateau, 2 * 2.2, atol=0.1)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"Reflectivity": 14}, 14),
        ({"Reflectivity": 14, "wReflectivity": 1.4}, 0),
        ({"Reflectivity": 15, "wReflectivity": 1.4}, 15),
        ({"Reflectivity": 30, "Nradobs": 4, "Nradecho": 2}, 0),
        ({"Reflectivity": 30, "Nradobs": 2, "Nradecho": 1}, 30),
        ({"Reflectivity": 0, "Nradobs": 0, "Nradecho": 0}, np.nan),
    ],
)
def test_gridrads_recommended_filter(tmp_path, cells, expected):
    def edit(arrays):
        for name, value in cells.items():
            arrays[name][16:, 18:40, 22:46] = value  # 10 km and up, over the storm

    storms = data.import_radar(write_gridrad(tmp_path / "a.nc", edit=edit), motion="270/20")
    np.testing.assert_allclose(storms["reflectivity"][0, -1, 16, 16], expected, atol=0.01)


@pytest.mark.parametrize(
    ("year", "dbz", "weight", "expected"),
    [(2011, 14, 1.4, 14), (2011, 18.5, 1.3, 0), (2011, 19, 1.3, 19), (2011, 30, 0.09, 0),
     (2008, 14, 0.4, 14), (2008, 14, 0.3, 0)],
)  # fmt: skip
def test_gridrad_3_1_has_its_own_filter_and_time(tmp_path, year, dbz, weight, expected):
    def edit(arrays):
        arrays["Reflectivity"][16:, 18:40, 22:46] = dbz
        arrays["wReflectivity"][16:, 18:40, 22:46] = weight

    time = START.replace(year=year)
    path = write_gridrad(tmp_path / "a.nc", time, version="3.1", edit=edit)
    storms = data.import_radar(path, motion="270/20")
    assert storms["time"] == time.to_datetime64()
    np.testing.assert_allclose(storms["reflectivity"][0, -1, 16, 16], expected, atol=0.01)


def test_gridrad_speckle_and_shallow_echo_are_removed(tmp_path):
    def edit(arrays):
        arrays["Reflectivity"][:, 19:21, 25:27] = 60  # a tall spike, 4 cells wide
        arrays["Reflectivity"][:4, 16:21, 39:46] = 18  # a broad, weak layer up to 2 km

    clean, cluttered = (
        data.import_radar(write_gridrad(tmp_path / "a.nc", edit=change), motion="270/20")
        for change in (None, edit)
    )
    np.testing.assert_array_equal(clean["reflectivity"], cluttered["reflectivity"])


@pytest.mark.parametrize("seed", range(3))
def test_the_kernels_match_scipy(seed):
    random = np.random.default_rng(seed)
    field = random.normal(size=(5, 9, 8)).astype(np.float32)
    at = random.uniform(0, [[4], [8], [7]], (3, 200))
    expected = ndimage.map_coordinates(field, at, order=1)
    np.testing.assert_allclose(kernels.interpolate(field[None], *at)[0], expected, atol=1e-5)
    expected = ndimage.median_filter(field[0], 3, mode="wrap")
    np.testing.assert_array_equal(kernels.median_of_nine(field[0])[:, 1:-1], expected[:, 1:-1])


def test_geodesy_matches_known_arcs_and_broadcasts():
    degree = 6_371_000 * np.pi / 180
    assert geo.offset(0, 179.5, 0, -179.5) == pytest.approx((degree, 0), abs=1e-3)
    assert geo.displace(35, 263, 0, 2 * degree) == pytest.approx((37, -97))
    assert geo.distance(45, 0, 45, 90) == pytest.approx(60 * degree)
    steps = np.random.default_rng(0).normal(0, 2e5, (2, 3, 4))
    start = np.array([[-70.0], [0], [35]]), 10
    np.testing.assert_allclose(geo.offset(*start, *geo.displace(*start, *steps)), steps, atol=1e-3)
    assert np.isnan(geo.distance([np.nan], 0, 1, 1)).tolist() == [True]
